"""The voxels of NIfTI and compressed MetaImage files.

ITK gives their geometry, so that it is Slicer's. It does not give their voxels, because it reads a truncated NIfTI or
a corrupt stream without complaint, and turns a NIfTI's NaN into 0.
"""

import os
import re
import shutil
import struct
from collections.abc import Container
from pathlib import Path

import numpy as np

from lungrisk.errors import Refusal

try:  # Several times faster, but not among the packages of Slicer's own process
    from isal import igzip as gzip
    from isal import isal_zlib as zlib
except ImportError:
    import gzip  # type: ignore[no-redef]
    import zlib  # type: ignore[no-redef]

_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_HEADER_BYTES = 348
_GZIP = b"\x1f\x8b"


def read_nifti(path: Path, shape: tuple[int, ...], wanted: Container[int] | None = None) -> np.ndarray:
    """Slices that are not `wanted` are left as zeros, which take no memory. All of the file is checked."""
    with path.open("rb") as file, gzip.open(file) if file.peek(2)[:2] == _GZIP else file as stream:
        is_compressed = stream is not file
        try:
            header = stream.read(_HEADER_BYTES)
            order = "<" if struct.unpack_from("<i", header)[0] == _HEADER_BYTES else ">"
            (code,) = struct.unpack_from(f"{order}h", header, 70)
            start, slope, intercept = struct.unpack_from(f"{order}3f", header, 108)
            if code not in _TYPES:
                raise Refusal(f"{path} does not hold one plain number for each voxel, so it is not a scan.")
            is_scaled = np.isfinite([slope, intercept]).all() and slope != 0 and (slope, intercept) != (1, 0)
            voxels = np.zeros(shape, np.float32 if is_scaled else _TYPES[code])
            layers, stored = voxels.reshape(-1, *shape[-2:]), np.empty(shape[-2:], order + _TYPES[code])
            stream.read(max(int(np.nan_to_num(start)) - _HEADER_BYTES, 0))
            for number, layer in enumerate(layers):
                is_wanted = wanted is None or number in wanted
                if not (is_wanted or is_compressed or number == len(layers) - 1):
                    file.seek(stored.nbytes, os.SEEK_CUR)
                elif stream.readinto(stored.reshape(-1).view(np.uint8).data) != stored.nbytes:
                    raise _damaged(path)
                elif is_wanted:
                    layer[:] = stored * np.float64(slope) + intercept if is_scaled else stored
            stream.read(1)  # Reaching the end makes gzip check its checksum.
        except (EOFError, gzip.BadGzipFile, OverflowError, zlib.error, struct.error) as error:
            raise _damaged(path) from error
    return voxels


def describe_nifti(path: Path, description: str) -> None:
    """Fill in `descrip`, which older releases of ITK leave empty."""
    with path.open("rb+") as file:
        file.seek(148)
        file.write(struct.pack("80s", description.encode()))


def compress(plain: Path, packed: Path) -> None:
    with plain.open("rb") as source, packed.open("wb") as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as target:
        shutil.copyfileobj(source, target, 1 << 20)


def read_compressed_meta_image(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray | None:
    """None if the file is not one compressed stream."""
    fields = {}
    with path.open("rb") as file:
        for line in file:
            name, _, value = line.partition(b"=")
            fields[name.strip()] = value.strip()
            if name.strip() == b"ElementDataFile":
                break
        source = os.fsdecode(fields.get(b"ElementDataFile", b"LIST"))
        if fields.get(b"CompressedData", b"").lower() != b"true" or re.search(r"^LIST|%", source):
            return None
        stream = file.read() if source.upper() == "LOCAL" else (path.parent / source).read_bytes()
    is_big_endian = any(name.endswith(b"ByteOrderMSB") and fields[name].lower() == b"true" for name in fields)
    inflater = zlib.decompressobj(zlib.MAX_WBITS | (16 if stream[:2] == _GZIP else 0))
    try:
        data = inflater.decompress(stream, int(np.prod(shape)) * dtype.itemsize + 1)
        voxels = np.frombuffer(data, dtype.newbyteorder(">" if is_big_endian else "<")).reshape(shape)
    except (ValueError, zlib.error) as error:
        raise _damaged(path) from error
    if not inflater.eof:
        raise _damaged(path)
    return voxels.astype(dtype, copy=False)


def _damaged(path: Path) -> Refusal:
    return Refusal(f"{path} is cut short or damaged. Copy or export it again.")
