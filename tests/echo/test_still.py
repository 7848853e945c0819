import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from sample_data.echo import simulate
from tests.conftest import on_screen
from tests.io.writers import region, write_dicom
from workbench import InputError, export_run, load_run, measure, summarise
from workbench.echo.landmarks import Ruler
from workbench.export import report
from workbench.export.summary import frame_reading, headline

OF_CLIPS = re.compile(r"\b(beats?|rate|bpm|timing|times|5 lines|end-diastole)\b", re.IGNORECASE)


def still_of(recording):
    return replace(recording, frames=recording.frames[:1], times_s=None)


@pytest.fixture
def report_text(monkeypatch, tmp_path):
    def words(run):
        figures = []
        monkeypatch.setattr(report, "save_figure", lambda figure, *_, **__: figures.append(figure))
        report.write_report(run, tmp_path / "unused.pdf")
        cells = [cell for axes in figures[0].axes for table in axes.tables for cell in table.get_children()]
        texts = [text for axes in figures[0].axes for text in axes.texts] + [
            cell.get_text() for cell in cells
        ]
        return " ".join(" ".join(text.get_text() for text in texts).split())

    return words


@pytest.mark.parametrize("suffix", ["png", "jpg", "dcm"])
def test_a_picture_gets_its_full_scan_measurement(linewise, clip, tmp_path, report_text, suffix):
    screen, path = on_screen(clip.recording.frames[0], clip.recording), tmp_path / f"picture.{suffix}"
    if suffix == "dcm":
        write_dicom(path, screen[None], [region((0, 0, screen.shape[1] - 1, screen.shape[0] - 1))])
    else:
        Image.fromarray(screen).save(path)
    scale = clip.recording.cm_per_pixel[0]
    status, printed, _ = linewise("run", path, "--out", tmp_path / "run", "--cm-per-pixel", scale)
    summary, run = json.loads((tmp_path / "run" / "summary.json").read_text()), load_run(tmp_path / "run")

    assert (status, summary["still"], summary["transmit_share"], summary["mae"]) == (0, True, 1, None)
    lengths = summary["still_lengths"]
    true = Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks[0]))[0].item()
    assert list(lengths) == ["lvid", "ivs", "lvpw"]
    assert lengths["lvid"]["value"] == pytest.approx(true, rel=0.08)
    assert lengths["lvid"]["value"] == pytest.approx(run.trace().estimate[0], rel=1e-3)
    assert all(each["low"] < 0.98 * each["value"] < 0.96 * each["high"] for each in lengths.values())
    reading = "LVID {value:.2f} cm ({low:.2f} to {high:.2f}), IVS ".format(**lengths["lvid"])
    for text in (
        printed.splitlines()[0],
        headline(run, summarise(run)),
        frame_reading(run, 0),
        report_text(run),
    ):
        assert reading in text
        assert not OF_CLIPS.search(text)
    assert not OF_CLIPS.search(" ".join(summary["notes"] + summary["warnings"]))
    assert "in pixels" not in report_text(run)
    assert not (tmp_path / "run" / "beats.csv").exists()


def test_a_picture_of_another_view_is_withheld_with_the_reason(report_text, tmp_path):
    run = measure(simulate(3, frames=1, view="none").recording)
    summary = summarise(run)
    assert (summary["reliable"], summary["still_lengths"]) == (False, {})
    assert headline(run, summary) == "Not a reliable measurement: no parasternal long axis is in view."
    assert "LVID" not in report_text(run)
    with pytest.raises(InputError, match="a single picture has no beats"):
        export_run(run, tmp_path / "beats.csv", "beats")


def test_a_budget_changes_nothing_in_a_still_and_the_summary_says_so(clip):
    plain, budgeted = (summarise(measure(still_of(clip.recording), **given)) for given in ({}, {"lines": 1}))
    assert budgeted["still_lengths"] == plain["still_lengths"] != {}
    assert budgeted["warnings"] == ["A single picture is scanned in full, so lines had no effect."]


def test_the_first_frame_of_a_clip_is_no_still(clip_file):
    run = measure(clip_file, frames=1)
    assert (run.is_still, run.lines.sum()) == (False, 5)


def test_two_calipers_on_a_picture_give_their_distance(clip):
    points = np.stack(clip.recording.sector.to_pixels(*clip.landmarks[0, 1:3].T), axis=1)
    run = measure(still_of(clip.recording), task="calipers", calipers=points.tolist())
    distance = np.linalg.norm(points[1] - points[0]) * clip.recording.cm_per_pixel[0]
    (found,) = summarise(run)["still_lengths"].values()
    assert found["value"] == pytest.approx(distance, rel=0.02)
    assert frame_reading(run, 0).startswith("Distance ")
