"""The voxels of a NIfTI file.

ITK gives the geometry, so that it is Slicer's. It does not give the voxels, because it reads a truncated or corrupt
file without complaint and turns NaN into 0.
"""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np

from lungrisk.errors import Refusal

_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_HEADER_BYTES = 348
_CHUNK_BYTES = 1 << 20


def read_voxels(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    damaged = Refusal(f"{path} is cut short or damaged. Copy or export it again.")
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            header = stream.read(_HEADER_BYTES)
            order = "<" if struct.unpack_from("<i", header)[0] == _HEADER_BYTES else ">"
            (code,) = struct.unpack_from(f"{order}h", header, 70)
            start, slope, intercept = struct.unpack_from(f"{order}3f", header, 108)
            if code not in _TYPES:
                raise Refusal(f"{path} does not hold one plain number for each voxel, so it is not a scan.")
            voxels = np.empty(shape, order + _TYPES[code])
            stream.seek(max(int(start), _HEADER_BYTES))
            target = voxels.reshape(-1).view(np.uint8).data
            for at in range(0, len(target), _CHUNK_BYTES):
                chunk = target[at : at + _CHUNK_BYTES]
                if stream.readinto(chunk) != len(chunk):
                    raise damaged
            stream.read(1)  # Reaching the end makes gzip check its checksum.
        except (EOFError, gzip.BadGzipFile, zlib.error, struct.error) as error:
            raise damaged from error
    voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    if np.isfinite([slope, intercept]).all() and slope != 0 and (slope, intercept) != (1, 0):
        voxels = voxels.astype(np.float32, copy=False)
        voxels *= slope
        voxels += intercept
    return voxels
