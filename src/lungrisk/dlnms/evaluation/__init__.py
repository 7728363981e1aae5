"""The validation report of a scored cohort: `evaluate("scores.csv", "report")`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lungrisk.dlnms.evaluation.clinical import score_clinical
    from lungrisk.dlnms.evaluation.reporting import evaluate

__all__ = ["evaluate", "score_clinical"]
_MODULES = {"evaluate": "reporting", "score_clinical": "clinical"}


def __getattr__(name: str) -> Any:
    """Loaded on first use, since every `dlnms` command imports `options`."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
