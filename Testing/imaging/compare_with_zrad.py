"""Print how Z-Rad converts each generated PET. It needs PyQt5, so run this in an environment of its own:

pip install --no-deps z-rad && pip install numpy pydicom SimpleITK
cd Testing && python -m imaging.compare_with_zrad
"""

import importlib
import importlib.util
import sys
import tempfile
import types
import warnings
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from imaging.generated import SHAPE, SUV, write
from imaging.suv_cases import CASES, REFUSED


def load_zrad():
    """Its SUV module alone, without the packages' own imports."""
    root = Path(importlib.util.find_spec("zrad").submodule_search_locations[0])
    for name, folder in (("zrad", root), ("zrad.io", root / "io")):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    return importlib.import_module("zrad.io.pet_suv")


def outcome(zrad, datasets):
    with tempfile.TemporaryDirectory() as folder:
        files = [{"file_path": path, "ds": pydicom.dcmread(path)} for path in write(folder, datasets).iterdir()]
        try:
            zrad.validate_pet_dicom_tags(files)
            suv = sitk.GetArrayFromImage(zrad.apply_suv_correction(files, sitk.Image(SHAPE[::-1], sitk.sitkFloat64)))
        except Exception as error:
            return f"refuses: {str(error)[-90:]}"
    agrees = any(np.allclose(ordered, SUV, atol=2e-4) for ordered in (suv, suv[::-1]))
    return "agrees" if agrees else f"gives {suv.sum() / SUV.sum():.4g} times the SUV"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    zrad = load_zrad()
    for name, make in CASES.items():
        print(f"{name}: {outcome(zrad, make())}")
    for name, (make, *_) in REFUSED.items():
        print(f"{name} (we refuse): {outcome(zrad, make())}")
