"""The perception-action loop, for echo and for k-space."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from workbench.core.budget import AdaptiveBudget
from workbench.core.policies import Evidence, choose
from workbench.core.settings import LIVE_FIELDS, Settings
from workbench.core.step import Belief, Step
from workbench.echo.perception import EchoPerception
from workbench.echo.recording import Recording
from workbench.mri.kspace import KSpace
from workbench.mri.perception import KSpacePerception


class Perception(Protocol):
    """One scan's acquisition, sampler and task. Frames come in order."""

    def available(self, frame: int) -> np.ndarray:
        """bool (lines,): what the frame can acquire."""

    def is_full(self, frame: int) -> bool:
        """Whether the frame is acquired whole, whatever the policy says."""

    def evidence(self, frame: int, age: np.ndarray) -> Evidence: ...

    def perceive(
        self, frame: int, lines: np.ndarray, scores: np.ndarray, settings: Settings
    ) -> tuple[Step, Belief]: ...


def scan(
    recording: Recording | KSpace, settings: Settings, live: Callable[[], Settings | None] | None = None
) -> Iterator[tuple[Step, Belief]]:
    """Scan the recording a frame at a time: choose lines, acquire them, sample, measure.

    `live` is asked before each frame; if it gives settings, their LIVE_FIELDS replace the planned ones.
    """
    perception: Perception = (
        KSpacePerception(recording, settings)
        if isinstance(recording, KSpace)
        else EchoPerception(recording, settings)
    )
    rng, budget = np.random.default_rng(settings.seed), AdaptiveBudget()
    current, age = settings.changed_at(0), np.full(recording.line_count, np.inf)

    for frame in range(recording.frame_count)[: settings.frames]:
        started = time.perf_counter()
        if frame in settings.schedule:
            current = settings.changed_at(frame)
        if wanted := live and live():
            current = replace(current, **{name: getattr(wanted, name) for name in LIVE_FIELDS})
        available = perception.available(frame)
        choice = choose(perception.evidence(frame, age), available, budget.limit(current), rng)
        lines = available if perception.is_full(frame) else np.isin(np.arange(len(age)), choice.lines)
        step, belief = perception.perceive(frame, lines, choice.scores, current)
        age = np.where(lines, 0, age) + 1
        if not perception.is_full(frame):
            budget.update(step)
        yield replace(step, seconds=time.perf_counter() - started), belief
