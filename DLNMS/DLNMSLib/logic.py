"""Keeps a result in step with the scans and the box. It needs a scene and a way to start processes, and no Qt."""

import base64
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import slicer.util
import vtk

from DLNMSLib import boxes, volumes
from DLNMSLib.case_state import CaseState
from lungrisk.dlnms.exchange import pack
from lungrisk.dlnms.fit_box import search_box
from lungrisk.dlnms.lesion import region_of
from lungrisk.dlnms.model import PHANTOM_MODEL, read_card
from lungrisk.dlnms.uptake import MEASUREMENTS
from lungrisk.errors import Refusal, explain
from lungrisk.files import to_json
from lungrisk.imaging.box import Box
from lungrisk.imaging.scan import Scan, ScanFacts
from lungrisk.workstation.child import Runner, SubprocessRunner
from lungrisk.workstation.worker import Worker

SESSION = "lungrisk.dlnms.live"
PHANTOM = "phantom"  # In place of a path, so that a scene opens with another installation's copy


class DLNMSLogic(slicer.util.VTKObservationMixin):
    """After any change `result` is None until the worker has answered for the new inputs, or `problem` says why not."""

    def __init__(self, scene: Any = None, runner: Runner | None = None) -> None:
        super().__init__()
        self.scene = scene or slicer.mrmlScene
        self.runner = runner or SubprocessRunner()
        self.state = CaseState(self.scene)
        self.worker = Worker(self.runner, SESSION, self._onWorkerDeath)
        self.listeners: list[Callable[[], None]] = []
        self.canScore = True  # False until the packages for scoring are installed
        self.result: dict[str, Any] | None = None
        self.picture = b""
        self.gradcam: dict[str, dict[str, Any]] = {}
        self.facts: dict[str, ScanFacts] = {}
        self.problem: Exception | None = None
        self.restartNote = ""
        self._scratch = tempfile.TemporaryDirectory(prefix="lungrisk-")
        self._headers: dict[str, tuple[Any, dict[str, Any]]] = {}
        self._key: Any = None
        self._outdated = self._working = self._retried = False
        self._watched: list[Any] = []
        for event in ("StartClose", "EndClose", "EndImport", "EndBatchProcess", "NodeRemoved"):
            self.addObserver(self.scene, getattr(self.scene, f"{event}Event"), self.refresh)
        # Nothing keeps the offered case current in a scene that is reopened without this panel.
        self.addObserver(self.scene, self.scene.StartSaveEvent, lambda *_: self._offerCase(None))
        self.addObserver(self.scene, self.scene.EndSaveEvent, lambda *_: self._offerCase(self.result))
        self.refresh()

    def cleanup(self) -> None:
        self.removeObservers()
        self.listeners.clear()
        self._outdated = False
        self.worker.stop()
        self._scratch.cleanup()

    @property
    def busy(self) -> bool:
        return self._outdated or self._working

    @property
    def scratch(self) -> Path:
        return Path(self._scratch.name)

    def wait(self) -> dict[str, Any] | None:
        """For scripts: the result for the present inputs. Raises the `problem` if there is one."""
        self.runner.waitUntil(lambda: not self.busy)
        if self.problem:
            raise self.problem
        return self.result

    def setInputs(self, **nodes: Any) -> None:
        """Any of `ct`, `pet` and `box`."""
        with slicer.util.NodeModify(self.state.node):
            for role, node in nodes.items():
                self.state.setReference({"ct": "CT", "pet": "PET", "box": "Box"}[role], node)
            self.state.forgetEarlierCase()
        self.refresh()

    def guessInputs(self) -> None:
        chosen = self.state.volumes()
        guessed = zip(("ct", "pet"), volumes.guessVolumes(self.scene), strict=True)
        self.setInputs(
            **{name: node for name, node in guessed if node and name not in chosen and node not in chosen.values()}
        )

    def setBox(self, box: Box) -> None:
        roi = self.state.roi or boxes.addRoi(self.scene)
        boxes.placeRoi(roi, box)
        self.setInputs(box=roi)

    def chooseModel(self, model: str) -> None:
        """A path, `PHANTOM`, or nothing."""
        self.state.update(model=model, demonstrate=True)
        self._key = None  # The file may be new although its name is not.
        self.refresh()

    def modelPath(self) -> str | None:
        """The chosen model's file."""
        return str(PHANTOM_MODEL) if self.state["model"] == PHANTOM else self.state["model"] or None

    def modelInUse(self) -> str | None:
        """The model for the open scans. A synthetic one scores a patient only if it was chosen for this patient."""
        path = self.modelPath()
        if self.facts and all(facts.phantom for facts in self.facts.values()):
            return path or str(PHANTOM_MODEL)
        return path if path and (self.state["demonstrate"] or read_card(path)["provenance"] != "synthetic") else None

    def readScans(self, aroundLps: np.ndarray | None) -> dict[str, Scan]:
        scans = {}
        for modality, node in self.state.volumes().items():
            request, header = self._headers.get(modality, (None, None))
            header = header if request == self._headerRequest(modality, node) else None
            scans[modality] = volumes.readVolume(node, modality, aroundLps, header, self.state["petUnits"])
        if not scans:
            raise Refusal("Choose a PET and a CT first.")
        return scans

    def fitBox(self, clickRas: Any, onFitted: Callable[[str], None], onError: Callable[[str], None]) -> None:
        """Put the box round the lesion at a point. `onFitted` is told what the box follows."""
        click, before = boxes.FLIP * clickRas, self.state.volumesKey()

        def place(answer: dict[str, Any]) -> None:
            if self.state.volumesKey() == before:
                self.setBox(Box.from_json(answer["box"]))
                onFitted(answer["basis"])

        scans = pack(self.readScans(search_box(click).corners()), self.scratch)
        self.worker.call("fit", {"scans": scans, "click_lps": click}, place, onError)

    def writeReport(
        self, folder: str, overwrite: bool, onWritten: Callable[[Any], None], onError: Callable[[str], None]
    ) -> None:
        if self.result is None:
            raise Refusal("There is no result to report yet.")
        options = {"folder": folder, "overwrite": overwrite, "title": (self.state["saved"] or {}).get("name", "")}
        for modality, node in self.state.volumes().items():
            request = self._headerRequest(modality, node)
            options[f"{modality}_source"] = request["files"][0] if request and request["files"] else None
        self.worker.call("report", {"inputs": self._inputs(), **options}, onWritten, onError)

    def refresh(self, *_event: Any) -> None:
        """Drop the result if anything that it depends on has changed, and ask for a new one."""
        settled = not (self.scene.IsClosing() or self.scene.IsImporting() or self.scene.IsBatchProcessing())
        key: Any
        try:
            if settled:
                self._watch()
                self.state.forgetEarlierCase()
            key = self._inputsKey() if settled else None
        except Refusal as refusal:
            key = str(refusal)
        if key != self._key:
            if self.result:
                self.restartNote = ""
            if not (isinstance(key, list) and isinstance(self._key, list) and key[0] == self._key[0]):
                self.facts = {}
            self._key, self._retried, self._outdated = key, False, settled
            self._show(None, None)
            self.runner.later(0, self._advance)  # Once, after a burst of changes
        elif settled:
            self._offerCase(self.result)
            self._notify()

    def _watch(self) -> None:
        nodes = [self.state.node, *self.state.volumes().values(), *filter(None, [self.state.roi])]
        if nodes == self._watched:
            return
        self.removeObservers(self._onNodeEvent)
        self._watched = nodes
        for node in nodes:
            names = (
                "TransformModifiedEvent",
                "ImageDataModifiedEvent",
                "PointModifiedEvent",
                "PointPositionDefinedEvent",
            )
            for event in (
                vtk.vtkCommand.ModifiedEvent,
                *(getattr(node, name) for name in names if hasattr(node, name)),
            ):
                self.addObserver(node, event, self._onNodeEvent)

    def _onNodeEvent(self, *_event: Any) -> None:
        self.refresh()

    def _inputsKey(self) -> list[Any]:
        values, roi = self.state.values(), self.state.roi
        scans = (self.state.volumesKey(), values["petUnits"], values["typed"])
        box = boxes.isDrawn(roi) and (
            roi.GetSize(),
            slicer.util.arrayFromVTKMatrix(roi.GetObjectToWorldMatrix()).tobytes(),
        )
        choices = [values[name] for name in ("model", "device", "demonstrate", "blind")]
        return [scans, box, self.state.statement(), choices, self.canScore]

    def _headerRequest(self, modality: str, node: Any) -> dict[str, Any] | None:
        return volumes.headerRequest(node, modality, self.state["typed"])

    def _advance(self) -> None:
        if self._working or not self._outdated:
            return
        self._outdated = False
        try:
            self._ask()
        except Exception as error:
            self._show(None, error)
            if explain(error) is None:
                raise

    def _ask(self) -> None:
        nodes = self.state.volumes()
        for modality, node in nodes.items():
            request = self._headerRequest(modality, node)
            if request and self._headers.get(modality, (None,))[0] != request:
                self._readHeader(modality, node, request)
                return
        if boxes.isDrawn(self.state.roi) and nodes:
            self._call("assess", self._inputs(), self._onAssessed)
            return
        if nodes:
            self.facts = {name: scan.facts for name, scan in self.readScans(np.zeros((1, 3))).items()}
            self.worker.call("warm_up", self._scoring(), lambda _: None, lambda _: None)
        self._notify()

    def _readHeader(self, modality: str, node: Any, request: dict[str, Any]) -> None:
        def keep(header: dict[str, Any]) -> None:
            self._headers[modality] = (request, header)
            if node.GetScene():
                volumes.rememberHeader(node, header)
            self._outdated = True

        self._call("describe", {"request": request}, keep)

    def _scoring(self) -> dict[str, Any]:
        wanted = self.canScore and not self.state["blind"]
        return {"model": self.modelInUse() if wanted else None, "device": self.state["device"]}

    def _inputs(self) -> dict[str, Any]:
        box = boxes.boxOf(self.state.roi)
        scans = self.readScans(region_of(box))
        self.facts = {modality: scan.facts for modality, scan in scans.items()}
        inputs = {"box": box.to_json(), "statement": asdict(self.state.statement()), **self._scoring()}
        return {**inputs, "scans": pack(scans, self.scratch)}

    def _call(self, method: str, arguments: dict[str, Any], onResult: Callable[[Any], None]) -> None:
        """One call is under way at a time, and its answer counts only if the inputs are still the same."""
        key = self._key

        def finish(handle: Callable[[Any], None]) -> Callable[[Any], None]:
            def handler(answer: Any) -> None:
                self._working = False
                if key is self._key:
                    handle(answer)
                self._advance()

            return handler

        self._working = True
        self.worker.call(
            method, arguments, finish(onResult), finish(lambda message: self._show(None, Refusal(message)))
        )

    def _onAssessed(self, answer: dict[str, Any]) -> None:
        self.picture, self.gradcam = base64.b64decode(answer["picture"]), answer["gradcam"]
        self._show(answer["result"], None)

    def _onWorkerDeath(self, message: str) -> None:
        self.restartNote = message
        if not self._retried:  # Inputs that kill it twice are left with the message.
            self._retried = self._outdated = True
            self.restartNote = f"{message.rstrip('.')}. It was restarted."
            self._show(None, None)
            self._advance()
        self._notify()

    def _show(self, result: dict[str, Any] | None, problem: Exception | None) -> None:
        self.result, self.problem = result, problem
        if result is None:
            self.picture, self.gradcam = b"", {}
        if self._key is not None:
            self._offerCase(result)
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()

    def _offerCase(self, result: dict[str, Any] | None) -> None:
        """SurvivalRisk reads the open case from this parameter."""
        case: dict[str, Any] = {}
        if result and not self.state["blind"]:
            case = {name: value for name, value in self.state["fields"].items() if value not in ("", "unknown")}
            case |= {
                name: float(case[name])
                for name in ("age", "tumor_size_mm")
                if case.get(name, "").replace(".", "", 1).isdigit()
            }
            case |= {name: result[name] for name in MEASUREMENTS if result[name] is not None}
            for target, entry in result["scores"].items():
                case |= {
                    f"{target}_{name}": entry[name] for name in ("score", "probability") if entry[name] is not None
                }
            case["demonstration"] = result.get("demonstration", False)
            if self.state["saved"]:
                case["case_id"] = self.state["saved"]["name"]
        node = self.state.node
        modifiable = node.GetDisableModifiedEvent()
        node.SetDisableModifiedEvent(True)  # It is an output, so nothing here needs to hear of it.
        node.SetParameter("case", to_json(case) if case else "")
        node.SetDisableModifiedEvent(modifiable)
