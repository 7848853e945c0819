"""End-diastoles and end-systoles as marks that a user can move, add and drop."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

from workbench.core.corrections import PHASES, Phase
from workbench.echo.beats import Beat

Marks = Mapping[int, Phase]


def marks_of(beats: Iterable[Beat]) -> dict[int, Phase]:
    return {int(frame): phase for beat in beats for frame, phase in zip(beat, PHASES, strict=True)}


def beats_of(marks: Marks) -> list[Beat]:
    """Each end-diastole that an end-systole follows. Other marks wait for their partner."""
    return [Beat(*ends) for ends in pairwise(sorted(marks)) if tuple(map(marks.get, ends)) == PHASES]


def with_mark(marks: Marks, frame: int, phase: Phase, reach: int) -> dict[int, Phase]:
    """A mark of the same phase within `reach` frames moves here, unless the other phase lies between."""
    before, after = [at for at in marks if at < frame], [at for at in marks if at > frame]
    beside = [*sorted(before)[-1:], *sorted(after)[:1]]
    same = [at for at in beside if marks[at] == phase and abs(at - frame) <= reach]
    moved = None if marks.get(frame) == phase else min(same, key=lambda at: abs(at - frame), default=None)
    return dict(sorted([*((at, marks[at]) for at in marks if at not in (moved, frame)), (frame, phase)]))
