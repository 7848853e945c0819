from dataclasses import replace

import numpy as np
import pytest

from workbench import measure
from workbench.echo.problems import EchoProblem
from workbench.export.saved_run import load_run, save_run


@pytest.mark.parametrize(
    ("caliper", "measured"),
    [(0, {"lvid", "lvpw"}), (2, set()), (3, {"lvid", "ivs"}), (None, {"lvid", "ivs", "lvpw"})],
)
def test_only_the_lengths_that_end_under_text_are_withheld(clip, tmp_path, caliper, measured):
    depth, line = (240, 30) if caliper is None else clip.landmarks[5, caliper].round().astype(int)
    erased = np.zeros(clip.recording.frames.shape, bool)
    erased[5, depth - 4 : depth + 5, line - 25 : line + 25] = True
    save_run(measure(replace(clip.recording, erased=erased), frames=7), tmp_path / "run")
    run = load_run(tmp_path / "run")
    traces = {name: run.trace(name) for name in ("lvid", "ivs", "lvpw")}
    assert {name for name, trace in traces.items() if trace.reliable[5]} == measured
    assert {name for name, trace in traces.items() if np.isfinite(trace.reference[5])} == measured
    assert all(trace.reliable[6] for trace in traces.values())
    assert run.steps[5].problem is (None if measured else EchoProblem.UNDER_TEXT)
    np.testing.assert_array_equal(run.recording.erased, erased)
