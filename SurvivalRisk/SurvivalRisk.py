import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a checkout the library is in ../src. In an installed extension it lies beside this file.
_SOURCE = Path(__file__).resolve().parents[1] / "src"
if (_SOURCE / "lungrisk").is_dir() and str(_SOURCE) not in sys.path:
    sys.path.insert(0, str(_SOURCE))

from lungrisk import RESEARCH_USE  # noqa: E402
from lungrisk.workstation.entry import lazyClasses  # noqa: E402

__getattr__, __dir__ = lazyClasses(
    globals(),
    SurvivalRiskWidget="SurvivalRiskLib.widget",
    SurvivalRiskLogic="SurvivalRiskLib.logic",
    SurvivalRiskTest="SurvivalRiskLib.selftest",
)


class SurvivalRisk(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "SurvivalRisk"
        parent.categories = [translate("qSlicerAbstractCoreModule", "LungRisk")]
        parent.dependencies = ["Plots", "Tables"]
        parent.contributors = ["The LungRisk contributors"]
        parent.helpText = (
            _("Estimate a lung cancer patient's survival, or train and validate a model on a table of patients. ")
            + RESEARCH_USE
        )
        parent.acknowledgementText = _(
            "Method: Zhu et al., Translational Lung Cancer Research 2023; Katzman et al., BMC Medical Research "
            "Methodology 2018;18:24. The shipped model's card credits its data."
        )
