"""A proportion with an interval that keeps its width at 0% and 100%."""

import math

import numpy as np

from lungrisk.stats.roc import Z_95


def proportion_interval(hits: np.ndarray, patients: np.ndarray) -> tuple[float, float, float]:
    """The share of true values and Wilson's 95% interval. NaN for no cases.

    Cases of one patient that agree with each other count as fewer, by the design effect of that clustering.
    """
    if not len(hits):
        return math.nan, math.nan, math.nan
    share = float(hits.mean())
    _, patient_of = np.unique(patients, return_inverse=True)
    size = float(patient_of.max() + 1)
    variance = float((np.bincount(patient_of, hits - share) ** 2).sum()) / len(hits) ** 2
    if variance > 1e-15:
        size = min(share * (1 - share) / variance, len(hits))
    centre = share + Z_95**2 / (2 * size)
    reach = Z_95 * math.sqrt(share * (1 - share) / size + Z_95**2 / (4 * size**2))
    scale = 1 + Z_95**2 / size
    return share, max((centre - reach) / scale, 0.0), min((centre + reach) / scale, 1.0)
