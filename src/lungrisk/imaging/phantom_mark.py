"""The sign that tells a phantom from a patient's scan.

Slicer drops header notes when it saves a volume, so the sign is also written into the voxels: the lowest bit of each
voxel in a 4 × 4 × 4 corner. That moves them by at most 1 HU, or by one part in ten million of an SUV.
"""

from dataclasses import replace

import numpy as np

from lungrisk.imaging.scan import Scan

_SIDE = 4

# The same under any exchange of axes, so that a reoriented phantom is still known.
_PATTERN = ((0x9E3779B97F4A7C15 >> (np.sort(np.indices((_SIDE,) * 3), axis=0).T @ [16, 4, 1]).astype(object)) & 1) == 1


def mark_phantom(scan: Scan) -> Scan:
    """A copy of the scan that is known as a phantom wherever its voxels are kept as they are."""
    voxels = scan.voxels.astype(np.float32 if scan.voxels.dtype.kind == "f" else scan.voxels.dtype)
    if min(voxels.shape) >= _SIDE:
        corner = (voxels.view(np.int32) if voxels.dtype.kind == "f" else voxels)[:_SIDE, :_SIDE, :_SIDE]
        corner[:] = corner >> 1 << 1 | _PATTERN
    return replace(scan, voxels=voxels, facts=replace(scan.facts, phantom=True))


def marked_slices(count: int) -> set[int]:
    """The slices that `has_phantom_mark` looks at."""
    return {*range(_SIDE), *range(count - _SIDE, count)}


def has_phantom_mark(voxels: np.ndarray) -> bool:
    if min(voxels.shape) < _SIDE:
        return False
    ends = [*range(_SIDE), *range(-1, -_SIDE - 1, -1)]
    values = voxels[np.ix_(ends, ends, ends)].astype(np.float32)
    corners = values.reshape((2, _SIDE) * 3).transpose(0, 2, 4, 1, 3, 5).reshape(8, -1)
    with np.errstate(invalid="ignore"):
        readings = np.concatenate([corners.view(np.int32) & 1, corners % 2])  # As floats and as whole numbers
    return bool((readings == _PATTERN.ravel()).all(axis=1).any())
