"""Resampling of patients, as case weights, so that a statistic handles many resamples in one array operation."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 60_000  # Few enough to stay in the processor's cache.

WeightedStatistic = Callable[[np.ndarray], np.ndarray]


def resampled(statistic: WeightedStatistic, patients: np.ndarray, seed: int = 0) -> np.ndarray:
    """The statistic in each resample. It is given (resamples, cases) weights: how often each patient was drawn."""
    _, patient_of = np.unique(patients, return_inverse=True)
    count = patient_of.max() + 1
    random = np.random.default_rng(seed)
    step = max(1, _WEIGHTS_AT_ONCE // len(patients))
    values = []
    for start in range(0, RESAMPLES, step):
        rows = min(step, RESAMPLES - start)
        draws = random.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=rows * count).reshape(rows, count)
        with np.errstate(invalid="ignore", divide="ignore"):  # A resample may lack a class.
            values.append(statistic(times_drawn.take(patient_of, axis=1).astype(float)))
    return np.concatenate(values)


def percentile_interval(values: np.ndarray) -> tuple[float, float]:
    """The central 95% of the resamples. NaN if they do not vary, since that shows no certainty."""
    low, high = np.percentile(values[np.isfinite(values)], [2.5, 97.5]).tolist()
    return (low, high) if high - low > 1e-12 else (np.nan, np.nan)
