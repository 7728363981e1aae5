"""Small DICOM series with known content."""

import copy
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

SHAPE = (12, 14, 16)
FRAME_OF_REFERENCE = "2.25.77"
F18 = 6586.2

# Different in every voxel and along every axis, so that no flip or shift goes unseen
SUV = (0.2 + 3.8 * np.random.default_rng(0).random(SHAPE)) * np.linspace(0.5, 1, SHAPE[0])[:, None, None]
HU = np.random.default_rng(1).integers(-1000, 1000, SHAPE).astype(np.int16)


def dataset(**attributes):
    return changed(Dataset(), attributes)


def changed(target, attributes):
    """None removes an attribute. Under `private` go (group, creator, element, VR, value)."""
    for keyword, value in attributes.items():
        if keyword == "private":
            for group, creator, element, vr, content in value:
                target.private_block(group, creator, create=True).add_new(element, vr, content)
        elif value is None:
            target.pop(keyword, None)
        else:
            setattr(target, keyword, value)
    return target


def code(value, meaning, scheme="SCT"):
    keyword = "CodeValue" if len(value) <= 16 else "LongCodeValue"
    return [dataset(**{keyword: value}, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def injection(**changes):
    usual = {"Radiopharmaceutical": "FDG", "RadionuclideTotalDose": 3e8, "RadionuclideHalfLife": F18}
    times = {"RadiopharmaceuticalStartTime": "100000", "RadiopharmaceuticalStartDateTime": "20250301100000"}
    return [dataset(**usual | times | changes)]


def slices(modality, values, *, positions=None, each=None, **attributes):
    """`values` are in the series' own units. `each(k)` gives the attributes that differ between slices."""
    series, result = uid.generate_uid(), []
    for k, plane in enumerate(values):
        is_ct = modality == "CT"
        slope = 1 if is_ct else float(f"{plane.max() / 32000 or 1:.8g}")
        position = positions[k] if positions is not None else (-20, 10, 3.0 * k - 100)
        one = dataset(
            SOPClassUID=uid.CTImageStorage if is_ct else uid.PositronEmissionTomographyImageStorage,
            SOPInstanceUID=uid.generate_uid(),
            Modality=modality,
            Manufacturer="SIEMENS",
            ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
            PatientName="Secret^Name",
            PatientID="ID-4711",
            PatientBirthDate="19500607",
            PatientSex="F",
            StudyInstanceUID="2.25.76",
            SeriesInstanceUID=series,
            FrameOfReferenceUID=FRAME_OF_REFERENCE,
            StudyDate="20250301",
            StudyTime="105000",
            StudyID="1",
            SeriesNumber=1,
            InstanceNumber=k + 1,
            ImagePositionPatient=[round(float(p), 4) for p in position],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[2.5, 2.0],
            SliceThickness=3,
            Rows=plane.shape[0],
            Columns=plane.shape[1],
            SamplesPerPixel=1,
            PixelRepresentation=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            RescaleSlope=slope,
            RescaleIntercept=-1024 if is_ct else 0,
        )
        one.PixelData = (plane + 1024 if is_ct else np.round(plane / slope)).astype("<i2").tobytes()
        if not is_ct:
            changed(one, _pet_attributes())
        result.append(changed(one, copy.deepcopy(attributes | (each(k) if each else {}))))
    return result


def _pet_attributes():
    return {
        "Units": "BQML",
        "DecayCorrection": "START",
        "CorrectedImage": ["DECY", "ATTN", "SCAT"],
        "PatientWeight": 80,
        "PatientSize": 1.7,
        "RadiopharmaceuticalInformationSequence": injection(),
        "SeriesDate": "20250301",
        "SeriesTime": "110000",
        "AcquisitionDate": "20250301",
        "AcquisitionTime": "110000",
        "ActualFrameDuration": 120000,
        "FrameReferenceTime": 59937,
    }


def activity(seconds=3600, half_life=F18, dose=3e8):
    """The Bq/ml that `SUV` stands for in an 80 kg patient, this long after the injection."""
    return SUV * dose * 0.5 ** (np.reshape(seconds, (-1, 1, 1)) / half_life) / 80_000


def ct(values=HU, **options):
    return slices("CT", values, **options)


def pet(values=None, **options):
    return slices("PT", activity() if values is None else values, **options)


def enhanced(classic, *, order=None, groups=None, **attributes):
    """The slices as the frames of one file. `groups(k, slice)` gives more functional groups."""
    order = range(len(classic)) if order is None else order
    whole = copy.deepcopy(classic[0])
    is_ct = whole.Modality == "CT"
    frames = []
    for k in order:
        one = classic[k]
        rescale = dataset(RescaleSlope=one.RescaleSlope, RescaleIntercept=one.RescaleIntercept)
        rescale.RescaleType = "HU" if is_ct else one.Units
        frame = dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=one.ImagePositionPatient)],
            PixelValueTransformationSequence=[rescale],
            FrameContentSequence=[dataset(StackID="1", InStackPositionNumber=k + 1)],
        )
        frames.append(changed(frame, groups(k, one) if groups else {}))
    shared = dataset(
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=whole.ImageOrientationPatient)],
        PixelMeasuresSequence=[dataset(PixelSpacing=whole.PixelSpacing, SliceThickness=whole.SliceThickness)],
    )
    moved = "ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness RescaleSlope RescaleIntercept"
    changed(whole, dict.fromkeys(moved.split()))
    if not is_ct:
        changed(whole, dict.fromkeys(["Units", "DecayCorrection", "CorrectedImage", "AcquisitionTime"]))
        whole.AttenuationCorrected, whole.DecayCorrected, whole.DecayCorrectionDateTime = "YES", "YES", "20250301110000"
        whole.RadiopharmaceuticalInformationSequence = injection(RadionuclideTotalDose=300)
    whole.SOPClassUID = uid.EnhancedCTImageStorage if is_ct else uid.EnhancedPETImageStorage
    whole.NumberOfFrames, whole.PixelData = len(frames), b"".join(classic[k].PixelData for k in order)
    whole.SharedFunctionalGroupsSequence, whole.PerFrameFunctionalGroupsSequence = [shared], frames
    return [changed(whole, attributes)]


def write(folder, datasets, syntax=uid.ExplicitVRLittleEndian, prefix="IM"):
    """File names run against the slices' order, so that nothing can depend on them."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for number, one in enumerate(copy.deepcopy(datasets)):
        one.preamble, one.file_meta = bytes(128), FileMetaDataset()
        one.file_meta.FileMetaInformationGroupLength, one.file_meta.FileMetaInformationVersion = 0, b"\0\1"
        one.file_meta.MediaStorageSOPClassUID = one.SOPClassUID
        one.file_meta.MediaStorageSOPInstanceUID = one.SOPInstanceUID
        one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
        if syntax.is_compressed:
            instance = one.SOPInstanceUID
            one.compress(syntax)
            one.SOPInstanceUID = instance
        elif not syntax.is_little_endian:
            one.PixelData = np.frombuffer(one.PixelData, "<i2").astype(">i2").tobytes()
        if pydicom.__version__.startswith("2."):
            one.is_little_endian, one.is_implicit_VR = syntax.is_little_endian, syntax.is_implicit_VR
        one.save_as(file_of(folder, number, prefix))
    return folder


def file_of(folder, number, prefix="IM"):
    return Path(folder, f"{prefix}{900 - number}")


def grid():
    """The index-to-LPS matrix of a series with the usual geometry."""
    return np.array([[2.0, 0, 0, -20], [0, 2.5, 0, 10], [0, 0, 3, -100], [0, 0, 0, 1]])
