"""Which lines to acquire next. A policy maps (evidence, settings, random generator) to lines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.core.errors import InputError
from workbench.core.instances import instance
from workbench.core.text_forms import code_name

if TYPE_CHECKING:
    from workbench.core.settings import LoopSettings

CENTRAL_SHARE = 5 / 8
"""The middle of a sector, where a sonographer keeps the ventricle."""
_DENSITY_POWER, _DENSITY_WIDTH = 0.6, 0.5
"""The density falls as (width + distance in lines) ^ -power. The best of four on training cines."""
GOLDEN = (5**0.5 - 1) / 2


class Choice(NamedTuple):
    lines: list[int]
    """Indices into the evidence."""
    scores: np.ndarray
    """What the policy thought of each of the evidence's lines."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known before a frame is acquired. Arrays hold a value for each line that may be chosen."""

    frame: int
    """Counted from the end of any title card."""
    saliency: np.ndarray
    """How much each line would tell about the task."""
    variance: np.ndarray
    """How much each line would tell about the image."""
    age: np.ndarray
    """Frames since each line was acquired; infinite if it never was."""
    numbers: np.ndarray
    """Each line's number in the scan, since forced, forbidden and missing lines are left out."""
    most_informative: Callable[["Evidence", Any, np.random.Generator, bool], Choice]
    """The modality's search for the lines that together tell most, about the task if the flag is true."""
    middle: int | None = None
    """The number of the scan's middle line, which is the centre of k-space."""

    def among(self, candidates: np.ndarray) -> "Evidence":
        arrays = ("saliency", "variance", "age", "numbers")
        return replace(self, **{name: getattr(self, name)[candidates] for name in arrays})


Policy = Callable[[Evidence, "LoopSettings", np.random.Generator], Choice]


def shares(scores: np.ndarray) -> np.ndarray:
    """Scores that sum to one; they are even where there are none."""
    scores = np.nan_to_num(scores.astype(float)) + np.finfo(np.float32).tiny
    return scores / scores.sum()


def _blind(lines: np.ndarray, evidence: Evidence) -> Choice:
    return Choice(lines.tolist(), shares(np.ones(len(evidence.age))))


def comb(evidence: Evidence, count: int, offset: float = 0.5, share: float = 1.0) -> Choice:
    """Even teeth over the middle `share` of the lines, shifted by `offset` of their pitch."""
    total = len(evidence.age)
    span = max(int(share * total), count)
    return _blind((total - span) // 2 + (np.arange(count) * span + int(offset * span)) // count, evidence)


def _golden_offset(frame: int, seed: int) -> float:
    """Moving by the golden ratio of the pitch, each frame's teeth fall in the widest gaps so far."""
    return (0.5 + (frame + seed * GOLDEN) * GOLDEN) % 1


def tbig(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    """Task-based information gain: the lines that tell most about the measurement (the paper's Eq. 2)."""
    return evidence.most_informative(evidence, settings, rng, True)


def gig(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    """General information gain: the lines that tell most about the image."""
    return evidence.most_informative(evidence, settings, rng, False)


def central(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    """A moving comb over the middle lines: the strongest blind policy on real clips."""
    return comb(evidence, settings.lines, _golden_offset(evidence.frame, settings.seed), CENTRAL_SHARE)


def equispaced(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    """A moving comb over all the lines."""
    return comb(evidence, settings.lines, _golden_offset(evidence.frame, settings.seed))


def variable_density(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    """A moving comb that is dense at the middle line: the usual blind choice in k-space."""
    middle = evidence.numbers[len(evidence.numbers) // 2] if evidence.middle is None else evidence.middle
    density = (np.abs(evidence.numbers - middle) + _DENSITY_WIDTH) ** -_DENSITY_POWER
    # A line takes at most one tooth. With the n densest sure, the rest share what is left of the budget.
    rests = np.cumsum(np.sort(density))[::-1][: settings.lines]
    chances = np.minimum(density * ((settings.lines - np.arange(settings.lines)) / rests).max(), 1)
    teeth = np.floor(np.cumsum(chances) + _golden_offset(evidence.frame, settings.seed))
    hits = np.diff(teeth, prepend=0)
    return Choice(np.sort(np.lexsort((chances, hits))[-settings.lines :]).tolist(), shares(chances))


def random(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    return _blind(rng.choice(len(evidence.age), settings.lines, replace=False), evidence)


def fixed(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
    return comb(evidence, settings.lines)


POLICIES: dict[str, Policy] = {
    each.__name__: each for each in (tbig, gig, central, equispaced, variable_density, random, fixed)
}


def make_policy(given: Any) -> Policy:
    """From a name, or from a user's function, object, class or import path, whose answers are checked."""
    if isinstance(given, str) and given in POLICIES:
        return POLICIES[given]
    function = instance(given)

    def checked(evidence: Evidence, settings: "LoopSettings", rng: np.random.Generator) -> Choice:
        result, total = function(evidence, settings, rng), len(evidence.age)
        lines, scores = result if isinstance(result, Choice) else (result, shares(np.ones(total)))
        picked = np.ravel(sorted(lines) if isinstance(lines, set) else lines)
        distinct = picked.dtype.kind in "iu" and len(set(picked.tolist()) & set(range(total)))
        if not distinct == len(picked) == settings.lines:
            raise InputError(
                f"{code_name(given)}: must return {settings.lines} distinct lines from 0 to {total - 1}"
            )
        if np.shape(scores) != (total,):
            raise InputError(f"{code_name(given)}: must give a score for each of the {total} lines")
        return Choice(picked.tolist(), np.asarray(scores))

    return checked


def check_lines(settings: "LoopSettings", total: int) -> None:
    """Raise unless a scan of `total` lines can follow the settings."""
    if (last := max((0, *settings.force, *settings.forbid))) >= total:
        raise InputError(f"line {last} cannot be forced or forbidden: the last is {total - 1}")
    if settings.lines > total:
        raise InputError(f"lines must be from 1 to the {total} of this scan, not {settings.lines}")


def choose(
    policy: Policy,
    evidence: Evidence,
    available: np.ndarray,
    settings: "LoopSettings",
    rng: np.random.Generator,
) -> Choice:
    """The forced lines, then the policy's among those that are `available` (lines,) and not forbidden."""
    check_lines(settings, len(available))
    forced = [line for line in settings.force if available[line]]
    candidates = np.flatnonzero(available & ~np.isin(evidence.numbers, [*forced, *settings.forbid]))
    count, scores = min(settings.lines - len(forced), len(candidates)), np.zeros(len(available))
    if available.any() and not forced and not len(candidates):
        raise InputError("every line is forbidden")
    if count < 1:
        return Choice(forced, scores)
    left = replace(settings, lines=count, force=tuple(forced))
    picks, scores[candidates] = policy(
        replace(evidence.among(candidates), middle=len(available) // 2), left, rng
    )
    return Choice(forced + candidates[picks].tolist(), scores)
