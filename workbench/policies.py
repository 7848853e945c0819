"""Which lines to acquire next."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.selection import greedy_covariance, greedy_window
from workbench.settings import Settings

_BEST_SPREAD = {
    ("tbig", "covariance"): 50.0,
    ("tbig", "window"): 10.0,
    ("gig", "covariance"): 50.0,
    ("gig", "window"): 10.0,
}
_EXPLORATION = 0.1
_USUAL_VENTRICLE_SHARE = 5 / 8
_GOLDEN = (5**0.5 - 1) / 2


class Evidence(NamedTuple):
    """What is known before a frame is acquired. Arrays are (lines,)."""

    frame: int
    saliency: np.ndarray
    variance: np.ndarray
    age: np.ndarray
    """Frames since each line was acquired; infinite if it never was."""


class Choice(NamedTuple):
    lines: list[int]
    scores: np.ndarray


Policy = Callable[[Evidence, Settings, np.random.Generator], Choice]


def _shares(scores: np.ndarray) -> np.ndarray:
    scores = np.nan_to_num(scores.astype(float)) + 1e-30
    return scores / scores.sum()


def _spaced(scores: np.ndarray, evidence: Evidence, settings: Settings) -> Choice:
    spread = settings.spread or _BEST_SPREAD[settings.policy, settings.selection]
    if settings.selection == "window":
        return Choice(greedy_window(scores, settings.lines, spread), scores)
    return Choice(greedy_covariance(scores, settings.lines, spread, evidence.age), scores)


def _comb(evidence: Evidence, settings: Settings, offset: float = 0.5, share: float = 1.0) -> Choice:
    """Even teeth over the middle `share` of the sector, shifted by `offset` of their pitch."""
    total = len(evidence.age)
    span = max(int(share * total), settings.lines)
    lines = (total - span) // 2 + (np.arange(settings.lines) * span + int(offset * span)) // settings.lines
    return Choice(lines.tolist(), np.full(total, 1 / total))


def tbig(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    """Task-based information gain. A little image variance is mixed in, to notice a misplaced caliper."""
    if evidence.frame == 0:
        return _comb(evidence, settings, share=_USUAL_VENTRICLE_SHARE)
    scores = (1 - _EXPLORATION) * _shares(evidence.saliency) + _EXPLORATION * _shares(evidence.variance)
    return _spaced(scores, evidence, settings)


def gig(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    """General information gain: where the image is least certain."""
    if evidence.frame == 0:
        return _comb(evidence, settings)
    return _spaced(_shares(evidence.variance), evidence, settings)


def random(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    total = len(evidence.age)
    return Choice(rng.choice(total, settings.lines, replace=False).tolist(), np.full(total, 1 / total))


def equispaced(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    """A comb that moves by the golden ratio of its pitch, so each frame fills the widest gaps."""
    return _comb(evidence, settings, (0.5 + evidence.frame * _GOLDEN) % 1)


def fixed(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    return _comb(evidence, settings)


POLICY_BY_NAME: dict[str, Policy] = {
    policy.__name__: policy for policy in (tbig, gig, random, equispaced, fixed)
}
