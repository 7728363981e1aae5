"""One PET for each rule of the IBSI manual. Each encodes `generated.SUV`, working forwards from the physics."""

import numpy as np
from pydicom import uid

from imaging.generated import SHAPE, SUV, activity, code, dataset, enhanced, injection, pet

BED = np.arange(SHAPE[0]) // 4  # Three bed positions, five minutes apart
PHILIPS = (0x7053, "Philips PET Private Group")

# For 80 kg and 1.70 m, from the manual's formulas
BODY_KG = {
    ("LBM", "M"): 61.42561,
    ("LBM", "F"): 52.82491,
    ("LBMJAMES128", "M"): 59.65398,
    ("LBMJAMES128", "F"): 52.82491,
    ("LBMJANMA", "M"): 58.58183,
    ("LBMJANMA", "F"): 47.73951,
    ("IBW", "M"): 67.08,
    ("IBW", "F"): 61.88,
}
BODY_KG |= {(kind, "O"): (BODY_KG[kind, "M"] + BODY_KG[kind, "F"]) / 2 for kind, _ in BODY_KG}
SURFACE_CM2 = 19153.8


def mean_activity(starts, duration):
    """Averaged over the frame by brute force."""
    return np.mean([activity(starts + t) for t in np.linspace(0, duration, 201)], axis=0)


def injected(values=None, *, header=None, **changes):
    return pet(values, RadiopharmaceuticalInformationSequence=injection(**changes), **(header or {}))


def beds(delay_ms, start_min=0):
    def each(k):
        minutes = start_min + 5 * int(BED[k])
        return {"AcquisitionTime": f"11{minutes:02}00", "FrameReferenceTime": minutes * 60000 + delay_ms}

    return each


def philips(values, suv_factor, activity_factor, **header):
    factors = [(*PHILIPS, element, "DS", f) for element, f in ((0, suv_factor), (9, activity_factor)) if f is not None]
    return pet(values, Units="CNTS", Manufacturer="Philips Medical Systems", private=factors, **header)


def mapping(units, slope, first=0, last=32767, table=None):
    item = dataset(MeasurementUnitsCodeSequence=code(units, units, "UCUM"))
    item.add_new("RealWorldValueFirstValueMapped", "SS", first)
    item.add_new("RealWorldValueLastValueMapped", "SS", last)
    if table is None:
        item.RealWorldValueSlope, item.RealWorldValueIntercept = float(slope), 0.0
    else:
        item.RealWorldValueLUTData = list(table)
    return item


def mapped(values, mappings, **header):
    return enhanced(
        pet(values), groups=lambda k, one: {"RealWorldValueMappingSequence": mappings(one.RescaleSlope)}, **header
    )


def frame_times(k, _):
    start = f"2025030111{5 * int(BED[k]):02}00"
    return {"FrameContentSequence": [dataset(FrameAcquisitionDateTime=start, FrameAcquisitionDuration=300000.0)]}


def second_of_two_agents():
    agents = injection(RadionuclideTotalDose=100, RadiopharmaceuticalAgentNumber=1)
    agents += injection(RadionuclideTotalDose=300, RadiopharmaceuticalAgentNumber=2)
    usage = {"RadiopharmaceuticalUsageSequence": [dataset(RadiopharmaceuticalAgentNumber=2)]}
    return enhanced(pet(), groups=lambda *_: usage, RadiopharmaceuticalInformationSequence=agents)


def legacy_converted():
    classic = {"Units": "BQML", "DecayCorrection": "START", "AcquisitionTime": "110000"}
    return enhanced(
        pet(),
        SOPClassUID=uid.LegacyConvertedEnhancedPETImageStorage,
        RadiopharmaceuticalInformationSequence=injection(),
        **dict.fromkeys(["DecayCorrected", "DecayCorrectionDateTime"]) | classic,
    )


AFTER_MIDNIGHT = {"SeriesTime": "002000", "AcquisitionTime": "002000"}
NO_DATES = {"SeriesDate": None, "AcquisitionDate": None}
GE = {"Manufacturer": "GE MEDICAL SYSTEMS"}

CASES = {
    "bqml": pet,
    "gml": lambda: pet(SUV, Units="GML"),
    **{
        f"gml {kind} {sex}": lambda kind=kind, sex=sex, kg=kg: pet(
            SUV * kg / 80, Units="GML", SUVType=kind, PatientSex=sex
        )
        for (kind, sex), kg in BODY_KG.items()
    },
    "cm2ml": lambda: pet(SUV * SURFACE_CM2 / 80_000, Units="CM2ML", SUVType="BSA"),
    "height in cm": lambda: pet(SUV * SURFACE_CM2 / 80_000, Units="CM2ML", PatientSize=170),
    "philips suv factor": lambda: philips(SUV / 0.0005, 0.0005, None),
    "philips activity factor": lambda: philips(activity() / 1.7, 0, 1.7),
    "philips factors that disagree": lambda: philips(activity() / 1.7, 0.0009, 1.7),
    "philips factors, no weight": lambda: philips(SUV / 0.0005, 0.0005, 1.7, PatientWeight=None),
    "admin": lambda: pet(activity(0), DecayCorrection="ADMIN"),
    "none": lambda: pet(
        mean_activity(3600 + 300 * BED, 300),
        DecayCorrection="NONE",
        CorrectedImage="ATTN",
        ActualFrameDuration=300000,
        each=beds(150000),
    ),
    "start, several beds": lambda: pet(each=beds(59937)),
    "start, first beds cropped away": lambda: pet(each=beds(59937, start_min=10)),
    "start, series time rewritten": lambda: pet(SeriesTime="143000", each=beds(59937, start_min=10)),
    "start, series time rewritten, ge": lambda: pet(SeriesTime="143000", each=beds(0, start_min=10), **GE),
    "start, series rewritten next morning": lambda: pet(SeriesDate="20250302", SeriesTime="103000", each=beds(59937)),
    "start, series time before the injection": lambda: pet(SeriesTime="093000", each=beds(59937)),
    "start, frame times to mid-scan": lambda: pet(AcquisitionTime="110001", FrameReferenceTime=1328700),
    "start, private time against equal times": lambda: pet(
        SeriesTime="111000", AcquisitionTime="111000", private=[(9, "GEMS_PETD_01", 0x0D, "DT", "20250301110000")], **GE
    ),
    "start, series time zeroed": lambda: pet(SeriesTime="000000", each=beds(59937)),
    "start, ge private time": lambda: pet(
        SeriesTime="143000", AcquisitionTime="111000", private=[(9, "GEMS_PETD_01", 0x0D, "DT", "20250301110000")], **GE
    ),
    "start, siemens private time": lambda: pet(
        SeriesTime="105000", AcquisitionTime="111000", private=[(0x71, "SIEMENS MED PT", 0x22, "DT", "20250301110000")]
    ),
    "start, private date not anonymised": lambda: pet(
        SeriesTime="143000", AcquisitionTime="111000", private=[(0x71, "SIEMENS MED PT", 0x22, "DT", "20190815110000")]
    ),
    "start, another vendor's private block": lambda: pet(private=[(9, "OTHER", 0x0D, "DT", "20250301103000")], **GE),
    "dose in mbq": lambda: injected(RadionuclideTotalDose=300),
    "dose in mbq, tracer unnamed": lambda: injected(RadionuclideTotalDose=300, Radiopharmaceutical=None),
    "weight in grams": lambda: pet(PatientWeight=80000),
    "injection date-time only": lambda: injected(RadiopharmaceuticalStartTime=None),
    "injection time only": lambda: injected(RadiopharmaceuticalStartDateTime=None),
    "injection date without its time": lambda: injected(RadiopharmaceuticalStartDateTime="20250301"),
    "injection in another time zone": lambda: injected(
        RadiopharmaceuticalStartDateTime="20250301090000+0000",
        RadiopharmaceuticalStartTime=None,
        header={"TimezoneOffsetFromUTC": "+0100"},
    ),
    "midnight, time only": lambda: injected(
        RadiopharmaceuticalStartDateTime=None, RadiopharmaceuticalStartTime="232000", header=AFTER_MIDNIGHT
    ),
    "midnight, with dates": lambda: injected(
        RadiopharmaceuticalStartDateTime="20250228232000", RadiopharmaceuticalStartTime="232000", header=AFTER_MIDNIGHT
    ),
    "midnight, between beds": lambda: injected(
        RadiopharmaceuticalStartDateTime=None,
        RadiopharmaceuticalStartTime="225800",
        header={
            "SeriesTime": "235800",
            "each": lambda k: (
                {"AcquisitionTime": "000300", "AcquisitionDate": "20250302", "FrameReferenceTime": 359937}
                if k > 5
                else {"AcquisitionTime": "235800"}
            ),
        },
    ),
    "injection date not anonymised": lambda: injected(RadiopharmaceuticalStartDateTime="20190815100000"),
    "injection date-time blanked": lambda: injected(RadiopharmaceuticalStartDateTime="19000101000000"),
    "no dates": lambda: injected(RadiopharmaceuticalStartDateTime=None, header=NO_DATES),
    "gallium-68": lambda: injected(activity(3600, 4057.7), RadionuclideHalfLife=4057.7, Radiopharmaceutical="PSMA-11"),
    "half-life from the nuclide's code": lambda: injected(
        RadionuclideHalfLife=None, RadionuclideCodeSequence=code("77004003", "^18^Fluorine")
    ),
    "zirconium-89, three days on": lambda: injected(
        activity(3 * 86400 + 3600, 282276, 3.7e7),
        RadionuclideHalfLife=282276,
        RadionuclideTotalDose=3.7e7,
        Radiopharmaceutical="Trastuzumab",
        RadiopharmaceuticalStartDateTime="20250226100000",
    ),
    "enhanced": lambda: enhanced(pet()),
    "enhanced, frames from head to foot": lambda: enhanced(pet(), order=range(SHAPE[0])[::-1]),
    "enhanced, not decay-corrected": lambda: enhanced(
        pet(mean_activity(3600 + 300 * BED, 300)), groups=frame_times, DecayCorrected="NO", DecayCorrectionDateTime=None
    ),
    "enhanced, mapped to activity": lambda: mapped(activity() * 7, lambda slope: [mapping("Bq/ml", slope / 7)]),
    "enhanced, mapped to suv and activity": lambda: mapped(
        SUV, lambda slope: [mapping("Bq/ml", slope * 999), mapping("g/ml{SUVbw}", slope)]
    ),
    "enhanced, mapped to lean-mass suv": lambda: mapped(
        SUV * BODY_KG["LBMJANMA", "F"] / 80, lambda slope: [mapping("g/ml{SUVlbm(Janma)}", slope)]
    ),
    "enhanced, a table and a line": lambda: mapped(
        SUV,
        lambda slope: [
            mapping("g/ml{SUVbw}", None, 0, 2999, np.arange(3000) * float(slope)),
            mapping("g/ml{SUVbw}", slope, 3000),
        ],
    ),
    "enhanced, the second of two agents": second_of_two_agents,
    "legacy converted enhanced": legacy_converted,
}

# The words that the refusal must hold, and the values that could be typed in
REFUSED = {
    "not attenuation-corrected": (lambda: pet(CorrectedImage=["DECY"]), "not attenuation-corrected", None),
    "enhanced, uncorrected": (lambda: enhanced(pet(), AttenuationCorrected="NO"), "not attenuation-corrected", None),
    "proportional counts": (lambda: pet(Units="PROPCNTS"), "PROPCNTS", None),
    "counts per second": (lambda: pet(Units="CPS"), "CPS", None),
    "counts, factors of 0": (lambda: philips(SUV, 0, 0), "scale factors", None),
    "counts, suv factor, decay left in": (lambda: philips(SUV, 0.5, None, DecayCorrection="NONE"), "decay", None),
    "unknown suv type": (lambda: pet(SUV, Units="GML", SUVType="XYZ"), "XYZ", None),
    "units against suv type": (lambda: pet(SUV, Units="CM2ML", SUVType="BW"), "contradict", None),
    "no decay reference": (lambda: pet(DecayCorrection=None), "Decay Correction", None),
    "no slope": (lambda: pet(RescaleSlope=None), "Rescale Slope", None),
    "rewritten, no frame times": (lambda: pet(SeriesTime="143000", FrameReferenceTime=None), "rewritten", None),
    "two injections": (lambda: pet(RadiopharmaceuticalInformationSequence=injection() * 2), "several", None),
    "no weight": (lambda: pet(PatientWeight=None), "0010,1030", ["weight_kg"]),
    "weight of 0": (lambda: pet(PatientWeight=0), "no weight", ["weight_kg"]),
    "height as the weight": (lambda: pet(PatientWeight=1.7), "impossible weight", ["weight_kg"]),
    "weights that differ": (lambda: pet(each=lambda k: {"PatientWeight": 80 + k}), "disagree", ["weight_kg"]),
    "dose in kbq": (lambda: injected(RadionuclideTotalDose=300000), "impossible dose", ["dose_mbq"]),
    "lean mass, no height or sex": (
        lambda: pet(SUV, Units="GML", SUVType="LBM", PatientSize=None, PatientSex=""),
        "no height",
        ["height_m", "sex"],
    ),
    "no injection": (
        lambda: pet(RadiopharmaceuticalInformationSequence=None),
        "no dose",
        ["dose_mbq", "half_life_s", "injection_time"],
    ),
    "injection after the scan": (
        lambda: injected(RadiopharmaceuticalStartDateTime=None, RadiopharmaceuticalStartTime="113000"),
        "do not fit",
        ["injection_time"],
    ),
    "injection five hours before": (
        lambda: injected(RadiopharmaceuticalStartDateTime=None, RadiopharmaceuticalStartTime="060000"),
        "do not fit",
        ["injection_time"],
    ),
    "long-lived, no date": (
        lambda: injected(RadiopharmaceuticalStartDateTime=None, RadionuclideHalfLife=282276),
        "its date",
        ["injection_time"],
    ),
    "long-lived, date anonymised": (
        lambda: injected(RadiopharmaceuticalStartDateTime="20190815100000", RadionuclideHalfLife=282276),
        "do not fit",
        ["injection_time"],
    ),
}
