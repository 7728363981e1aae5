"""Correction for testing many hypotheses."""

from collections.abc import Sequence

import numpy as np


def benjamini_hochberg(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Adjusted p values. A test that could not be done (NaN) stays NaN and is not counted."""
    from scipy.stats import false_discovery_control

    adjusted = np.array(p_values, dtype=float)
    done = ~np.isnan(adjusted)
    if done.any():
        adjusted[done] = false_discovery_control(adjusted[done])
    return adjusted
