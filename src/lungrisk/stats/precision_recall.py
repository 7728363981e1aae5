"""The area under the precision-recall curve, for many resamples at once."""

import numpy as np

from lungrisk.stats.bootstrap import WeightedStatistic


def average_precision(labels: np.ndarray, scores: np.ndarray) -> WeightedStatistic:
    """For each row of case weights, the mean precision at the positives' scores, without interpolation."""
    order = np.argsort(-scores, kind="stable")
    positives = order[labels[order] == 1]
    # Tied cases cross a threshold together, so each positive looks at the last case with its score.
    last_case = np.searchsorted(-scores[order], -scores[positives], "right") - 1
    last_positive = np.searchsorted(-scores[positives], -scores[positives], "right") - 1

    def area(weights: np.ndarray) -> np.ndarray:
        own = weights.take(positives, axis=1)
        called = weights.take(order, axis=1).cumsum(axis=1).take(last_case, axis=1)
        precision = own.cumsum(axis=1).take(last_positive, axis=1) / np.where(called > 0, called, 1)
        return (own * precision).sum(axis=1) / own.sum(axis=1)

    return area
