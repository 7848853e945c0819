import csv
import shutil

import numpy as np
import pytest
from distributed import LocalCluster

from tests.io.writers import fan_clip, write_metaimage, write_pictures
from workbench import measure
from workbench.cohort import study
from workbench.echo.full_scan import FullScan

DESIGN = ("--policies=tbig,random", "--budgets=8", "--frames=5")


@pytest.fixture
def folder(clip_file, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    shutil.copy(clip_file, folder / "=Jane.dcm")
    (folder / "Jane broken.dcm").write_bytes(clip_file.read_bytes()[:200])
    (folder / "Jane.docx").write_text("a letter")
    return folder


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_cohort_reports_a_bad_clip_and_resumes(linewise, folder, tmp_path, monkeypatch):
    command, out = ("cohort", folder, "--out", tmp_path / "out", "--workers=1", *DESIGN), tmp_path / "out"
    status, printed, err = linewise(*command)
    assert (status, "| 1 | =Jane.dcm |" in printed) == (0, True)
    assert err.startswith(f"Left out {folder / 'Jane.docx'}: ")
    assert f"\nSkipped clip 2, {folder / 'Jane broken.dcm'}: " in err
    rows = table(out / "results.csv")
    assert [(row["clip"], row["policy"], row["transmits"]) for row in rows] == [
        ("1", policy, "40") for policy in ("tbig", "random")
    ]
    trace = measure(folder / "=Jane.dcm", lines=8, frames=5).trace()
    expected = (trace.mae, trace.mae_all, 100 * trace.mae_all / trace.reference[trace.sound].mean())
    found = [float(rows[0][name]) for name in ("mae", "mae_all", "error_all_percent")]
    assert found == pytest.approx(expected, abs=1e-4)
    assert {path.stem for path in out.glob("*.png")} == {"traces", "paired", "distributions"}

    ran = []
    monkeypatch.setattr(
        study, "run_trial", lambda *job, run=study.run_trial: ran.append(job[1].samples) or run(*job)
    )
    assert linewise(*command, "--sweep=samples=4,2")[0] == 0
    assert (ran, [row["samples"] for row in table(out / "results.csv")]) == ([2, 2], ["4", "2", "4", "2"])


def test_trials_share_a_reference_unless_it_would_differ(linewise, folder, tmp_path, monkeypatch):
    reads = []
    monkeypatch.setattr(
        FullScan,
        "__iter__",
        lambda self, read=FullScan.__iter__: (reads.append(1) or each for each in read(self)),
    )
    design = ("--policies=tbig,random", "--budgets=4", "--frames=3", "--sweep=calibration_frames=0,1")
    assert linewise("cohort", folder, "--out", tmp_path / "out", "--workers=1", *design)[0] == 0
    assert len(reads) == 2 * 3
    for row in table(tmp_path / "out" / "results.csv"):
        settings = {"policy": row["policy"], "calibration_frames": int(row["calibration_frames"])}
        alone = measure(folder / "=Jane.dcm", lines=4, frames=3, **settings)
        assert float(row["mae_all"]) == pytest.approx(alone.trace().mae_all, abs=1e-4)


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
        assert cluster.scheduler.n_tasks == 3  # the reference, and two trials
    assert linewise("cohort", folder, "--out", tmp_path / "local", "--workers=2", *DESIGN)[0] == 0
    remote, local = (
        [float(row["mae"]) for row in table(tmp_path / name / "results.csv")] for name in ("dask", "local")
    )
    assert len(remote) == 2
    assert remote == pytest.approx(local, abs=2e-3)
