"""The two ways to make a box with the mouse: two corners, or one click on the lesion."""

from typing import TYPE_CHECKING, Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from DLNMSLib import boxes

if TYPE_CHECKING:
    from DLNMSLib.widget import DLNMSWidget

_FLAT_MM = 0.5


class BoxTools:
    """Both place a scratch markup, so the present box stays until the new one is complete."""

    def __init__(self, panel: "DLNMSWidget") -> None:
        self._panel = panel
        self._buttons = (panel.ui.drawButton, panel.ui.fitButton)
        self.placing: Any = None
        panel.onClick(panel.ui.drawButton, lambda: self._start(panel.ui.drawButton))
        panel.onClick(panel.ui.fitButton, lambda: self._start(panel.ui.fitButton))
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        panel.logic.addObserver(self._interaction, self._interaction.InteractionModeChangedEvent, self._onModeChanged)

    def stop(self) -> None:
        node, self.placing = self.placing, None
        for button in self._buttons:
            button.checked = False
        if node:
            self._interaction.SwitchToViewTransformMode()
            if node.GetScene():
                slicer.mrmlScene.RemoveNode(node)

    def _start(self, button: Any) -> None:
        wanted = button.checked
        self.stop()
        if not wanted:
            return
        scene, isBox = slicer.mrmlScene, button == self._buttons[0]
        node = (
            boxes.addRoi(scene, _("New box"))
            if isBox
            else scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", _("Lesion"))
        )
        selection = slicer.app.applicationLogic().GetSelectionNode()
        selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
        selection.SetActivePlaceNodeID(node.GetID())
        self._interaction.SwitchToSinglePlaceMode()
        self.placing, button.checked = node, True
        self._panel.notice.inform(
            _("Click two opposite corners in a slice view.") if isBox else _("Click on the lesion.")
        )

    def _onModeChanged(self, *_event: Any) -> None:
        if self.placing:  # The view is still handling the click, and must keep its node until it is done.
            qt.QTimer.singleShot(0, self._finishIfPlaced)

    def _finishIfPlaced(self) -> None:
        if self.placing and self._interaction.GetCurrentInteractionMode() != self._interaction.Place:
            self._panel.act(self._finish)

    def _finish(self) -> None:
        node, logic, notice = self.placing, self._panel.logic, self._panel.notice
        try:
            if not node.GetNumberOfDefinedControlPoints():
                return
            if not node.IsA("vtkMRMLMarkupsROINode"):
                logic.fitBox(np.array(node.GetNthControlPointPositionWorld(0)), self._onFitted, notice.warn)
                return
            sides = np.array(node.GetSize())
            if (drawn := sides > _FLAT_MM).sum() >= 2:
                node.SetSize(np.where(drawn, sides, sides[drawn].mean()))  # Two clicks in one slice give no depth.
                logic.setBox(boxes.boxOf(node))
        finally:
            self.stop()

    def _onFitted(self, basis: str) -> None:
        self._panel.notice.inform(_("The box follows the {basis}. Check it in all three views.").format(basis=basis))
        self._panel.overlays.jumpToBox()
