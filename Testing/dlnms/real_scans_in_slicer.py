"""Runs inside Slicer: loads each case as a user would, and records what the panel shows."""

import json
from pathlib import Path

import slicer
from DICOMLib import DICOMUtils


def score_all(folder):
    from lungrisk.dlnms import Box

    panel, results = slicer.util.getModuleWidget("DLNMS"), {}
    for number, (name, case) in enumerate(json.loads(Path(folder, "cases.json").read_text()).items()):
        slicer.mrmlScene.Clear()
        with DICOMUtils.TemporaryDICOMDatabase(str(Path(folder, f"database-{number}"))) as database:
            for path in (case["ct"], case["pet"]):
                DICOMUtils.importDicom(path, database) if Path(path).is_dir() else slicer.util.loadVolume(path)
            for patient in database.patients():
                DICOMUtils.loadPatientByUID(patient)
            panel.logic.guessInputs()
            if case["units"]:
                panel.ui.statedSuvBox.click()
            panel.chooseModel("phantom")
            panel.logic.setBox(Box.from_json(case["box"]))
            result, report = panel.logic.wait(), Path(folder, f"report-{number}")
            panel.case.writeReport(report)
            panel.logic.runner.waitUntil(lambda: not panel.logic.worker.busy)
            label = panel.case.view.values["SUVmax"].text
            results[name] = {"result": result, "label": label, "has_sr": (report / "report-sr.dcm").exists()}
    Path(folder, "results.json").write_text(json.dumps(results))
