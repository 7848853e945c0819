import csv
import errno
import json
import shutil
from contextlib import chdir
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from workbench import InputError, load_run, measure, save_run, summarise
from workbench.export import saved_run
from workbench.export.saved_run import load_pins


@pytest.fixture(scope="module")
def run(clip):
    frames = clip.recording.frames[:8].copy()
    frames[7] = 0
    return measure(replace(clip.recording, frames=frames, times_s=clip.recording.times_s[:8]))


@pytest.fixture(scope="module")
def saved_once(run, tmp_path_factory):
    save_run(run, folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.fixture
def saved(saved_once, tmp_path):
    """The run, in `tmp_path`."""
    shutil.copytree(saved_once, tmp_path, dirs_exist_ok=True)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("no_figures")
def test_a_saved_run_reopens_whole(run, saved, tmp_path):
    again = load_run(tmp_path)
    assert summarise(again) == summarise(run)
    for one, other in [
        (run.recording, again.recording),
        *zip(run.steps, again.steps, strict=True),
        (run.beliefs[7], again.beliefs[7]),
    ]:
        for field in fields(one):
            np.testing.assert_equal(getattr(other, field.name), getattr(one, field.name))
    save_run(again, tmp_path, overwrite=True)
    np.testing.assert_array_equal(load_run(tmp_path).beliefs[3].samples, run.beliefs[3].samples)


def test_the_trace_file_agrees_with_the_summary_and_hides_lost_frames(saved, tmp_path):
    text = (tmp_path / "trace.csv").read_text()
    assert text.startswith("frame,time_s,lvid,lvid_low,lvid_high,lvid_reference,unit,reliable,ivs,ivs_low,")
    rows = list(csv.DictReader(text.splitlines()))
    assert [rows[7][key] for key in ("reliable", "lvid", "lvid_reference", "ivs")] == ["0", "", "", ""]
    errors = [
        abs(float(row["lvid"]) - float(row["lvid_reference"])) for row in rows if row["reliable"] == "1"
    ]
    assert json.loads((tmp_path / "summary.json").read_text())["mae"] == pytest.approx(
        np.mean(errors), abs=1e-4
    )


@pytest.mark.usefixtures("no_figures")
def test_nothing_is_replaced_unasked(run, tmp_path):
    (tmp_path / "trace.csv").write_text("mine")
    with pytest.raises(InputError, match="not part of a run"):
        save_run(run, tmp_path, overwrite=True)
    (tmp_path / "trace.csv").rename(tmp_path / "notes.csv")
    save_run(run, tmp_path)
    with pytest.raises(InputError, match="already holds a run"):
        save_run(run, tmp_path)
    save_run(replace(run, steps=run.steps[:2]), tmp_path, overwrite=True)
    assert (tmp_path / "notes.csv").read_text() == "mine"
    assert len(list((tmp_path / "beliefs").iterdir())) == 2


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_leaves_the_earlier_run(run, saved, tmp_path, monkeypatch):
    before = contents(tmp_path)
    monkeypatch.setattr(saved_run, "write_beats", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_run(replace(run, steps=run.steps[:2]), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.usefixtures("no_figures")
def test_a_table_that_is_open_in_a_spreadsheet_leaves_the_earlier_run(run, saved, tmp_path, monkeypatch):
    def locked(source, target, move=Path.replace):
        if tmp_path / "trace.csv" in (source, target):
            raise PermissionError(errno.EACCES, "The file is used by another process")
        return move(source, target)

    before = contents(tmp_path)
    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="another process"):
        save_run(replace(run, steps=run.steps[:2]), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_full_temporary_folder_is_not_blamed_on_the_run(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "copyfile", full_disk)
    with pytest.raises(InputError, match=r"cannot hold the run's images .*No space left.*TMPDIR"):
        load_run(tmp_path)


def test_one_changed_byte_in_a_frames_images_is_noticed(saved, tmp_path):
    content = bytearray((tmp_path / "beliefs/000002.npz").read_bytes())
    content[5000] ^= 1
    (tmp_path / "beliefs/000002.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"000002\.npz fails its checksum"):
        load_run(tmp_path)


def test_a_run_of_a_users_code_opens_and_exports_without_running_it(linewise, run, tmp_path):
    (code := tmp_path / "a$_{$.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    settings = replace(run.settings, task=f"{code}:f", policy=f"{code}:g")
    steps = [replace(step, settings=settings) for step in run.steps[:2]]
    save_run(replace(run, settings=settings, steps=steps), tmp_path / "run")
    with chdir(tmp_path):
        assert linewise("compare", "run", "--out=a.svg")[0] == 0
    assert "a$_{$.py:g" in (tmp_path / "a.svg").read_text()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("steps.npz", "PK\x03\x04", "damaged"),
        ("summary.json", '{"format_version": 99}', "newer Linewise"),
        ("summary.json", "{", "damaged"),
        ("recording.npz", None, "recording.npz is missing"),
        ("beliefs/000003.npz", "PK", "damaged"),
        ("beliefs/000003.npz", None, "000003.npz is missing"),
    ],
)
def test_a_damaged_run_is_refused_with_the_cause(saved, tmp_path, name, content, cause):
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        load_run(tmp_path)


def test_a_kspace_run_reopens_with_its_own_slice(cine, tmp_path):
    run = measure(cine, slice=0, region="4,4 15,15")
    save_run(run, tmp_path)
    again = load_run(tmp_path)
    assert summarise(again) == summarise(run)
    np.testing.assert_array_equal(again.recording.cine(0), cine.images[0])
    np.testing.assert_array_equal(again.beliefs[5].mean, run.beliefs[5].mean)
    rows = list(csv.DictReader((tmp_path / "trace.csv").read_text().splitlines()))
    assert float(rows[5]["value_reference"]) == pytest.approx(
        np.abs(cine.images[0, 5, 4:16, 4:16]).mean(), rel=1e-4
    )


def test_overwriting_a_run_leaves_none_of_its_pins(clip, tmp_path, no_figures):
    run, pin = (measure(clip.recording, frames=2, lines=lines) for lines in (5, 9))
    save_run(run, tmp_path, pins=[pin])
    assert [each.settings.lines for each in load_pins(run, tmp_path)] == [9]
    save_run(run, tmp_path, overwrite=True)
    assert not (tmp_path / "pinned-runs").exists()
