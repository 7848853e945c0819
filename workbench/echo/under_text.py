"""Withhold the lengths that end where the reader filled in text: the border there is invented."""

from dataclasses import replace

import numpy as np

from workbench.echo.problems import EchoProblem
from workbench.echo.step import EchoStep

REACH = 2
"""Cells. A caliper whose border is hidden often settles on the rim of the filled patch."""
ENDS = np.array([(1, 2), (0, 1), (2, 3)])
"""The two calipers of each length, in the order of MEASURES."""


def withhold_under_text(step: EchoStep, erased: np.ndarray) -> EchoStep:
    """`erased`: bool (depths, lines). A hidden wall costs only its thickness, and the cavity the frame."""
    gaps = np.abs(np.argwhere(erased)[:, None] - step.reference_points)
    is_hidden = (gaps <= REACH).all(axis=2).any(axis=0)[ENDS].any(axis=1)
    if is_hidden[0]:
        problem = step.reference_problem or EchoProblem.UNDER_TEXT
        return replace(step, reference_problem=problem, problem=problem)
    if not is_hidden.any():
        return step
    estimate, reference = np.where(is_hidden, np.nan, [step.estimate, step.reference])
    return replace(step, estimate=estimate, reference=reference)
