from PIL import Image

from tests.conftest import on_screen
from workbench import summarise


def test_a_picture_is_measured_and_its_notes_follow_a_new_scale(bench, clip, tmp_path, settle):
    Image.fromarray(on_screen(clip.recording.frames[0], clip.recording)).save(tmp_path / "picture.png")
    bench.files.open(tmp_path / "picture.png")
    settle(bench)
    assert bench.panel.status.value.startswith("Full scan of one picture")
    assert " px (" in bench.panel.reading.value
    assert not bench.results.isTabVisible(bench.results.indexOf(bench.results.table))
    assert "in pixels" in " ".join(summarise(bench.controller.run)["notes"])

    bench.panel.calibrate.native.click()
    settle(bench)
    dialog = bench.files.dialog
    dialog.length.setValue(8)
    dialog.accept()
    settle(bench)
    assert " cm (" in bench.panel.status.value
    assert "in pixels" not in " ".join(summarise(bench.controller.run)["notes"])
