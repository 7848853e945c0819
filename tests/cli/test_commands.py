import errno
import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from pydicom import uid

from tests.io.writers import fan_clip, write_dicom, write_gif
from workbench import load_run, measure
from workbench.cli.options import print_table
from workbench.core import run as runs
from workbench.export import saved_run


def test_info_describes_a_clip(linewise, clip, clip_file):
    status, out, _ = linewise("info", clip_file, "--json")
    about = json.loads(out)
    assert (status, about["kind"], about["frames"], about["shape"]) == (
        0,
        "echo",
        12,
        list(clip.recording.shape),
    )
    assert about["cm_per_pixel"] == pytest.approx([0.03, 0.03])
    assert about["fps"] == pytest.approx(30, abs=0.01)


def test_run_matches_the_api_and_names_no_patient(linewise, clip_file, tmp_path):
    assert linewise("run", clip_file, "--out", tmp_path, "--lines", 3, "--frames", 99, "--seed", 2)[0] == 0
    expected = measure(clip_file, lines=3, seed=2)
    lines = np.load(tmp_path / "lines.npy")
    assert (lines.dtype, lines.shape, set(lines.sum(axis=1))) == (bool, (12, 256), {3})
    np.testing.assert_array_equal(lines, expected.lines)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["mae"], summary["unit"]) == (expected.trace().mae, "cm")
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert not any("Jane".encode(code) in path.read_bytes() for code in ("utf-8", "utf-32-le"))


@pytest.mark.usefixtures("no_figures")
def test_a_gif_gets_a_scale_and_a_rate_only_from_the_user(linewise, tmp_path):
    gif = write_gif(tmp_path / "clip.gif", fan_clip(count=3))
    linewise("run", gif, "--out", tmp_path / "plain")
    linewise("run", gif, "--out", tmp_path / "given", "--cm-per-pixel", 0.05, "--fps", 50)
    plain, given = load_run(tmp_path / "plain"), load_run(tmp_path / "given")
    assert (plain.recording.unit, plain.times_s, given.recording.unit) == ("px", None, "cm")
    assert given.times_s == pytest.approx([0, 0.02, 0.04])
    assert given.steps[0].reference == pytest.approx(0.05 * plain.steps[0].reference)


@pytest.mark.parametrize("command", ["info", "run"])
@pytest.mark.parametrize("kind", ["absent.dcm", "empty.mp4", "text.dcm", "ct.dcm"])
def test_bad_input_is_one_line_and_status_2(linewise, tmp_path, command, kind):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.dcm").write_text("hello")
    write_dicom(tmp_path / "ct.dcm", fan_clip(count=1), Modality="CT", SOPClassUID=uid.CTImageStorage)
    status, out, err = linewise(
        command, tmp_path / kind, *(["--out", tmp_path / "run"] if command == "run" else [])
    )
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert kind in err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("flag", [("--lines", 0), ("--task", "lvef"), ("--prior", "gone"), ("--fps", -1)])
def test_a_bad_setting_is_one_line_and_status_2(linewise, clip_file, tmp_path, flag):
    status, _, err = linewise("run", clip_file, "--out", tmp_path, *flag)
    assert (status, err.count("\n")) == (2, 1)
    assert str(flag[1]) in err


@pytest.mark.parametrize(
    ("failure", "expected", "cause"),
    [(KeyboardInterrupt(), 130, "interrupted"), (OSError(errno.ENOSPC, "No space left"), 2, "No space left")],
)
@pytest.mark.usefixtures("no_figures")
def test_ctrl_c_or_a_full_temporary_folder_saves_the_finished_frames(
    linewise, clip_file, tmp_path, monkeypatch, failure, expected, cause
):
    def failing(*arguments, scan=runs.scan):
        steps = scan(*arguments)
        yield from (next(steps), next(steps))
        raise failure

    def interrupted(*arguments, write=saved_run.write_trace):
        signal.raise_signal(signal.SIGINT)
        write(*arguments)

    monkeypatch.setattr(runs, "scan", failing)
    monkeypatch.setattr(saved_run, "write_trace", interrupted)
    status, out, err = linewise("run", clip_file, "--out", tmp_path)
    assert (status, len(load_run(tmp_path).steps), err.count("\n")) == (expected, 2, 1)
    assert ("Stopped after 2 of 12" in out, cause in err) == (True, True)


def test_the_loop_runs_on_a_server_without_readers_plots_or_qt():
    blocked = [
        "av",
        "pydicom",
        "matplotlib",
        "napari",
        "qtpy",
        "magicgui",
        "pyqtgraph",
        "h5py",
        "charset_normalizer",
        "distributed",
        "nibabel",
        "cv2",
        "pandas",
    ]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({blocked}))
import workbench.training.prior, workbench.training.landmarks
from workbench.cli import main
main()"""
    result = subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            "bench",
            "--frames=2",
            "--no-large",
            "--only=reading,loop,exports,kspace",
        ],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "| loop, a frame | API | 2 frames |" in result.stdout
    assert "| live, tell to ask, 99th percentile | API | 10 frames |" in result.stdout


def test_a_table_keeps_each_cell_under_its_heading(capsys):
    print_table([{"a": 1, "b": 2}, {"b": 3}, {"b": 4, "a": 5}, {"c": 6}])
    first, second = (table.splitlines() for table in capsys.readouterr().out.strip().split("\n\n"))
    assert first[2:] == ["| 1 | 2 |", "| - | 3 |", "| 5 | 4 |"]
    assert second == ["| c |", "|---|", "| 6 |"]
