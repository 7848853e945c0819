"""Choosing among masks by what one network makes of them on the training scans."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from operator import sub
from statistics import fmean, stdev
from typing import Any

import torch

from workbench.mri.masks.patterns import Budget, Pattern, densities, strides

type Search[Found] = Generator[None, None, Found]
"""Yields after each trial, so that a caller can stop it."""
Score = Callable[[torch.Tensor], float]
Changes = list[dict[str, Any]]

_LEEWAY = 0.25
"""A mask is given up when it is behind by this share over the number of examples so far."""
_STANDARD_ERRORS, _FEWEST_PAIRS = 2.0, 4
"""It is also given up when it is behind by this many standard errors, over at least this many examples."""
_SPANS: Changes = [{"low": 0.5}, {"low": 0.25}, {"low": 0.75, "high": 0.75}]
"""Partial Fourier of 6/8 and of 5/8, and a lower resolution."""
_SKEWS: Changes = [{"skew": 0.5}, {"skew": 0.15}]
_CENTRES: Changes = [{"centre": share} for share in (0.05, 0.2, 0.35, 0.5)]
_DRAWS: Changes = [{"offset": share} for share in (0.2, 0.8)]
"""A random pattern has no use for an offset, so these simply draw it again."""


def is_clearly_positive(differences: Sequence[float]) -> bool:
    """Whether the mean of paired differences is above zero by more than chance would give."""
    error = stdev(differences) / len(differences) ** 0.5 if len(differences) > 1 else 0.0
    return fmean(differences) > _STANDARD_ERRORS * error


def racing(errors: Callable[[torch.Tensor], Iterable[float]]) -> Score:
    """The mean of a mask's `errors` on fixed examples, or infinity once it is well behind the best so far.

    Only close contests then use all the examples.
    """
    best: list[float] = []

    def score(mask: torch.Tensor) -> float:
        found: list[float] = []
        for error in errors(mask):
            found.append(error)
            if best and (count := len(found)) > 1:
                if sum(found) > (1 + _LEEWAY / count) * sum(best[:count]):
                    return math.inf
                if count >= _FEWEST_PAIRS and is_clearly_positive(list(map(sub, found, best))):
                    return math.inf
        if not best or sum(found) < sum(best):
            best[:] = found
        return fmean(found)

    return score


def lowest[Found](
    score: Score, candidates: Iterable[tuple[Found, torch.Tensor]]
) -> Search[tuple[float, Found, torch.Tensor]]:
    """The score, label and mask of the (label, mask) that scores lowest."""
    scored = []
    for label, mask in candidates:
        scored.append((score(mask), label, mask))
        yield
    return min(scored, key=lambda trial: trial[0])


def tuned(
    pattern: Pattern, rounds: list[Changes], budget: Budget, score: Score, generator: torch.Generator
) -> Search[tuple[Pattern, torch.Tensor]]:
    """Each round tries its changes on the best pattern so far."""
    best = yield from lowest(score, [(pattern, pattern.draw(budget, generator))])
    tried = {pattern}
    for changes in rounds:
        trials = [best[1]._replace(**change) for change in changes]
        if trials := [each for each in trials if each not in tried]:
            tried.update(trials)
            found = yield from lowest(score, ((each, each.draw(budget, generator)) for each in trials))
            best = min(best, found, key=lambda trial: trial[0])
    return best[1:]


def rearrangements(frames: int) -> Changes:
    """Those that keep a comb's density. A still's comb can only be shifted."""
    if frames == 1:
        return _DRAWS
    return [*({"stride": stride, "jittered": False} for stride in strides(frames)), {"jittered": True}]


def baseline(
    name: str, budget: Budget, score: Score, generator: torch.Generator
) -> Search[tuple[Pattern, torch.Tensor]]:
    """Every baseline may thin or drop one side of k-space, or its edges, as the learned mask may."""
    frames = len(budget.available)
    shapes = [{"power": each.power, "width": each.width} for each in densities(frames == 1)]
    first, moves = Pattern(**shapes[len(shapes) // 3]), rearrangements(frames)  # type: ignore[arg-type]
    comb, spans = Pattern(stride=strides(frames)[0]), _SPANS + _SKEWS
    pattern, rounds = {
        "dense": (Pattern(form="dense"), [_SPANS[:2]]),
        "uniform": (Pattern(), [spans, _DRAWS]),
        "random": (first, [shapes, spans, _DRAWS]),
        "interleaved": (comb, [moves, spans]),
        # The best stride and the best density depend on each other.
        "interleaved_vd": (first._replace(stride=comb.stride), [shapes, moves, shapes, spans]),
        "lattice": (comb._replace(form="lattice", centre=0.2), [_CENTRES, moves, _SPANS]),
        "poisson": (first._replace(form="poisson"), [shapes, spans, _DRAWS]),
    }[name]
    return tuned(pattern, rounds, budget, score, generator)
