"""The Masks tab shows only what is true of the scan and the settings on show."""

from dataclasses import replace

import numpy as np
from qtpy.QtCore import Qt

from napari_plugin.case import Case
from napari_plugin.labels import with_labels
from sample_data.cine import simulate_cine


def test_the_tab_follows_the_scan_and_the_grid(viewer, bench, tmp_path, settle, qtbot):
    controls, table, status = bench.panel.masks, bench.results.losses.table, bench.panel.status
    long = simulate_cine(1, frames=40, size=24, slices=1)
    bench.files.begin(Case(long, tmp_path))
    settle(bench)
    assert status.value.startswith("The shipped masks.")
    assert viewer.layers["Drawn mask"].data.shape == (24, 40)
    viewer.dims.set_point(0, 39)
    controls.form.controls["frames"].value = 25
    settle(bench)
    assert (viewer.dims.nsteps[0], viewer.dims.point[0]) == (25, 24)

    controls.compare.native.click()
    settle(bench)
    assert (
        table.item(0, 0).text() == controls.method.current_choice == "Designed start, unchanged by training"
    )
    bench.files.begin(Case(replace(long, images=np.flip(long.images, -1).copy()), tmp_path))
    settle(bench)
    assert table.rowCount() == 0

    def type_size(text):
        box = controls.form.controls["size"].native
        box.selectAll()
        qtbot.keyClicks(box, text)
        qtbot.keyClick(box, Qt.Key.Key_Return)
        settle(bench)

    type_size("184")
    assert "smaller than the grid of 184 x 184" in status.value
    assert with_labels(str(bench.masks.jobs.failure)) == status.value
    assert (controls.reading.value, controls.export.enabled, viewer.dims.nsteps[0]) == ("", False, 40)
    controls.learn.native.click()
    settle(bench)
    type_size("16")
    assert (controls.form.values.size, status.value[:17]) == (16, "The shipped masks")
    assert (viewer.dims.nsteps[0], bench.masks.jobs.failure) == (25, None)
