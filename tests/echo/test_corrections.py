"""Corrections of the full scan: what moves, what stays, and where they end up."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import workbench
from workbench import InputError, load_run, save_run, summarise
from workbench.core.corrections import Corrections, Remarks
from workbench.echo.beat_table import beat_table
from workbench.echo.caliper_points import POINT_COLUMNS
from workbench.echo.correcting import current_marks, with_calipers, with_phase
from workbench.echo.correction_spread import spread_corrections
from workbench.echo.marks import beats_of, with_mark
from workbench.echo.problems import EchoProblem
from workbench.echo.rescale import rescaled

STRAIGHT = np.array([[20.0, 0], [30, 0], [80, 0], [90, 0]])
DEEPER = np.array([[0, 0], [0, 0], [4, 0], [0, 0]])


@pytest.fixture
def run(finished_run):
    return replace(finished_run, steps=list(finished_run.steps), excluded_beats=set())


def references(run):
    return np.array([step.reference for step in run.steps])


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def correct_systole(run):
    beat = beat_table(run).beats[0]
    placed = run.steps[beat.end_systole].reference_points - DEEPER
    run.correct(with_calipers(run, beat.end_systole, placed))
    return beat, placed


def test_a_corrected_systole_is_as_placed_and_moves_no_other_measured_frame(run):
    before, marks, estimates = references(run), current_marks(run), run.trace().estimate
    (diastole, systole), placed = correct_systole(run)
    plane = np.transpose(run.recording.sector.to_plane(*placed.T))
    assert references(run)[systole, 0] == pytest.approx(
        np.linalg.norm(plane[2] - plane[1]) * run.recording.unit_per_pixel
    )
    np.testing.assert_allclose(run.steps[systole].reference_points, placed, atol=1e-4)
    change = (before - references(run))[:, 0]
    assert change[systole] > change[systole + 2] > change[systole + 5] > 0
    assert change[systole] > change[systole - 2] > change[systole - 5] > 0
    later = min((frame for frame in marks if frame > systole), default=len(change))
    untouched = np.r_[: diastole + 1, later : len(change)]
    np.testing.assert_array_equal(references(run)[untouched], before[untouched])
    np.testing.assert_allclose(references(run)[:, 1], before[:, 1], rtol=1e-4)
    np.testing.assert_array_equal(run.trace().estimate, estimates)
    assert current_marks(run) == marks
    assert beat_table(run, full_scan=True).corrected[0] == {"lvids", "fractional_shortening", "teichholz_ef"}
    assert not any(beat_table(run).corrected)

    run.correct(Corrections())
    np.testing.assert_array_equal(references(run), before)


def test_a_correction_brings_back_the_frames_that_jumped_and_leaves_those_that_did_not():
    read = np.tile(STRAIGHT, (40, 1, 1))
    read[18:23, 2, 0] -= 15
    corrected = spread_corrections(read, {20: STRAIGHT}, [5, 20, 35], np.zeros(40, bool), 30)
    np.testing.assert_allclose(corrected[18:23, 2, 0], 80, atol=1.1)
    np.testing.assert_array_equal(
        np.delete(corrected, np.s_[18:23], axis=0), np.delete(read, np.s_[18:23], axis=0)
    )


def test_a_correction_crosses_no_cut_and_no_blank_frame():
    read = np.tile(STRAIGHT, (20, 1, 1))
    read[7] = np.nan
    corrected = spread_corrections(read, {10: STRAIGHT + DEEPER}, [], np.arange(20) == 13, 30)
    assert np.flatnonzero(corrected[:, 2, 0] > 80).tolist() == [8, 9, 10, 11, 12]


@given(
    st.dictionaries(st.integers(0, 39), st.floats(-5, 5), min_size=1, max_size=5), st.sets(st.integers(0, 39))
)
def test_corrections_are_exact_and_never_overshoot(shifts, marks):
    read = np.tile(STRAIGHT, (40, 1, 1))
    placed = {frame: STRAIGHT + shift * DEEPER / 4 for frame, shift in shifts.items()}
    moved = (spread_corrections(read, placed, marks, np.zeros(40, bool), 30) - read)[:, 2, 0]
    assert moved[list(shifts)] == pytest.approx(list(shifts.values()))
    assert min(0, *shifts.values()) - 1e-9 <= moved.min() <= moved.max() <= max(0, *shifts.values()) + 1e-9


@pytest.mark.parametrize(
    ("frame", "phase", "beats"),
    [
        (12, "ED", [(12, 20), (40, 50)]),
        (47, "ES", [(10, 20), (40, 47)]),
        (25, "ED", [(10, 20), (40, 50)]),
        (10, "ED", [(10, 20), (40, 50)]),
    ],
)
def test_a_mark_moves_its_near_neighbour_and_no_other(frame, phase, beats):
    assert beats_of(with_mark({10: "ED", 20: "ES", 40: "ED", 50: "ES"}, frame, phase, reach=7)) == beats


def test_moved_and_dropped_marks_change_the_table_and_say_so(run):
    diastole, systole = beat_table(run).beats[0]
    run.correct(with_phase(run, systole + 3, "ES"))
    moved = beat_table(run, full_scan=True)
    assert moved.rows[0]["lvids"].value == pytest.approx(run.steps[systole + 3].reference[0])
    assert ("lvids" in moved.corrected[0], "lvidd" in moved.corrected[0]) == (True, False)
    run.correct(with_phase(run, diastole, None))
    assert len(beat_table(run).beats) == len(moved.beats) - 1
    assert any(f"frame {systole + 3} is in no beat" in text for text in summarise(run)["warnings"])


def test_a_clip_that_the_model_lost_is_measured_where_the_user_measured_it(run):
    lost = {"problem": EchoProblem.LOST, "reference_problem": EchoProblem.LOST}
    run.steps = [replace(step, **lost) for step in run.steps]
    for frame, phase in ((5, "ED"), (15, "ES")):
        run.correct(with_calipers(run, frame, run.steps[frame].reference_points))
        run.correct(with_phase(run, frame, phase))
    summary = summarise(run)
    assert np.flatnonzero(np.isfinite(run.trace().reference)).tolist() == [5, 15]
    assert summary["full_scan_beat_average"]["lvids"]["value"] == pytest.approx(run.steps[15].reference[0])
    assert (summary["beat_average"], summary["reliable"]) == ({}, False)


@pytest.mark.parametrize(("shift", "cause"), [(300, "outside the sector"), (40, "pass its neighbour")])
def test_an_impossible_caliper_is_refused(run, shift, cause):
    with pytest.raises(InputError, match=cause):
        with_calipers(run, 3, run.steps[3].reference_points + shift * DEEPER / 4)


@pytest.mark.usefixtures("no_figures")
def test_corrections_survive_saving_and_the_label_table(run, finished_run, tmp_path):
    (diastole, systole), _ = correct_systole(run)
    run.correct(with_phase(run, diastole + 1, "ED"))
    run.remarks = Remarks("Study 7", "Chordae in systole.")
    save_run(run, tmp_path)
    again = load_run(tmp_path)
    assert (again.corrections, again.remarks) == (run.corrections, run.remarks)
    np.testing.assert_array_equal(references(again), references(run))
    again.correct(Corrections())
    np.testing.assert_array_equal(references(again), references(finished_run))
    workbench.correct(again, tmp_path / "corrections.csv")
    assert again.corrections.marks == run.corrections.marks
    np.testing.assert_allclose(references(again), references(run), atol=1e-4)
    assert [row["corrected"] for row in table(tmp_path / "trace.csv")][systole - 1 : systole + 1] == [
        "follows",
        "placed",
    ]
    first = {row["quantity"]: row for row in table(tmp_path / "beats.csv") if row["beat"] == "1"}
    assert float(first["lvids"]["full_scan"]) == pytest.approx(references(run)[systole, 0], abs=1e-4)
    assert first["lvids"]["corrected"] == "1"
    lvpwd, lvidd, thickness = (
        float(first[key]["full_scan"]) for key in ("lvpwd", "lvidd", "relative_wall_thickness")
    )
    assert thickness == pytest.approx(2 * lvpwd / lvidd, abs=1e-4)


def test_exports_say_what_was_corrected(run, tmp_path, monkeypatch):
    (_, systole), _ = correct_systole(run)
    run.remarks, texts = Remarks("Study $7", "Chordae in systole."), []
    workbench.export_run(run, tmp_path / "a.npz")
    workbench.export_run(run, tmp_path / "a.png")
    for about in (
        np.load(tmp_path / "a.npz")["provenance"].item(),
        Image.open(tmp_path / "a.png").info["Description"],
    ):
        assert list(json.loads(about)["corrections"]["calipers"]) == [str(systole)]

    def read(figure, path, *_, **__):
        cells = [cell for axes in figure.axes for each in axes.tables for cell in each.get_celld().values()]
        texts.extend(cell.get_text().get_text() for cell in cells)
        texts.extend(each.get_text() for axes in figure.axes for each in (*axes.texts, axes.title))
        path.touch()

    monkeypatch.setattr("workbench.export.report.save_figure", read)
    workbench.export_run(run, tmp_path / "a.pdf", "report")
    page = " ".join(" ".join(texts).split())
    for expected in ("Study $7", "Chordae in systole.", "RWT", "From 5 lines", f"frame {systole}, corrected"):
        assert expected in page
    assert f"{references(run)[systole, 0]:.2f} cm*" in page


def label_table(path, *rows):
    lines = [",".join(map(str, (clip, frame, *np.ravel(points)))) for clip, frame, points in rows]
    path.write_text("\n".join([",".join(("clip", "frame", *POINT_COLUMNS)), *lines]))
    return path


@pytest.mark.usefixtures("no_figures")
def test_the_command_takes_its_own_clips_rows_as_the_reference(linewise, clip, clip_file, tmp_path):
    pixels = np.transpose(clip.recording.sector.to_pixels(*clip.landmarks[2].T)).round() + 2 * DEEPER
    labels = label_table(tmp_path / "labels.csv", ("other.dcm", 1, pixels), ("own.dcm", 2, pixels))
    (own := tmp_path / "own.dcm").write_bytes(clip_file.read_bytes())
    assert linewise("run", own, "--out", tmp_path / "run", "--frames=4", "--corrections", labels)[0] == 0
    run, rows = load_run(tmp_path / "run"), table(tmp_path / "run" / "trace.csv")
    expected = np.linalg.norm(pixels[2] - pixels[1]) * run.recording.cm_per_pixel[0]
    assert float(rows[2]["lvid_reference"]) == pytest.approx(expected, abs=1e-4)
    assert list(run.corrections.calipers) == [2]
    assert "own" not in (tmp_path / "run" / "corrections.csv").read_text()
    assert "--corrections" in linewise("command", tmp_path / "run")[1]

    for rows, cause in (
        ([("other.dcm", 1, pixels)], "no row whose clip is own.dcm"),
        ([("own.dcm", 12, pixels)], "line 2: labels frame 12"),
        ([("own.dcm", 1, pixels), ("own.dcm", 1, pixels + 1)], "line 3: gives frame 1 other calipers"),
    ):
        status, _, err = linewise(
            "run", own, "--out", tmp_path / "no", "--corrections", label_table(labels, *rows)
        )
        assert (status, cause in err, (tmp_path / "no").exists()) == (2, True, False)


def test_a_new_scale_converts_a_run_and_its_corrections(run, finished_run):
    correct_systole(run)
    doubled = rescaled(run, run.recording.calibrated(2 * run.recording.cm_per_pixel[0], fps=15))
    np.testing.assert_allclose(doubled.trace().high, 2 * run.trace().high)
    np.testing.assert_allclose(references(doubled), 2 * references(run))
    assert doubled.steps[15].time_s == 1
    doubled.correct(Corrections())
    np.testing.assert_allclose(references(doubled), 2 * references(finished_run))
