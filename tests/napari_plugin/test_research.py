"""Live scanners, the user's own code and sweeps, in the window."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_plugin.labels import with_labels
from tests.napari_plugin.conftest import WAIT_MS
from workbench import load_run, measure
from workbench.core.pictures import POLICY_COLOURS, series_colours

SCANNER = """
import numpy as np

class Probe:
    shape, angles, depth_cm = (256, 128), {angles}, {depth_cm}
    frames, count = np.load("{frames}"), 0

    def acquire(self, lines):
        self.count += 1
        return self.frames[self.count % len(self.frames)][:, 2 * lines] / 255, self.count / 30

def leftmost(evidence, settings, rng):
    return range(settings.lines)
"""


@pytest.fixture
def mine(clip, tmp_path):
    np.save(frames := tmp_path / "frames.npy", clip.recording.frames)
    sector, scale = clip.recording.sector, clip.recording.unit_per_pixel
    geometry = {
        "angles": list(map(float, sector.angles)),
        "depth_cm": [float(scale * each) for each in sector.radii],
    }
    (code := tmp_path / "mine.py").write_text(SCANNER.format(frames=frames.as_posix(), **geometry))
    return code


def test_a_live_scanner_runs_until_it_is_stopped_with_a_typed_policy_and_reopens(
    viewer, bench, mine, tmp_path, qtbot, settle, answer, monkeypatch
):
    monkeypatch.setattr("napari_plugin.overlays._LIVE_PAGE", 4)
    bench.panel.scanner.native.click()
    bench.files.dialog.setTextValue(f"{mine}:Probe")
    bench.files.dialog.accept()
    qtbot.waitUntil(lambda: bench.controller.view.navigator.frame > 8, timeout=WAIT_MS)
    run, typed = bench.controller.run, bench.panel.form.controls["policy"].native.lineEdit()
    typed.setText(f"{mine}:leftmost")
    qtbot.keyClick(typed, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: run.steps[-1].lines[:5].all(), timeout=WAIT_MS)
    bench.panel.stop.native.click()
    settle(bench)
    count = len(run.steps)
    assert (viewer.dims.nsteps[0], "Error" in viewer.layers, run.lines.shape[1]) == (count, False, 128)
    assert bench.results.trace.estimate.xData[-1] == pytest.approx((count - 1) / 30)
    picture = viewer.layers["Live scan"].data[7]
    np.testing.assert_array_equal(picture, bench.controller.case.pictures.render(run.beliefs[7].mean))

    answer(bench, bench.panel.save, tmp_path / "run")
    bench.open(tmp_path / "run")
    settle(bench)
    np.testing.assert_array_equal(viewer.layers["Live scan"].data[7], picture)
    assert (len(load_run(tmp_path / "run").steps), bench.panel.run.enabled) == (count, False)


def test_a_sweep_agrees_with_single_runs_exports_and_leaves_with_its_clip(
    loaded, clip_file, cine_file, tmp_path, settle, answer
):
    tab = loaded.results.sweep
    tab.values.value = "3,900"
    tab.start.native.click()
    assert "900" in loaded.panel.status.value
    tab.values.value, tab.policies["gig"].value, tab.policies["central"].value = "3,16", False, False
    tab.start.native.click()
    settle(loaded)
    tbig, random = tab.plot.listDataItems()
    assert random.xData.tolist() == [3, 16]
    assert random.yData[1] == pytest.approx(
        measure(clip_file, policy="random", lines=16).trace().mae_all, abs=1e-3
    )
    assert random.opts["pen"].color().name() == POLICY_COLOURS["random"]
    for name in ("sweep.csv", "sweep.svg"):
        answer(loaded, tab.export, tmp_path / name, "Sweep")
    rows = csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines())
    assert [float(row["error"]) for row in rows if row["policy"] == "tbig"] == pytest.approx(
        tbig.yData, abs=1e-4
    )
    assert POLICY_COLOURS["random"] in (tmp_path / "sweep.svg").read_text()
    loaded.open(cine_file)
    settle(loaded)
    assert (tab.plot.listDataItems(), tab.export.enabled) == ([], False)


@pytest.mark.parametrize("version", [1, 2])
def test_a_cohorts_folder_opens_as_a_plot(bench, tmp_path, settle, version):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / f"cohort_format_{version}.zip", tmp_path)
    bench.open(tmp_path / "study")
    settle(bench)
    errors = {
        entry.item.name(): entry.item.yData[0] for entry, _ in bench.results.sweep.plot.plotItem.legend.items
    }
    assert errors == pytest.approx({"tbig": 0.7989, "random": 4.6306}, abs=1e-3)


def test_a_policy_keeps_its_colour_whatever_else_is_plotted():
    colours = series_colours(["random", "mine.py:pick", "tbig", "tbig"])
    assert (colours[0], colours[2], len(set(colours))) == (
        POLICY_COLOURS["random"],
        POLICY_COLOURS["tbig"],
        4,
    )


def test_a_message_names_the_windows_control_and_that_control_works(bench, clip, tmp_path, settle):
    assert with_labels("give `cm_per_pixel`") == "give Scale…"
    np.save(polar := tmp_path / "polar.npy", clip.recording.frames[:2].clip(30))
    bench.open(polar)
    settle(bench)
    assert ("Read as…" in bench.panel.status.value, "--" in bench.panel.status.value) == (True, False)
    bench.files.dialog.reject()
    bench.panel.read_as.native.click()
    bench.files.dialog.form.controls["angles"].value = "-0.5,0.6"
    bench.files.dialog.accept()
    settle(bench)
    assert bench.controller.run.recording.sector.angles == pytest.approx((-0.5, 0.6))
