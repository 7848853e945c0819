"""What a second command reuses, replaces and refuses."""

import csv
import os
import shutil
import signal
import sys
from pathlib import Path
from threading import main_thread

import pytest

from workbench.cohort import origins, study
from workbench.core.model_store import model_path
from workbench.core.stopping import stop_if_wanted

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def cohort(linewise, clip_file, tmp_path, monkeypatch):
    """Gives the status, the number of trials that were run, and what went to stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    Path("clips").mkdir()
    shutil.copy(clip_file, "clips/m.dcm")
    ran = []
    monkeypatch.setattr(study, "run_trial", lambda *job, run=study.run_trial: ran.append(1) or run(*job))

    def call(*options, clips="clips", out="out"):
        ran.clear()
        design = ("--policies=fixed", "--budgets=4", "--frames=1", "--workers=1", "--key=key.csv")
        status, _, err = linewise("cohort", clips, "--out", out, *design, *options)
        return status, len(ran), err

    return call


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def saved():
    return {path: path.read_bytes() for path in (Path("key.csv"), *Path("out").glob("*.*"))}


def edit_last_byte(path):
    """As a restored backup might, it keeps the size and the date."""
    stat, content = Path(path).stat(), Path(path).read_bytes()
    Path(path).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_a_wider_study_runs_only_what_is_new_and_keeps_its_numbers(cohort):
    assert cohort()[:2] == (0, 1)
    shutil.move("clips", "moved")
    shutil.copy("moved/m.dcm", "moved/a copy.dcm")
    edit_last_byte(shutil.copyfile("moved/m.dcm", "moved/b.dcm"))
    assert cohort(clips="moved")[:2] == (0, 1)
    assert column("key.csv", "file") == ["m.dcm", "a copy.dcm", "b.dcm"]
    assert column("out/results.csv", "clip") == column("key.csv", "clip") == ["1", "2", "3"]
    assert not Path("out/earlier").exists()


@pytest.mark.parametrize("edited", ["mine.py", "cohort_helper.py", "shift.txt", "model", "Linewise"])
def test_changed_code_is_run_again_and_the_earlier_tables_are_kept(cohort, monkeypatch, edited):
    Path("mine.py").write_text(
        "from pathlib import Path\n"
        "def pick(evidence, settings, rng):\n"
        "    from cohort_helper import FIRST\n"
        "    with open('log.txt', 'a') as log: log.write('called')\n"
        "    return [FIRST + int(Path('shift.txt').read_text()) + STEP * n for n in range(4)]\n"
        "STEP = 20"
    )
    Path("cohort_helper.py").write_text("FIRST = 90")
    Path("shift.txt").write_text("0")
    shutil.copyfile(model_path("plax-prior"), "model")
    options = ("--policies=mine.py:pick", "--prior=model")
    assert (cohort(*options)[:2], cohort(*options)[:2]) == ((0, 1), (0, 0))
    before = Path("out/results.csv").read_bytes()
    if edited == "Linewise":
        monkeypatch.setattr(origins, "own_code", lambda: "edited")
    else:
        edit_last_byte(edited)
    assert cohort(*options)[:2] == (0, 1)
    assert Path("out/earlier/1/results.csv").read_bytes() == before
    if "." in edited:
        assert column("out/results.csv", "mae_all") != column("out/earlier/1/results.csv", "mae_all")


def test_code_that_is_edited_during_a_trial_leaves_no_result(cohort):
    Path("mine.py").write_text(
        "def pick(*_):\n    with open(__file__, 'a') as file: file.write('#')\n    return range(4)\n"
    )
    status, _, err = cohort("--policies=mine.py:pick")
    assert (status, "changed while the cohort ran" in err, list(Path("out").rglob("*.json"))) == (2, True, [])


@pytest.mark.parametrize(
    ("change", "cause"), [("--samples=2", "samples 4"), ("--budgets=5", "lines 4"), (None, "other clips")]
)
def test_another_study_replaces_nothing_unasked(cohort, change, cause):
    cohort()
    before, options = saved(), [change] if change else []
    if not change:
        edit_last_byte("clips/m.dcm")
    status, ran, err = cohort(*options)
    assert (status, ran, saved()) == (2, 0, before)
    assert err == f"linewise: out: holds a cohort with {cause}; choose another name, or use --overwrite\n"
    assert cohort(*options, "--overwrite")[:2] == (0, 1)
    assert saved() != before


def test_the_key_of_other_clips_and_an_edited_table_are_kept(cohort):
    cohort()
    with Path("out/results.csv").open("a") as table:
        table.write("my remark")
    assert cohort()[:2] == (0, 0)
    assert Path("out/earlier/1/results.csv").read_text().endswith("my remark")

    Path("clips/m.dcm").rename("clips/other.dcm")
    status, ran, err = cohort(out="second")
    assert (status, ran, "key of other clips" in err, column("key.csv", "file")) == (2, 0, True, ["m.dcm"])
    assert (cohort("--overwrite", out="second")[0], column("key.csv", "file")) == (0, ["other.dcm"])


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_a_cohort_whose_clips_all_fail_deletes_nothing(cohort, options):
    cohort()
    before = saved()
    Path("junk").mkdir()
    Path("junk/x.mp4").write_text("junk")
    assert (cohort(*options, clips="junk")[0], saved()) == (2, before)


def test_sigterm_ends_the_trial_in_hand_and_keeps_those_before(cohort, monkeypatch):
    def trial(recording, settings, *rest, run=study.run_trial):
        if settings.seed:
            while not list(Path("out/trials").glob("*.json")):
                pass
            signal.pthread_kill(main_thread().ident, signal.SIGTERM)
            while True:
                stop_if_wanted()
        return run(recording, settings, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(study, "run_trial", trial)
        assert cohort("--seeds=0,1")[0] == 128 + signal.SIGTERM
    assert cohort("--seeds=0,1")[:2] == (0, 1)
