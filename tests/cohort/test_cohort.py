import csv
import shutil

import numpy as np
import pytest
from distributed import LocalCluster
from scipy.stats import ttest_rel

from tests.io.writers import fan_clip, write_metaimage, write_pictures
from workbench import measure
from workbench.cohort import study
from workbench.cohort.statistics import paired_rows

DESIGN = ("--policies=tbig,random", "--budgets=8", "--frames=5")


@pytest.fixture
def folder(clip_file, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    shutil.copy(clip_file, folder / "=Jane.dcm")
    (folder / "Jane broken.dcm").write_bytes(clip_file.read_bytes()[:200])
    return folder


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_cohort_reports_a_bad_clip_and_resumes(linewise, folder, tmp_path, monkeypatch):
    command, out = ("cohort", folder, "--out", tmp_path / "out", "--workers=1", *DESIGN), tmp_path / "out"
    status, printed, err = linewise(*command)
    assert (status, "| 1 | =Jane.dcm |" in printed) == (0, True)
    assert err.startswith(f"Skipped clip 2, {folder / 'Jane broken.dcm'}: ")
    rows = table(out / "results.csv")
    assert [(row["clip"], row["policy"], row["transmits"]) for row in rows] == [
        ("1", policy, "40") for policy in ("tbig", "random")
    ]
    assert float(rows[0]["mae"]) == pytest.approx(
        measure(folder / "=Jane.dcm", lines=8, frames=5).trace().mae, abs=1e-4
    )
    assert {path.stem for path in out.glob("*.png")} == {"traces", "paired", "distributions"}

    seeds = []
    monkeypatch.setattr(
        study, "run_trial", lambda clip, arm, run=study.run_trial: seeds.append(arm.seed) or run(clip, arm)
    )
    assert linewise(*command, "--seeds=0,1")[0] == 0
    assert (seeds, len(table(out / "results.csv"))) == ([1, 1], 4)


def test_only_the_key_names_a_clip(linewise, folder, tmp_path):
    frames = fan_clip(count=3)
    write_pictures(folder / "Jane frames", frames)
    (write_pictures(folder / "Jane spoilt", frames) / "Jane3.png").write_text("not a picture")
    write_metaimage(folder / "Jane.mhd", frames).with_suffix(".raw").unlink()
    np.savez(folder / "Jane.npz", Jane_1=frames, Jane_2=frames)
    out, key = tmp_path / "out", tmp_path / "key.csv"
    command = ("cohort", folder, "--out", out, "--workers=1", "--policies=gig", "--budgets=1", "--frames=1")
    assert linewise(*command, "--key", key)[0] == 0
    assert not any(b"Jane" in path.read_bytes() for path in out.rglob("*.*"))
    files = {row["clip"]: row["file"] for row in table(key)}
    assert [files[row["clip"]] for row in table(out / "results.csv")] == ["'=Jane.dcm", "Jane frames"]
    assert {files[row["clip"]]: row["cause"] for row in table(out / "failures.csv")} == {
        "Jane broken.dcm": "the DICOM file is truncated or holds no image",
        "Jane.mhd": "the header's data file is not beside it",
        "Jane.npz": "holds several arrays",
        "Jane spoilt": "the picture file is truncated or damaged",
    }

    assert "keep it outside" in linewise(*command, "--key", out / "key.csv")[2]
    key.write_text("mine")
    assert ("no cohort's key" in linewise(*command, "--key", key)[2], key.read_text()) == (True, "mine")
    next(out.glob("trials/*")).write_text("{")
    assert "is damaged; delete it" in linewise(*command)[2]
    (out / "cohort.json").write_text('{"format_version": 99}')
    assert "newer Linewise" in linewise(*command)[2]


@pytest.mark.usefixtures("no_figures")
def test_a_dask_cluster_and_local_processes_agree(linewise, folder, tmp_path):
    # Over TCP, trials are serialised as for another machine, without two more processes loading torch.
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:
        assert (
            linewise(
                "cohort",
                folder,
                "--out",
                tmp_path / "dask",
                "--scheduler",
                cluster.scheduler_address,
                *DESIGN,
            )[0]
            == 0
        )
        assert cluster.scheduler.n_tasks == 2
    assert linewise("cohort", folder, "--out", tmp_path / "local", "--workers=2", *DESIGN)[0] == 0
    remote, local = (
        [float(row["mae"]) for row in table(tmp_path / name / "results.csv")] for name in ("dask", "local")
    )
    assert len(remote) == 2
    assert remote == pytest.approx(local, abs=2e-3)


def test_paired_intervals_are_students_and_leave_out_clips_that_nothing_measures():
    errors = np.random.default_rng(0).uniform(1, 9, (2, 7, 2))
    rows = [
        {
            "policy": ("tbig", "gig")[policy],
            "lines": 5,
            "clip": clip,
            "reliable": clip < 6,
            "error_percent": error,
            "constant_percent": 20,
        }
        for (policy, clip, _), error in np.ndenumerate(errors)
    ]
    against_gig, against_constant = paired_rows(rows)
    expected = ttest_rel(*errors[:, :6].mean(axis=2)).confidence_interval()
    assert (against_gig["difference_low"], against_gig["difference_high"]) == pytest.approx(tuple(expected))
    assert (against_constant["against"], against_constant["wins"]) == ("best constant", 6)
