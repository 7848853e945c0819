"""What answers the loop's requests: a replayed recording, or a scanner."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice
from time import perf_counter
from typing import NamedTuple, Protocol

import numpy as np

from workbench.core.errors import InputError
from workbench.core.loop import Loop
from workbench.core.modality import Scan
from workbench.core.settings import LoopSettings
from workbench.core.step import LateBelief, Step

Steering = Callable[[], LoopSettings | None]
"""Asked before each frame. If it gives settings, their live values replace the planned ones."""


class Answer(NamedTuple):
    values: np.ndarray
    """The lines asked for, laid out as the modality's `check_values` describes."""
    time_s: float


class Source(Protocol):
    def available(self, frame: int) -> np.ndarray | None:
        """bool (lines,): what the frame can acquire; None for all."""

    def acquire(self, frame: int, lines: np.ndarray) -> Answer | None:
        """None once the scan has ended."""

    def join(self, frame: int, step: Step) -> Step:
        """Add what only the source knows, such as the reference. None of it goes back into the loop."""


def with_values(belief: LateBelief, answer: Answer) -> LateBelief:
    """For a live scan, whose lines no recording holds."""
    return lambda: replace(belief(), acquired=answer.values)


def scan(
    recording: Scan, settings: LoopSettings, steering: Steering | None = None, source: Source | None = None
) -> Iterator[tuple[Step, LateBelief]]:
    """Drive the loop from `source`, or else replay the recording."""
    modality, limit = recording.modality, settings.frames
    settings = modality.accept(settings)
    if source is None and not recording.frame_count:
        raise InputError("a live run holds no full frames, so it cannot be scanned again")
    perception = modality.perception(recording, settings)
    loop = Loop(perception, settings, recording.line_count, modality.is_still(recording, settings))
    live = settings.live_values()
    if source is None:
        source = modality.replay(recording, settings, perception)
        limit = len(range(recording.frame_count)[:limit])
    for frame in islice(count(), limit):
        if wanted := steering and steering():
            loop.plan.change(**{name: getattr(wanted, name) for name in live})
        if (answer := source.acquire(frame, loop.ask(source.available(frame)))) is None:
            return
        step, belief = loop.tell(*answer)
        started = perf_counter()
        step = source.join(frame, step)
        step = replace(step, seconds=step.seconds + perf_counter() - started)
        yield step, belief if recording.frame_count else with_values(belief, answer)
