"""Asking and telling: the loop with no recording behind it."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import zoom

from sample_data.echo import simulate
from workbench import InputError, LiveScan, export_run, load_run, measure, save_run, summarise
from workbench.core.step import LoopProblem
from workbench.echo.caliper_points import calipers_in_pixels
from workbench.echo.line_grid import line_scores, measurement_on_grid, to_grid
from workbench.export.exports import EXPORTS

GEOMETRY = {"shape": (40, 32), "angles": (-0.7, 0.7), "depth_cm": (0.0, 15.0)}


def geometry_of(recording):
    depths = tuple(radius * recording.unit_per_pixel for radius in recording.sector.radii)
    return {"angles": recording.sector.angles, "depth_cm": depths}


def feed(frames, recording, **settings):
    scan = LiveScan(shape=frames.shape[1:], **geometry_of(recording), **settings)
    for frame, time_s in zip(frames, recording.times_s, strict=False):
        scan.tell(frame[:, scan.ask()] / 255, time_s=100 + time_s)
    return scan.run


@pytest.fixture(scope="module")
def live_run(clip):
    return feed(clip.recording.frames, clip.recording, device="cpu")


def test_fed_from_a_recording_it_equals_the_replay(clip, live_run):
    replay = measure(clip.recording.frames[:8], **geometry_of(clip.recording))
    np.testing.assert_array_equal(live_run.lines[:8], replay.lines)
    np.testing.assert_array_equal(live_run.trace().high[:8], replay.trace().high)
    np.testing.assert_array_equal(live_run.beliefs[7].samples, replay.beliefs[7].samples)


def test_the_size_of_a_recordings_pixels_changes_only_the_rounding(clip, full_precision):
    given, own = (
        measure(clip.recording.frames[:8], **geometry_of(clip.recording)),
        measure(clip.recording, frames=8),
    )
    np.testing.assert_allclose(given.trace().estimate, own.trace().estimate, rtol=1e-3)


def test_a_live_run_has_beats_and_no_reference(live_run, finished_run):
    summary, replayed = summarise(live_run), summarise(finished_run)
    assert np.isnan(live_run.trace().reference).all()
    assert (summary["live"], summary["reliable"], summary["mae"], summary["coverage"]) == (
        True,
        True,
        None,
        None,
    )
    assert summary["heart_rate_bpm"] == pytest.approx(replayed["heart_rate_bpm"], rel=0.03)
    np.testing.assert_allclose(live_run.times_s, finished_run.times_s, atol=1e-9)


def test_a_live_run_saves_reopens_and_exports(clip, live_run, tmp_path):
    run = replace(live_run, steps=live_run.steps[:6])
    save_run(run, tmp_path / "run")
    again = load_run(tmp_path / "run")
    assert summarise(again) == summarise(run)
    told = clip.recording.frames[5][:, run.lines[5]] / 255
    np.testing.assert_allclose(again.beliefs[5].acquired, told, atol=1e-6)
    assert [what for what, export in EXPORTS.items() if not export.suits(again)] == ["corrections"]
    for what, export in (each for each in EXPORTS.items() if each[1].suits(again)):
        export_run(again, path := tmp_path / f"{what}{export.suffixes[0]}", what)
        assert path.stat().st_size > 50
    rows = list(csv.DictReader((tmp_path / "trace.csv").read_text().splitlines()))
    assert (float(rows[5]["lvid"]), rows[5]["lvid_reference"]) == (
        pytest.approx(run.steps[5].estimate[0], abs=1e-4),
        "",
    )
    with pytest.raises(InputError, match="cannot be scanned again"):
        next(again.scan())
    assert len(again.steps) == 6


@pytest.mark.parametrize("shape", [(400, 128), (200, 96), (512, 300)])
def test_a_scanner_keeps_its_own_lines_and_depths(clip, finished_run, shape):
    factors = (1, shape[0] / 256, shape[1] / 256)
    frames = zoom(clip.recording.frames[:20], factors, order=1, grid_mode=True, mode="nearest")
    run = feed(frames, clip.recording)
    assert (run.lines.shape, set(run.lines.sum(axis=1))) == ((20, shape[1]), {5})
    assert np.abs(run.trace().estimate / finished_run.trace().reference[:20] - 1)[4:].mean() < 0.03


@given(st.integers(4, 600), st.integers(4, 600), st.integers(0, 2**16))
def test_the_grid_holds_acquired_lines_where_they_lie(depths, count, seed):
    line = np.random.default_rng(seed).integers(count)
    measurement = measurement_on_grid(torch.full((depths, 1), 0.5), torch.arange(count) == line)
    columns = np.flatnonzero(measurement.mask)
    assert (columns.mean() + 0.5) / 256 == pytest.approx((line + 0.5) / count, abs=0.5 / 256 + 1e-9)
    torch.testing.assert_close(measurement.values, 0.5 * measurement.mask.expand(256, -1))
    assert (
        line_scores(measurement.values[None], count)[0, line]
        == line_scores(measurement.values[None], count).max()
    )
    frame = torch.rand(depths, count, generator=torch.Generator().manual_seed(seed))
    torch.testing.assert_close(measurement_on_grid(frame, torch.ones(count) > 0).values, to_grid(frame))


@pytest.mark.parametrize("view", ["psax", "apical", "hidden"])
def test_another_view_is_known_from_the_lines_alone(view):
    recording = simulate(901, 20, view).recording
    assert not summarise(feed(recording.frames, recording))["reliable"]


def test_calipers_start_on_a_full_first_frame(clip):
    recording = measure(clip.recording.frames[:5], frames=2, **geometry_of(clip.recording)).recording
    settings = {"task": "calipers", "calipers": calipers_in_pixels(clip.landmarks[0], recording)}
    run = feed(recording.frames, clip.recording, **settings)
    assert run.lines.sum(axis=1).tolist() == [256, 5]
    with pytest.raises(InputError, match="not the first"):
        feed(recording.frames, clip.recording, caliper_frame=1, **settings)


@pytest.mark.parametrize(
    ("values", "time_s", "cause"),
    [
        (np.ones((5, 40)), 2, r"\(40, 5\) of depths x lines"),
        (np.full((40, 5), 200.0), 2, "from 0 to 1"),
        (np.full((40, 5), np.nan), 2, "finite"),
        (np.ones((40, 5), complex), 2, "grey levels"),
        (np.ones((40, 5)), 1, "later than the last"),
    ],
)
def test_a_refused_frame_can_be_told_again(values, time_s, cause):
    scan = LiveScan(**GEOMETRY)
    with pytest.raises(InputError, match="ask for"):
        scan.tell(np.ones((40, 5)))
    scan.ask()
    scan.tell(np.zeros((40, 5)), 1)
    asked = scan.ask()
    with pytest.raises(InputError, match=cause):
        scan.tell(values, time_s)
    np.testing.assert_array_equal(scan.ask(), asked)
    scan.tell(np.full((40, 5), 90, np.uint8), 2)
    assert (scan.run.steps[0].problem, len(scan.run.steps)) == (LoopProblem.BLANK, 2)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"shape": (40,)}, "shape"),
        ({"angles": None}, "angles"),
        ({"lines": 33}, "32"),
        ({"kind": "ct"}, "kind"),
        ({"kind": "kspace"}, "does not apply to k-space"),
        ({"line": 3}, "did you mean lines"),
    ],
)
def test_a_bad_scan_is_refused_before_its_first_frame(bad, cause):
    with pytest.raises(InputError, match=cause):
        LiveScan(**GEOMETRY | bad)


def test_without_depths_or_times_no_scale_or_rate_is_invented():
    scan = LiveScan(**GEOMETRY | {"depth_cm": None})
    scan.change(lines=3)
    assert len(scan.ask()) == 3
    scan.tell(np.full((40, 3), 0.3))
    assert (summarise(scan.run)["unit"], scan.run.times_s) == ("px", None)
    with pytest.raises(InputError, match="seed cannot change"):
        scan.change(seed=1)


def test_kspace_fed_from_a_cine_equals_its_replay(cine, tmp_path):
    settings = {"lines": 6, "region": "6,6 16,16"}
    scan, replay = LiveScan(cine.shape, kind="kspace", **settings), measure(cine, **settings)
    for image in cine.cine():
        spectrum = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(image), norm="ortho"))
        scan.tell(spectrum[scan.ask()])
    np.testing.assert_array_equal(scan.run.lines, replay.lines)
    np.testing.assert_allclose(scan.run.trace().high, replay.trace().high, rtol=1e-3)
    save_run(scan.run, tmp_path)
    assert summarise(load_run(tmp_path)) == summarise(scan.run)
    assert summarise(scan.run)["error"] is None


SCANNER = """
import numpy as np

class Probe:
    shape, angles, count = (40, 32), (-0.7, 0.7), 0

    def acquire(self, lines):
        self.count += 1
        if self.count > 3:
            return {ending}
        return np.full((40, len(lines)), 0.3), self.count / 50
"""


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(("ending", "status"), [("None", 0), ("np.ones(3), 9", 2)])
def test_the_command_keeps_what_a_scanner_gave_until_it_ended_or_failed(linewise, tmp_path, ending, status):
    (tmp_path / "mine.py").write_text(SCANNER.format(ending=ending))
    assert linewise("run", f"{tmp_path}/mine.py:Probe", "--out", tmp_path / "run")[0] == status
    np.testing.assert_allclose(load_run(tmp_path / "run").times_s, [0, 0.02, 0.04])


@pytest.mark.usefixtures("no_figures")
def test_the_simulator_is_a_scanner(linewise, tmp_path):
    status, said, _ = linewise("run", "sample:scanner", "--frames=12", "--out", tmp_path)
    assert (status, "LVID measured live" in said) == (0, True)
    assert 3 < load_run(tmp_path).trace().estimate[-1] < 6
