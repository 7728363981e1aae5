"""Saving cases, stepping through a worklist, and the long jobs on a cohort. No Qt."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from DLNMSLib import boxes, volumes
from DLNMSLib.logic import SESSION, DLNMSLogic
from lungrisk.dlnms.annotations import BLINDED_FIELDS, SAVED_LENGTH_MM, STATED_FIELDS
from lungrisk.dlnms.cohort import table_path
from lungrisk.dlnms.exchange import pack, unpack
from lungrisk.errors import Refusal
from lungrisk.imaging.box import Box
from lungrisk.workstation.job import Job
from lungrisk.workstation.worker import Worker

_WHOLE_SLICE_MM = 1000.0
_OPENED = "LungRisk.openedFromCohort"


class CohortLogic:
    """Calls return at once. When `busy` ends, `error` or `note` says how it went and the listeners are told."""

    def __init__(self, logic: DLNMSLogic) -> None:
        self.worklist: list[dict[str, str]] = []
        self.error = self.note = ""
        self.listeners: list[Callable[[], None]] = []
        self._logic = logic
        self._state = logic.state
        self._worker = Worker(logic.runner, SESSION)  # Its own, so that a save does not hold up the live result.
        self._savedVolumes: Any = None

    def cleanup(self) -> None:
        self.listeners.clear()
        self._logic.runner.waitUntil(lambda: not self.busy)  # Let a save finish.
        self._worker.stop()

    @property
    def busy(self) -> bool:
        return self._worker.busy

    @property
    def table(self) -> str:
        if not self._state["cohort"]:
            raise Refusal("Choose a cohort folder first. A new cohort starts from an empty one.")
        return str(table_path(self._state["cohort"]).absolute())

    @property
    def savedName(self) -> str | None:
        """The open case's name, if it is in this cohort."""
        saved = self._state["saved"]
        return saved["name"] if saved and self._state["cohort"] and saved["table"] == self.table else None

    def wait(self) -> None:
        self._logic.runner.waitUntil(lambda: not self.busy)
        if self.error:
            raise Refusal(self.error)

    def freeName(self) -> str:
        taken = {entry["case_id"] for entry in self.worklist}
        return next(name for number in itertools.count(len(taken) + 1) if (name := f"case-{number:04d}") not in taken)

    def hasUnsavedChanges(self) -> bool:
        if not self.savedName or not boxes.isDrawn(self._state.roi):
            return False
        box, saved = boxes.boxOf(self._state.roi), self._state["saved"]
        moved = not saved["box"] or not np.allclose(box.corners(), saved["box"], atol=0.01)
        return moved or bool(self._changedFields())

    def openCohort(self, path: str) -> None:
        self._checkIdle()
        self.worklist = []
        self._state.update(cohort=path)
        if path:
            self._call("worklist", {}, lambda worklist: setattr(self, "worklist", worklist))

    def saveCase(self, name: str, reader: str, secondReading: bool = False) -> None:
        """Under the name that it was opened or saved with, the case is changed. Under another it is added."""
        self._checkIdle()
        logic, name, table = self._logic, name.strip(), self.table
        if logic.result is None:
            raise Refusal(str(logic.problem or "Choose the scans and draw a box first."))
        isKnown = name == self.savedName
        box, volumesKey, fields = boxes.boxOf(self._state.roi), self._state.volumesKey(), self._state["fields"]
        scans = {}
        if not isKnown or volumesKey != self._savedVolumes:
            reach = np.array([_WHOLE_SLICE_MM, _WHOLE_SLICE_MM, SAVED_LENGTH_MM / 2])
            slab = box.center_lps_mm + reach * np.array(list(itertools.product((-1, 1), repeat=3)))
            scans = logic.readScans(np.vstack([slab, box.corners(10)]))
        arguments = {
            "case_id": name,
            "box": box.to_json(),
            "scans": pack(scans, logic.scratch),
            "fields": self._changedFields()
            if isKnown
            else {key: fields.get(key) for key in (*BLINDED_FIELDS, *STATED_FIELDS)},
            "reader": reader,
            "revision": self._state["saved"]["revision"] if isKnown else None,
            "second_reading": secondReading,
        }

        def onSaved(answer: dict[str, Any]) -> None:
            self.worklist, self.note = answer["worklist"], f"Saved {name}."
            if self._state.volumesKey() == volumesKey:
                self._remember(table, name, answer["revision"], fields, box)

        self._call("save_case", arguments, onSaved)

    def openCase(self, name: str, blind: bool, onOpened: Callable[[], None] = lambda: None) -> None:
        table, logic = self.table, self._logic

        def show(answer: dict[str, Any]) -> None:
            scans, scene = unpack(answer["scans"]), logic.scene
            logic.setInputs(ct=None, pet=None, box=None)
            for node in [node for node in scene.GetNodes() if node.GetAttribute(_OPENED)]:
                scene.RemoveNode(node)
            nodes = {key: volumes.addVolume(scene, scan, f"{name} {key.upper()}") for key, scan in scans.items()}
            nodes["box"] = boxes.addRoi(scene)
            box = Box.from_json(answer["box"]) if answer["box"] else None
            if box:
                boxes.placeRoi(nodes["box"], box)
            for node in nodes.values():
                node.SetAttribute(_OPENED, "true")
            logic.setInputs(**nodes)
            self._state.update(blind=blind, fields=answer["fields"])
            self._remember(table, name, answer["revision"], answer["fields"], box and boxes.boxOf(nodes["box"]))
            onOpened()

        self._call("open_case", {"case_id": name, "scratch": logic.scratch}, show)

    def startJob(self, command: str, options: dict[str, Any], *handlers: Any, source: str | None = None) -> Job:
        """Run `lungrisk dlnms COMMAND` on the cohort. Options that are None or False are left out."""
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        given |= {name: Path(given[name]).absolute() for name in ("out", "model", "from", "report") if name in given}
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
        arguments = ["dlnms", command, source or self.table, f"--device={self._state['device']}", *flags]
        return Job(self._logic.runner, arguments, *handlers)

    def _changedFields(self) -> dict[str, str]:
        before = self._state["saved"]["fields"]
        return {name: value for name, value in self._state["fields"].items() if value != before.get(name, "")}

    def _remember(self, table: str, name: str, revision: str, fields: dict[str, str], box: Box | None) -> None:
        self._savedVolumes = self._state.volumesKey()
        corners = box and box.corners().tolist()
        self._state.update(saved={"table": table, "name": name, "revision": revision, "fields": fields, "box": corners})

    def _checkIdle(self) -> None:
        if self.busy:
            raise Refusal("Wait for the cohort to finish saving or loading.")

    def _call(self, method: str, arguments: dict[str, Any], onResult: Callable[[Any], None]) -> None:
        self._checkIdle()

        def finish(answer: Any = None, error: str = "") -> None:
            self.error = error
            if not error:
                onResult(answer)
            self._notify()

        self.error = self.note = ""
        self._worker.call(method, {"cohort": self.table, **arguments}, finish, lambda error: finish(error=error))
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()
