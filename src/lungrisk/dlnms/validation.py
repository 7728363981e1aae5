"""From a model and a cohort to the validation report, in one step."""

from pathlib import Path
from typing import Any

from lungrisk.dlnms.batch import score_cohort
from lungrisk.dlnms.cohort import Cohort
from lungrisk.dlnms.evaluation import evaluate
from lungrisk.dlnms.model import load_model
from lungrisk.files import PathLike, check_writable
from lungrisk.report import PAGE_NAME


def validate(
    model: PathLike, cohort: Cohort, folder: PathLike, device: str = "auto", overwrite: bool = False
) -> dict[str, Any]:
    """Score the cohort into `folder`/scores.csv, and write its evaluation beside that."""
    scores = Path(folder, "scores.csv")
    check_writable(Path(folder, PAGE_NAME), overwrite)
    batch = score_cohort(cohort, load_model(model, device), scores, overwrite)
    return {**evaluate(scores, folder, model=model, overwrite=overwrite), "failed": batch["failed"]}
