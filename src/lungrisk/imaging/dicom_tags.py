"""The DICOM attributes that `dicom_header` keeps. A test checks them against pydicom's dictionary."""

from typing import Any

STANDARD_ATTRIBUTES = {
    0x00020010: ("TransferSyntaxUID", b"UI"),
    0x00080005: ("SpecificCharacterSet", b"CS"),
    0x00080008: ("ImageType", b"CS"),
    0x00080016: ("SOPClassUID", b"UI"),
    0x00080018: ("SOPInstanceUID", b"UI"),
    0x00080021: ("SeriesDate", b"DA"),
    0x00080022: ("AcquisitionDate", b"DA"),
    0x0008002A: ("AcquisitionDateTime", b"DT"),
    0x00080031: ("SeriesTime", b"TM"),
    0x00080032: ("AcquisitionTime", b"TM"),
    0x00080060: ("Modality", b"CS"),
    0x00080070: ("Manufacturer", b"LO"),
    0x00080100: ("CodeValue", b"SH"),
    0x00080104: ("CodeMeaning", b"LO"),
    0x00080119: ("LongCodeValue", b"UC"),
    0x00080201: ("TimezoneOffsetFromUTC", b"SH"),
    0x0008103E: ("SeriesDescription", b"LO"),
    0x00100010: ("PatientName", b"PN"),
    0x00100020: ("PatientID", b"LO"),
    0x00100040: ("PatientSex", b"CS"),
    0x00101020: ("PatientSize", b"DS"),
    0x00101030: ("PatientWeight", b"DS"),
    0x00180031: ("Radiopharmaceutical", b"LO"),
    0x00180050: ("SliceThickness", b"DS"),
    0x00180088: ("SpacingBetweenSlices", b"DS"),
    0x00181072: ("RadiopharmaceuticalStartTime", b"TM"),
    0x00181074: ("RadionuclideTotalDose", b"DS"),
    0x00181075: ("RadionuclideHalfLife", b"DS"),
    0x00181078: ("RadiopharmaceuticalStartDateTime", b"DT"),
    0x00181242: ("ActualFrameDuration", b"IS"),
    0x00189074: ("FrameAcquisitionDateTime", b"DT"),
    0x00189151: ("FrameReferenceDateTime", b"DT"),
    0x00189220: ("FrameAcquisitionDuration", b"FD"),
    0x00189701: ("DecayCorrectionDateTime", b"DT"),
    0x00189729: ("RadiopharmaceuticalAgentNumber", b"US"),
    0x00189737: ("RadiopharmaceuticalUsageSequence", b"SQ"),
    0x00189758: ("DecayCorrected", b"CS"),
    0x00189759: ("AttenuationCorrected", b"CS"),
    0x0020000E: ("SeriesInstanceUID", b"UI"),
    0x00200011: ("SeriesNumber", b"IS"),
    0x00200013: ("InstanceNumber", b"IS"),
    0x00200032: ("ImagePositionPatient", b"DS"),
    0x00200037: ("ImageOrientationPatient", b"DS"),
    0x00200052: ("FrameOfReferenceUID", b"UI"),
    0x00209057: ("InStackPositionNumber", b"UL"),
    0x00209111: ("FrameContentSequence", b"SQ"),
    0x00209113: ("PlanePositionSequence", b"SQ"),
    0x00209116: ("PlaneOrientationSequence", b"SQ"),
    0x00209170: ("UnassignedSharedConvertedAttributesSequence", b"SQ"),
    0x00209171: ("UnassignedPerFrameConvertedAttributesSequence", b"SQ"),
    0x00280002: ("SamplesPerPixel", b"US"),
    0x00280008: ("NumberOfFrames", b"IS"),
    0x00280010: ("Rows", b"US"),
    0x00280011: ("Columns", b"US"),
    0x00280030: ("PixelSpacing", b"DS"),
    0x00280051: ("CorrectedImage", b"CS"),
    0x00280100: ("BitsAllocated", b"US"),
    0x00280101: ("BitsStored", b"US"),
    0x00280103: ("PixelRepresentation", b"US"),
    0x00281052: ("RescaleIntercept", b"DS"),
    0x00281053: ("RescaleSlope", b"DS"),
    0x00281054: ("RescaleType", b"LO"),
    0x00289110: ("PixelMeasuresSequence", b"SQ"),
    0x00289145: ("PixelValueTransformationSequence", b"SQ"),
    0x004008EA: ("MeasurementUnitsCodeSequence", b"SQ"),
    0x00409096: ("RealWorldValueMappingSequence", b"SQ"),
    0x00409211: ("RealWorldValueLastValueMapped", b"US"),
    0x00409212: ("RealWorldValueLUTData", b"FD"),
    0x00409216: ("RealWorldValueFirstValueMapped", b"US"),
    0x00409224: ("RealWorldValueIntercept", b"FD"),
    0x00409225: ("RealWorldValueSlope", b"FD"),
    0x00540016: ("RadiopharmaceuticalInformationSequence", b"SQ"),
    0x00540300: ("RadionuclideCodeSequence", b"SQ"),
    0x00540304: ("RadiopharmaceuticalCodeSequence", b"SQ"),
    0x00541000: ("SeriesType", b"CS"),
    0x00541001: ("Units", b"CS"),
    0x00541006: ("SUVType", b"CS"),
    0x00541102: ("DecayCorrection", b"CS"),
    0x00541300: ("FrameReferenceTime", b"DS"),
    0x0062000A: ("SegmentIdentificationSequence", b"SQ"),
    0x0062000B: ("ReferencedSegmentNumber", b"US"),
    0x52009229: ("SharedFunctionalGroupsSequence", b"SQ"),
    0x52009230: ("PerFrameFunctionalGroupsSequence", b"SQ"),
}

# The manufacturers, the name of the private block, its group, and the element within the block
VENDOR_ATTRIBUTES = {
    "GE scan time": (("GE",), "GEMS_PETD_01", 0x0009, 0x0D),
    "Siemens decay time": (("SIEMENS", "CPS", "CTI"), "SIEMENS MED PT", 0x0071, 0x22),
    "Philips SUV factor": (("PHILIPS",), "PHILIPS PET PRIVATE GROUP", 0x7053, 0x00),
    "Philips activity factor": (("PHILIPS",), "PHILIPS PET PRIVATE GROUP", 0x7053, 0x09),
}

# Later groups win where two hold the same attribute.
FUNCTIONAL_GROUPS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "PixelMeasuresSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "RadiopharmaceuticalUsageSequence",
    "SegmentIdentificationSequence",
)

# A private attribute has no fixed tag, so each block that it may be in is kept under its tag.
ATTRIBUTES: dict[int, tuple[Any, bytes]] = {
    tag: (tag, b"LO")
    for _, _, group, element in VENDOR_ATTRIBUTES.values()
    for block in range(0x10, 0x18)
    for tag in (group << 16 | block, group << 16 | block << 8 | element)
}
ATTRIBUTES.update(STANDARD_ATTRIBUTES)
