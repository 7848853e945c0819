import csv
import shutil

import numpy as np
import pytest
from distributed import LocalCluster
from scipy.stats import ttest_rel

from workbench import measure
from workbench.cohort import study
from workbench.cohort.statistics import paired_rows

DESIGN = ("--policies=tbig,random", "--budgets=8", "--frames=5")


@pytest.fixture
def folder(clip_file, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    shutil.copy(clip_file, folder / "=a.dcm")
    (folder / "broken.dcm").write_bytes(clip_file.read_bytes()[:200])
    return folder


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_cohort_reports_a_bad_clip_and_resumes(linewise, folder, tmp_path, monkeypatch):
    command, out = ("cohort", folder, "--out", tmp_path / "out", "--workers=1", *DESIGN), tmp_path / "out"
    status, _, err = linewise(*command)
    assert (status, "Skipped broken.dcm" in err) == (0, True)
    rows = table(out / "results.csv")
    assert [(row["clip"], row["policy"], row["transmits"]) for row in rows] == [
        ("'=a.dcm", policy, "40") for policy in ("tbig", "random")
    ]
    assert float(rows[0]["mae"]) == pytest.approx(
        measure(folder / "=a.dcm", lines=8, frames=5).trace().mae, abs=1e-4
    )
    assert {path.stem for path in out.glob("*.png")} == {"traces", "paired", "distributions"}

    seeds = []
    monkeypatch.setattr(
        study, "run_trial", lambda clip, arm, run=study.run_trial: seeds.append(arm.seed) or run(clip, arm)
    )
    assert linewise(*command, "--seeds=0,1")[0] == 0
    assert (seeds, len(table(out / "results.csv"))) == ([1, 1], 4)


def test_a_dask_cluster_and_local_processes_agree(linewise, folder, tmp_path):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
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
