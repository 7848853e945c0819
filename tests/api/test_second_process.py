"""Work in the second process gives what it would give here, and its failures are told."""

import os
import subprocess
import sys
import time
from itertools import count

import numpy as np
import pytest

from workbench import InputError, Run, Settings, load_run, measure
from workbench.api.remote_scan import can_scan_remotely, scan_remotely
from workbench.api.second_process import SecondProcess, bytes_sent, second_process
from workbench.core.stopping import Stopped, stop_wanted
from workbench.io import read


@pytest.fixture
def process():
    yield (process := SecondProcess())
    process.end()


def test_a_call_runs_in_the_callers_folder_and_may_print(process, tmp_path, monkeypatch):
    assert process.submit(print, "noise").result() is None
    monkeypatch.chdir(tmp_path)
    assert process.submit(os.getcwd).result() == str(tmp_path)
    with pytest.raises(InputError, match=r"^missing"):
        process.submit(read, "missing.dcm").result()


def test_the_size_of_a_recording_is_that_of_its_frames(clip):
    assert bytes_sent(clip.recording) == pytest.approx(clip.recording.frames.nbytes, rel=0.01)


def test_a_death_is_told_and_the_next_call_starts_afresh(process):
    first = process.submit(os.getpid).result()
    with pytest.raises(InputError, match="ran out of memory"):
        process.submit(os._exit, 9).result()
    assert process.submit(os.getpid).result() not in (first, os.getpid())


def test_ending_it_does_not_wait_for_the_call_in_hand(process):
    sleeping = process.submit(time.sleep, 1000)
    process.end()
    assert isinstance(sleeping.exception(), InputError)


def test_a_steered_scan_is_the_same_there_as_here(clip):
    def scanned(scan):
        run = Run(clip.recording, Settings(frames=4))
        budgets = count(3)
        list(scan(run, lambda: Settings(lines=next(budgets))))
        return run

    here, there = scanned(Run.scan), scanned(scan_remotely)
    assert (there.lines.sum(axis=1).tolist(), there.models) == ([3, 4, 5, 6], here.models)
    np.testing.assert_array_equal(there.lines, here.lines)
    np.testing.assert_array_equal(there.trace().estimate, here.trace().estimate)
    np.testing.assert_array_equal(there.beliefs[3].samples, here.beliefs[3].samples)


def test_a_stop_gives_up_a_long_frame(clip):
    list(scan_remotely(Run(clip.recording, Settings(frames=1))))
    before = second_process().submit(os.getpid).result()
    run, token = Run(clip.recording, Settings(sampler="dps", samples=64)), stop_wanted.set(lambda: True)
    try:
        with pytest.raises(Stopped):
            next(scan_remotely(run))
    finally:
        stop_wanted.reset(token)
    assert (run.steps, second_process().submit(os.getpid).result() == before) == ([], False)


@pytest.mark.parametrize(
    "own", [{"policy": print}, {"task": "a.py:b"}, {"changes": {2: {"policy": "a.py:b"}}}]
)
def test_the_users_code_stays_in_their_process(own):
    assert (can_scan_remotely(Settings()), can_scan_remotely(Settings(**own))) == (True, False)


def test_the_command_scans_without_loading_torch_itself(clip_file, tmp_path):
    script = """
import atexit, sys
atexit.register(lambda: print("torch" in sys.modules))
import workbench.__main__"""
    command = [sys.executable, "-c", script, "run", clip_file, "--out", tmp_path, "--frames=3"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout.split()[-1], result.stderr, (tmp_path / "figure.png").exists()) == (
        "False",
        "",
        True,
    )
    np.testing.assert_array_equal(
        load_run(tmp_path).trace().estimate, measure(clip_file, frames=3).trace().estimate
    )
