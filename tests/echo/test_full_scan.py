from dataclasses import replace

import numpy as np
import pytest
import torch

from workbench import Settings, measure
from workbench.core.model_store import read_model, save_model
from workbench.echo.full_scan import hindsight, in_context, parabola_weights
from workbench.echo.networks.close_up_net import CLOSE_UP_GRID, CascadeNet
from workbench.echo.problems import EchoProblem
from workbench.evaluation.real import full_scan_lvid
from workbench.evaluation.scoring import full_scan_steps

CPU = torch.device("cpu")


def part(clip, count, frames=None):
    recording = clip.recording
    frames = recording.frames[:count] if frames is None else frames
    return replace(recording, frames=frames, times_s=recording.times_s[:count])


def test_each_item_comes_with_its_neighbours():
    assert list(in_context("abc", 1)) == [([], "a", ["b"]), (["a"], "b", ["c"]), (["b"], "c", [])]
    assert list(in_context("a", 3)) == [([], "a", [])]


def test_smoothing_keeps_a_trough_and_follows_the_sure_frames():
    offsets = np.arange(-3.0, 4)
    trough = 3 + 0.2 * offsets**2
    assert parabola_weights(offsets, np.ones(7), 1.5) @ trough == pytest.approx(3)
    unsure = np.where(offsets == 0, 1e-4, 1)
    assert parabola_weights(offsets, unsure, 1.5) @ (trough + (offsets == 0)) == pytest.approx(3, abs=0.01)


def test_later_frames_choose_between_a_chorda_and_the_wall():
    def sighting(wall_rows):
        logits = torch.full((1, 4, *CLOSE_UP_GRID), -12.0)
        logits[0, [0, 1, 3], [10, 15, 45], 20] = 0
        for row, logit in wall_rows.items():
            logits[0, 2, row, 20] = logit
        return logits

    torn, clear = sighting({33: 1, 40: 0}), sighting({39: 0})
    rows = [
        (torn + hindsight(torch.cat([torn, *later])))[0, 2, :, 20].argmax() for later in ([clear] * 2, [])
    ]
    assert rows == [40, 33]


def test_a_scan_of_every_line_reports_the_reference(clip):
    trace = measure(part(clip, 6), lines=256).trace()
    np.testing.assert_array_equal(trace.estimate, trace.reference)


def test_calibration_frames_owe_nothing_to_later_ones(clip):
    frames = clip.recording.frames[:7].copy()
    frames[4:] = clip.recording.frames[9:12]
    one, other = (measure(part(clip, 7, each), calibration_frames=4).trace() for each in (None, frames))
    np.testing.assert_array_equal(one.estimate[:4], other.estimate[:4])


def test_calipers_that_move_faster_than_a_heart_are_no_measurement(clip):
    """The same beat, said to be thirteen times as fast."""
    recording = part(clip, 30)
    usual, fast = (
        [step.problem for step in full_scan_steps(each, Settings())]
        for each in (recording, replace(recording, frames=recording.frames[::5], times_s=np.arange(6) / 80))
    )
    assert not any(usual)
    assert EchoProblem.LOST in fast


def test_a_close_up_that_the_second_reader_contradicts_is_no_measurement(clip, tmp_path):
    """Its posterior caliper is made to read the epicardium."""
    network = read_model("plax-landmarks", CascadeNet)
    with torch.no_grad():
        for values in network.close_up.maps.parameters():
            values[2], values[1] = values[3], values[0]
    save_model(network, path := tmp_path / "wrong.safetensors")
    steps = full_scan_steps(part(clip, 4), Settings(task=str(path)))
    assert [step.problem for step in steps] == [EchoProblem.DISPUTED] * 4


def test_a_model_of_one_network_is_still_a_task(clip, tmp_path):
    save_model(read_model("plax-landmarks", CascadeNet).overview, path := tmp_path / "plain.safetensors")
    trace = measure(part(clip, 4), task=str(path)).trace()
    np.testing.assert_allclose(trace.reference, full_scan_lvid(part(clip, 4), Settings()), rtol=0.1)
