"""Scores suggestions against the model-labelled evidence pages. The benchmark uses it too."""

import json
from pathlib import Path

_LABELS = json.loads(Path(__file__).with_name("evidence_pages.json").read_text(encoding="utf-8"))
PAGES = _LABELS["pages"]
TEST_PAPERS = _LABELS["test"]
TUNING_PAPERS = [name for name in PAGES if name not in TEST_PAPERS]


def missed(name, pages_suggested):
    """The questions that the paper answers for which none of the first three pages suggested is right."""
    return [key for key, right in PAGES[name].items() if not set(pages_suggested[key][:3]) & set(right)]
