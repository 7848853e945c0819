"""The manual's examples run as they are printed, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

from tests.io.writers import fan_clip, write_gif
from workbench import load_run, measure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL))


@pytest.fixture
def folder(tmp_path, clip_file, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    Path("clip.dcm").write_bytes(clip_file.read_bytes())
    return tmp_path


@pytest.mark.parametrize(
    ("page", "saved", "frames"), [("research.md", "my-run", 12), ("live.md", "live-run", 20)]
)
def test_a_pages_python_runs(folder, page, saved, frames):
    write_gif(folder / "clip.gif", fan_clip(count=3))
    exec(python_in(page), {})
    assert len(load_run(saved).steps) == frames


def test_the_example_code_runs_and_its_policy_beats_a_constant(folder, clip, linewise):
    Path("mine.py").write_text(python_in("extending.md"))
    commands = re.findall(
        r"^linewise (run .*)", (ROOT / "docs" / "extending.md").read_text("utf-8"), re.MULTILINE
    )
    assert [linewise(*command.split(), "--frames=2")[0] for command in commands] == [0, 0]
    trace = measure(clip.recording, policy="mine.py:salient_quantiles", frames=35).trace()
    assert trace.mae_all < trace.constant_mae_all / 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
