"""The Logic on slicer-core, and the self-test in the application."""

import json
import os
import signal

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dlnms.helpers import numbers, unmarked
from lungrisk.dlnms import PHANTOM_MODEL, Box
from lungrisk.errors import Refusal


@pytest.fixture
def logic(scene, runner, phantom):
    from DLNMSLib.logic import DLNMSLogic

    logic = DLNMSLogic(scene, runner)
    load(logic, phantom.ct, phantom.pet)
    logic.setBox(phantom.box)
    yield logic
    logic.cleanup()


def load(logic, ct, pet):
    from DLNMSLib.volumes import addVolume

    logic.setInputs(ct=addVolume(logic.scene, ct, "ct"), pet=addVolume(logic.scene, pet, "pet"))


def test_only_the_last_of_many_moves_is_ever_shown(logic, phantom, model):
    logic.wait()
    shown = []
    logic.listeners.append(lambda: logic.result and shown.append(logic.result["box"]["center_lps_mm"]))
    for step in range(1, 6):
        box = Box(
            np.add(phantom.box.center_lps_mm, step),
            (30, 35, 40),
            Rotation.from_euler("xz", [step / 9, 0.4]).as_matrix(),
        )
        logic.setBox(box)
        logic.runner.waitUntil(lambda: logic.worker.busy)
    assert numbers(logic.wait()) == pytest.approx(numbers(model.score(phantom.ct, phantom.pet, box)), abs=1e-5)
    np.testing.assert_allclose(shown, [box.center_lps_mm] * len(shown))
    assert list(logic.scratch.iterdir()) == []


def test_edited_voxels_and_deleted_nodes_clear_the_result(logic):
    import slicer.util

    before, pet = logic.wait()["suv_max"], logic.state.volumes()["pet"]
    assert json.loads(logic.state.node.GetParameter("case"))["suv_max"] == before
    slicer.util.arrayFromVolume(pet)[:] *= 2
    slicer.util.arrayFromVolumeModified(pet)
    assert logic.result is None and logic.wait()["suv_max"] == pytest.approx(2 * before)
    logic.scene.RemoveNode(logic.state.roi)
    assert logic.result is None and logic.wait() is None and not logic.state.node.GetParameter("case")


def test_nothing_said_of_one_patient_carries_over_to_the_next(logic, phantom):
    logic.chooseModel(str(PHANTOM_MODEL))
    logic.state.update(typed={"weight_kg": "70"}, petUnits="suv", fields={"eligible": "yes", "N1": "1"})
    load(logic, unmarked(phantom.ct), unmarked(phantom.pet))
    assert logic.wait()["scores"] == {} and logic.result["eligible"] == "unknown"
    assert (logic.state["typed"], logic.state["petUnits"], logic.state["fields"]) == ({}, None, {})


def test_a_worker_that_keeps_dying_is_reported(logic, tmp_path):
    logic.wait()
    for _ in range(2):
        pid = logic.worker.pid
        os.kill(pid, signal.SIGTERM)
        logic.runner.waitUntil(lambda pid=pid: logic.worker.pid != pid and not logic.busy)
    assert "stopped unexpectedly" in logic.restartNote and logic.worker.pid is None
    logic.chooseModel(str(tmp_path / "gone.lrmodel"))
    with pytest.raises(Refusal, match="no model file"):
        logic.wait()


def test_self_test_in_slicer(self_test):
    self_test("DLNMS")
