"""Which lines to acquire next."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.core.errors import InputError
from workbench.core.selection import greedy_covariance, greedy_window
from workbench.core.settings import Settings, parse_lines
from workbench.core.user_code import imported
from workbench.published.selection import GIG_WINDOW, TBIG_WINDOW, k_greedy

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
    """Counted from the end of any title card."""
    saliency: np.ndarray
    variance: np.ndarray
    age: np.ndarray
    """Frames since each line was acquired; infinite if it never was."""
    exact: Callable[[np.ndarray, list[int], int, bool], list[int]] | None = None
    """Where the posterior's covariance is known: (candidates, lines given, count, for the task) to the
    best.
    """

    def among(self, candidates: np.ndarray) -> "Evidence":
        return Evidence(
            self.frame, self.saliency[candidates], self.variance[candidates], self.age[candidates]
        )


class Choice(NamedTuple):
    lines: list[int]
    scores: np.ndarray


Policy = Callable[[Evidence, Settings, np.random.Generator], Choice]


def _shares(scores: np.ndarray) -> np.ndarray:
    scores = np.nan_to_num(scores.astype(float)) + 1e-30
    return scores / scores.sum()


def _spaced(scores: np.ndarray, evidence: Evidence, settings: Settings) -> Choice:
    if settings.selection == "paper":
        points = TBIG_WINDOW if settings.policy == "tbig" else GIG_WINDOW
        return Choice(k_greedy(scores, settings.lines, points), scores)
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
    paper = settings.selection == "paper"
    if evidence.frame == 0:
        return (
            random(evidence, settings, rng)
            if paper
            else _comb(evidence, settings, share=_USUAL_VENTRICLE_SHARE)
        )
    exploration = 0.0 if paper else _EXPLORATION
    scores = (1 - exploration) * _shares(evidence.saliency) + exploration * _shares(evidence.variance)
    return _spaced(scores, evidence, settings)


def gig(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    """General information gain: where the image is least certain."""
    if evidence.frame == 0:
        return random(evidence, settings, rng) if settings.selection == "paper" else _comb(evidence, settings)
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


def _own(evidence: Evidence, settings: Settings, rng: np.random.Generator) -> Choice:
    """A user's policy, which may return its lines alone."""
    result, total = imported(settings.policy)(evidence, settings, rng), len(evidence.age)
    lines, scores = result if isinstance(result, Choice) else (result, np.full(total, 1 / total))
    picked = np.ravel(lines)
    if (
        picked.dtype.kind not in "iu"
        or not len(set(picked) & set(range(total))) == len(picked) == settings.lines
    ):
        raise InputError(
            f"{settings.policy}: must return {settings.lines} distinct lines from 0 to {total - 1}"
        )
    return Choice(picked.tolist(), np.asarray(scores))


def choose(evidence: Evidence, available: np.ndarray, settings: Settings, rng: np.random.Generator) -> Choice:
    """The forced lines, then the policy's among those that are available and not forbidden."""
    total, forced, forbidden = len(available), parse_lines(settings.force), parse_lines(settings.forbid)
    if max([0, *forced, *forbidden]) >= total:
        raise InputError(
            f"line {max(forced + forbidden)} cannot be forced or forbidden: the last is {total - 1}"
        )
    if settings.lines > total:
        raise InputError(f"lines must be from 1 to the {total} of this scan, not {settings.lines}")
    forced = [line for line in forced if available[line]]
    candidates = np.flatnonzero(available & ~np.isin(np.arange(total), forced + forbidden))
    count, scores = min(settings.lines - len(forced), len(candidates)), np.zeros(total)
    if available.any() and not forced and not len(candidates):
        raise InputError("every line is forbidden")
    if count < 1:
        return Choice(forced, scores)
    if evidence.exact and settings.policy in ("tbig", "gig"):
        for_task = settings.policy == "tbig"
        scores[candidates] = _shares((evidence.saliency if for_task else evidence.variance)[candidates])
        return Choice(forced + evidence.exact(candidates, forced, count, for_task), scores)
    policy = POLICY_BY_NAME.get(settings.policy, _own)
    picks, scores[candidates] = policy(evidence.among(candidates), replace(settings, lines=count), rng)
    return Choice(forced + candidates[picks].tolist(), scores)
