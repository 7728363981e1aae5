"""What the three self-tests share."""

import tempfile
import unittest
from pathlib import Path

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest


class PanelTest(ScriptedLoadableModuleTest):
    """Each test starts with an empty scene, the module's `panel`, and a scratch `folder` with an awkward name."""

    def runTest(self) -> None:
        """For the Reload and Test button. Slicer's own version would skip `tearDown` and the clean-ups."""
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(type(self))
        outcome = unittest.TextTestRunner(verbosity=2).run(suite)
        self.assertTrue(outcome.wasSuccessful(), "\n".join(text for _test, text in outcome.errors + outcome.failures))

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()
        scratch = tempfile.TemporaryDirectory(prefix="LungRisk test 肺 ")
        self.addCleanup(scratch.cleanup)
        self.addCleanup(slicer.mrmlScene.Clear)
        self.folder = Path(scratch.name)
        module = type(self).__name__.removesuffix("Test")
        if slicer.util.mainWindow():
            slicer.util.selectModule(module)
        self.panel = slicer.util.getModuleWidget(module)
        self.ui, self.logic = self.panel.ui, self.panel.logic
