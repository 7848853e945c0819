"""Choosing among masks by what one network makes of them on the training scans."""

import math
from collections.abc import Callable, Generator, Iterable
from itertools import accumulate
from typing import Any, TypeVar

import torch

from workbench.mri.masks.patterns import Budget, Pattern, densities, strides

Found = TypeVar("Found")
Search = Generator[None, None, Found]
"""Yields after each trial, so that a caller can stop it."""
Score = Callable[[torch.Tensor], float]
Changes = list[dict[str, Any]]

_LEEWAY = 0.25
"""A mask is given up when it is behind by this share over the number of examples so far."""
_SPANS: Changes = [{"low": 0.5}, {"low": 0.25}, {"low": 0.75, "high": 0.75}]
"""Partial Fourier of 6/8 and of 5/8, and a lower resolution."""
_SKEWS: Changes = [{"skew": 0.5}, {"skew": 0.15}]
_CENTRES: Changes = [{"centre": share} for share in (0.05, 0.2, 0.35, 0.5)]
_DRAWS: Changes = [{"offset": share} for share in (0.2, 0.8)]
"""A random pattern has no use for an offset, so these simply draw it again."""


def racing(errors: Callable[[torch.Tensor], Iterable[float]]) -> Score:
    """The mean of a mask's `errors` on fixed examples, or infinity once it is well behind the best so far."""
    best: list[float] = []

    def score(mask: torch.Tensor) -> float:
        totals = []
        for total in accumulate(errors(mask)):
            totals.append(total)
            if best and len(totals) > 1 and total > (1 + _LEEWAY / len(totals)) * best[len(totals) - 1]:
                return math.inf
        if not best or totals[-1] < best[-1]:
            best[:] = totals
        return totals[-1] / len(totals)

    return score


def lowest(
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
    for changes in rounds:
        trials = [best[1]._replace(**change) for change in changes]
        if trials := [each for each in trials if each != best[1]]:
            found = yield from lowest(score, ((each, each.draw(budget, generator)) for each in trials))
            best = min(best, found, key=lambda trial: trial[0])
    return best[1:]


def rearrangements(frames: int) -> Changes:
    """Those that keep a comb's density. A still's comb can only be shifted."""
    return [{"stride": stride} for stride in strides(frames)] if frames > 1 else _DRAWS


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
        "interleaved_vd": (first._replace(stride=comb.stride), [moves, shapes, spans]),
        "lattice": (comb._replace(form="lattice", centre=0.2), [_CENTRES, moves, _SPANS]),
        "poisson": (first._replace(form="poisson"), [shapes, spans, _DRAWS]),
    }[name]
    return tuned(pattern, rounds, budget, score, generator)
