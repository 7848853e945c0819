import csv
import errno
import json
from dataclasses import fields, replace

import numpy as np
import pytest

from workbench import InputError, load_run, measure, save_run, summarise
from workbench.export import saved_run


@pytest.fixture(scope="module")
def run(clip):
    frames = clip.recording.frames[:8].copy()
    frames[7] = 0
    return measure(replace(clip.recording, frames=frames, times_s=clip.recording.times_s[:8]))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_saved_run_reopens_whole(run, tmp_path):
    save_run(run, tmp_path)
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


def test_the_trace_file_agrees_with_the_summary_and_hides_lost_frames(run, tmp_path):
    save_run(run, tmp_path)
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


def test_nothing_is_replaced_unasked(run, tmp_path):
    (tmp_path / "trace.csv").write_text("mine")
    with pytest.raises(InputError, match="not part of a saved run"):
        save_run(run, tmp_path, overwrite=True)
    (tmp_path / "trace.csv").rename(tmp_path / "notes.csv")
    save_run(run, tmp_path)
    with pytest.raises(InputError, match="already holds a run"):
        save_run(run, tmp_path)
    save_run(replace(run, steps=run.steps[:2]), tmp_path, overwrite=True)
    assert (tmp_path / "notes.csv").read_text() == "mine"
    assert len(list((tmp_path / "beliefs").iterdir())) == 2


def test_a_full_disk_leaves_the_earlier_run(run, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save_run(run, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(saved_run, "write_beats", fail)
    with pytest.raises(InputError, match="No space left"):
        save_run(replace(run, steps=run.steps[:2]), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("steps.npz", "PK\x03\x04", "damaged"),
        ("summary.json", '{"format_version": 99}', "newer Linewise"),
        ("summary.json", "{", "damaged"),
        ("recording.npz", None, "recording.npz is missing"),
        ("beliefs/000003.npz", None, "000003.npz is missing"),
    ],
)
def test_a_damaged_run_is_refused_with_the_cause(run, tmp_path, name, content, cause):
    save_run(run, tmp_path)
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
