import errno
import os
import shutil
import signal
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from workbench import InputError
from workbench.core.scratch import working_folder
from workbench.export import files
from workbench.export.files import check_destination, finish_killed_saves, new_file, staged

ENTRIES = ("images", "only-old.csv", "only-new.csv", "index.json")
OLD = {"images/0": "old", "only-old.csv": "old", "index.json": "old"}
NEW = {"images/1": "new", "only-new.csv": "new", "index.json": "new"}
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="kills a forked process")


def save(folder, contents):
    with staged(folder, ENTRIES, "it") as staging:
        (staging / "images").mkdir()
        for name, text in contents.items():
            (staging / name).write_text(text)


def held(folder):
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def is_killed(work):
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def failing_at(move, failure):
    moves = count()
    return lambda *paths, replace=Path.replace: failure() if next(moves) == move else replace(*paths)


@needs_fork
@pytest.mark.parametrize("move", range(7))
def test_a_save_killed_at_any_move_leaves_one_whole_save_and_no_litter(tmp_path, move):
    save(tmp_path, OLD)

    def killed_save():
        Path.replace = failing_at(move, die)
        save(tmp_path, NEW)

    assert is_killed(killed_save)
    check_destination(tmp_path, ENTRIES, "it", overwrite=True, markers=["index.json"])
    # The first move is that of the plan, before which nothing has changed.
    assert held(tmp_path) == (NEW if move else OLD)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("move", range(7))
def test_ctrl_c_at_any_move_leaves_the_earlier_save(tmp_path, monkeypatch, move):
    save(tmp_path, OLD)
    monkeypatch.setattr(Path, "replace", failing_at(move, lambda: signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, NEW)
    assert held(tmp_path) == OLD


def test_a_disk_that_fails_for_good_among_the_moves_loses_nothing(tmp_path, monkeypatch):
    save(tmp_path, OLD)
    moves = count()

    def failing(*paths, replace=Path.replace):
        if next(moves) > 2:
            raise OSError(errno.EIO, "Input/output error")
        replace(*paths)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Input/output error"):
        patch.setattr(Path, "replace", failing)
        save(tmp_path, NEW)
    finish_killed_saves(tmp_path)
    assert held(tmp_path) == NEW


def test_a_file_that_cannot_be_examined_is_not_taken_for_missing(tmp_path, monkeypatch):
    (mine := tmp_path / "mine.txt").write_text("mine")

    def failing(path, *arguments, stat=os.stat, **keywords):
        if Path(path) == mine:
            raise OSError(errno.EIO, "Input/output error")
        return stat(path, *arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Input/output error"):
        patch.setattr(os, "stat", failing)
        patch.setattr(os, "lstat", partial(failing, stat=os.lstat))
        with new_file(mine) as draft:
            draft.write_text("new")
    assert mine.read_text() == "mine"


def test_a_save_in_progress_is_left_alone(tmp_path):
    with new_file(tmp_path / "slow.txt") as slow:
        slow.write_text("slow")
        with new_file(tmp_path / "quick.txt") as other:
            other.write_text("quick")
    assert held(tmp_path) == {"slow.txt": "slow", "quick.txt": "quick"}


@needs_fork
def test_only_a_dead_processs_images_are_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "linewise-notes").mkdir()
    (tmp_path / "linewise-notes/mine").write_text("mine")
    (working_folder() / "image").write_text("live")

    def another_process(then):
        from workbench.core import scratch

        scratch._working.clear()
        then(working_folder())

    assert is_killed(lambda: another_process(lambda folder: (folder / "image").write_text("dead") and die()))
    assert set(held(tmp_path).values()) == {"", "mine", "live", "dead"}
    assert not is_killed(lambda: another_process(shutil.rmtree))
    assert set(held(tmp_path).values()) == {"", "mine", "live"}


def test_a_destination_is_tried_by_writing_and_is_not_made(tmp_path, monkeypatch):
    check_destination(tmp_path / "a/b", ENTRIES, "it")
    assert not list(tmp_path.iterdir())
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    for folder, cause in ((tmp_path / "link/a", "No such file"), (tmp_path / ("a" * 300), "too long")):
        with pytest.raises(InputError, match=cause):
            check_destination(folder, ENTRIES, "it")

    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(files, "TemporaryFile", read_only)
    with pytest.raises(InputError, match="cannot save it: Read-only"):
        check_destination(tmp_path / "a/b", ENTRIES, "it")
