import os
import sys
from pathlib import Path

import pytest

from workbench import InputError
from workbench.core.user_code import dependencies, imported


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Every file keeps one date, as after an edit within the second or a restored backup."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def call(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        os.utime(name, (1, 1))

    yield call
    for module in [module for module in sys.modules if module.startswith("lab_")]:
        del sys.modules[module]


@pytest.mark.parametrize("name", ["code/lab_mine.py:value", "lab_mine:value"])
def test_an_edit_to_a_helper_or_its_data_is_seen(write, tmp_path, name):
    if ".py" not in name:
        sys.path.append(str(tmp_path / "code"))
    write("code/lab_mine.py", "from lab_tools import inner\ndef value(): return inner.A + inner.B")
    write(
        "code/lab_tools/inner.py",
        "from pathlib import Path\nfrom .deep import A\nB = int(Path('b').read_text())",
    )
    write("code/lab_tools/deep.py", "A = 1")
    write("b", "10")
    assert (imported(name)(), imported(name) is imported(name)) == (11, True)
    write("code/lab_tools/deep.py", "A = 2")
    assert imported(name)() == 12
    write("b", "20")
    assert imported(name)() == 22


def test_two_folders_keep_their_own_helpers(write):
    for version in "12":
        write(f"{version}/mine.py", "from lab_helper import value")
        write(f"{version}/lab_helper.py", f"def value(): return {version}")
    assert [imported(f"{version}/mine.py:value")() for version in "121"] == [1, 2, 1]


def test_dependencies_are_what_is_read_and_not_what_is_written(write):
    write(
        "code/mine.py",
        """
import json, numpy as np, torch, workbench
from pathlib import Path
LOG = Path("log.txt")
def pick():
    import lab_late
    weights = torch.load(Path(__file__).parent / "weights" / "w.pt")
    torch.save(weights, "copy.pt")
    with LOG.open("a") as log, open("calls.txt", mode="w") as calls:
        log.write(weights)
""",
    )
    for name in (
        "code/lab_late.py",
        "code/unused.py",
        "code/weights/w.pt",
        "copy.pt",
        "log.txt",
        "calls.txt",
    ):
        write(name, "")
    found = dependencies("code/mine.py:pick")
    assert [path.name for path in (*found.sources.values(), *found.data)] == [
        "mine.py",
        "lab_late.py",
        "w.pt",
    ]
    assert found.libraries == {"numpy", "torch"}


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "FileNotFound"), ("def f(:", "Syntax"), ("g = 1", "KeyError")]
)
def test_code_that_cannot_be_used_is_refused_with_the_cause(write, text, cause):
    if text:
        write("mine.py", text)
    with pytest.raises(InputError, match=cause):
        imported("mine.py:f")
