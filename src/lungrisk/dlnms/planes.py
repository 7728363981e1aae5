"""What the network sees: three orthogonal planes of a 0.6 mm grid, sampled straight from a scan."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from lungrisk.imaging import scan as scans
from lungrisk.imaging.box import Box
from lungrisk.imaging.scan import Scan

VOXEL_MM = 0.6
CUBE_SIDE = 150
CROP_SIDE = 132
INPUT_SIDE = 112
VIEW_MM = CROP_SIDE * VOXEL_MM
AIR = {modality: scans.AIR[units] for modality, units in scans.UNITS.items()}

PLANE_NAMES = ("Axial", "Coronal", "Sagittal")
# For each plane, the LPS directions in which its row and column numbers grow.
PLANE_AXES = np.eye(3, dtype=np.float32)[[[1, 0], [2, 0], [2, 1]]]

# Positions count voxels from the box's centre, which is voxel 75 of the cube.
_CROP_POSITIONS = np.arange(CROP_SIDE, dtype=np.float32) - CROP_SIDE // 2


def plane_offsets(rows: Any, columns: Any, axes: Any) -> Any:
    """Millimetres from the centre to each pixel, as (..., plane, row, column, LPS).

    `rows` and `columns` are (..., n) positions and `axes` is `PLANE_AXES`, possibly rotated. They may be numpy
    arrays or torch tensors, so scoring and training share this geometry.
    """
    down = VOXEL_MM * rows[..., None, :, None, None] * axes[..., :, 0, None, None, :]
    across = VOXEL_MM * columns[..., None, None, :, None] * axes[..., :, 1, None, None, :]
    return down + across


def view_corners(center_lps_mm: Sequence[float]) -> np.ndarray:
    return Box(center_lps_mm, [VIEW_MM] * 3).corners()


def sample_planes(scan: Scan, modality: str, center_lps_mm: Sequence[float]) -> np.ndarray:
    """The cube's three central planes, cropped: (3, 132, 132)."""
    return _sample(scan, modality, center_lps_mm, _crop_offsets())


def network_input(scan: Scan, modality: str, center_lps_mm: Sequence[float]) -> np.ndarray:
    """(3, 112, 112), in HU or SUV."""
    return resized(sample_planes(scan, modality, center_lps_mm), INPUT_SIDE)


def resized(images: np.ndarray, side: int) -> np.ndarray:
    """Bilinear resizing of square images that keeps their outer edges in place."""
    old_side = images.shape[-1]
    source = np.clip((np.arange(side) + 0.5) * old_side / side - 0.5, 0, old_side - 1)
    low = source.astype(int)
    high, share = np.minimum(low + 1, old_side - 1), (source - low).astype(np.float32)
    for _ in range(2):
        images = (images[..., low, :] * (1 - share[:, None]) + images[..., high, :] * share[:, None]).swapaxes(-1, -2)
    return np.ascontiguousarray(images)


def sample_cube(scan: Scan, modality: str, center_lps_mm: Sequence[float]) -> Scan:
    """The whole 150³ grid, for a reader who wants to look at it. Scoring never builds it."""
    positions = np.arange(CUBE_SIDE, dtype=np.float32) - CUBE_SIDE // 2
    axial = np.moveaxis(plane_offsets(positions, positions, PLANE_AXES)[0], -1, 0)
    slices = [_sample(scan, modality, np.add(center_lps_mm, (0, 0, z * VOXEL_MM)), axial) for z in positions]
    index_to_lps = np.diag([VOXEL_MM] * 3 + [1.0])
    index_to_lps[:3, 3] = np.add(center_lps_mm, float(positions[0]) * VOXEL_MM)
    return Scan(np.stack(slices), index_to_lps, scan.facts)


def plane_to_lps(plane: int, center_lps_mm: Sequence[float]) -> np.ndarray:
    """Where one 112² input plane lies, as the `index_to_lps` of a scan with a single slice."""
    down, across = PLANE_AXES[plane]
    pixel_mm = VIEW_MM / INPUT_SIDE
    first_pixel_mm = (float(_CROP_POSITIONS[0]) - 0.5) * VOXEL_MM + pixel_mm / 2
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = np.column_stack([across, down, np.cross(across, down)]) * pixel_mm
    index_to_lps[:3, 3] = np.add(center_lps_mm, first_pixel_mm * (across + down))
    return index_to_lps


@cache
def _crop_offsets() -> np.ndarray:
    return np.moveaxis(plane_offsets(_CROP_POSITIONS, _CROP_POSITIONS, PLANE_AXES), -1, 0).astype(float, order="C")


def _sample(scan: Scan, modality: str, center_lps_mm: Any, offsets: np.ndarray) -> np.ndarray:
    """Linear interpolation at (LPS, ...) offsets. As in ITK, a scan reaches half a voxel past its outer centres."""
    from scipy.ndimage import map_coordinates

    # einsum, because BLAS would wake threads that then spin on the cores that the networks need.
    kji = np.einsum("ij,j...->i...", np.linalg.inv(scan.index_to_lps[:3, :3])[::-1], offsets)
    inside = np.ones(kji.shape[1:], bool)
    for index, start, count in zip(kji, scan.to_index(center_lps_mm)[::-1], scan.voxels.shape, strict=True):
        index += start
        # The margin keeps a point on the very edge inside, whichever way the scan's axes are stored.
        inside &= (index > -0.501) & (index < count - 0.499)
    values = map_coordinates(scan.voxels, kji, output=np.float32, order=1, mode="nearest")
    values[~inside] = AIR[modality]
    return values
