"""Lung cancer research tools: nodal metastasis on PET/CT, survival prediction and appraisal of clinical AI."""

import os

__version__ = "0.1.0"

RESEARCH_USE = "Research software, not a medical device."

# Libraries read these when they are imported. Nothing about a run may leave the machine.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# torch's threads spin while they wait for each other. Beside a busy Slicer that makes training several times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
