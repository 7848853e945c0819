"""Choosing among masks by what one network makes of them on the training scans."""

from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

import torch

from workbench.mri.masks.patterns import Budget, Pattern, densities, strides

Found = TypeVar("Found")
Search = Generator[None, None, Found]
"""Yields after each trial, so that a caller can stop it."""
Score = Callable[[torch.Tensor], float]

_SKEWS = (0.02, 0.2, 0.5, 1.0)
"""The densities of one half of k-space that the start tries, as shares of the other's."""
_UNIFORM_DRAWS = 6


def lowest(
    score: Score, candidates: Iterable[tuple[Found, torch.Tensor]]
) -> Search[tuple[Found, torch.Tensor]]:
    """The (label, mask) whose mask scores lowest."""
    scored = []
    for label, mask in candidates:
        scored.append((score(mask), label, mask))
        yield
    return min(scored, key=lambda trial: trial[0])[1:]


class Tuner:
    """Each search varies one property of the pattern at a time."""

    def __init__(self, budget: Budget, score: Score, generator: torch.Generator) -> None:
        self._budget, self._score, self._generator = budget, score, generator
        self._strides = strides(len(budget.available))

    def _best(self, patterns: Iterable[Pattern]) -> Search[tuple[Pattern, torch.Tensor]]:
        return lowest(self._score, ((each, each.draw(self._budget, self._generator)) for each in patterns))

    def _interleaved(self, shapes: list[Pattern]) -> Search[tuple[Pattern, torch.Tensor]]:
        pattern, _ = yield from self._best(shape._replace(stride=self._strides[0]) for shape in shapes)
        return (yield from self._best(pattern._replace(stride=stride) for stride in self._strides))

    def baseline(self, name: str) -> Search[tuple[Pattern | None, torch.Tensor]]:
        if name == "dense":
            return None, self._budget.best(-self._budget.radius.expand(self._budget.available.shape))
        if name == "uniform":
            return (yield from self._best([Pattern()] * _UNIFORM_DRAWS))
        if name == "random":
            return (yield from self._best(densities()))
        return (yield from self._interleaved([Pattern()] if name == "interleaved" else densities()))

    def start(self) -> Search[tuple[Pattern, torch.Tensor]]:
        """The best structured mask, one-sided ones included: smooth phase makes opposite lines redundant."""
        lopsided = Pattern(stride=self._strides[0], skew=_SKEWS[0])
        pattern, _ = yield from self._best(
            lopsided._replace(power=each.power, width=each.width) for each in densities()
        )
        pattern, _ = yield from self._best(pattern._replace(skew=skew) for skew in _SKEWS)
        return (yield from self._best(pattern._replace(stride=stride) for stride in self._strides))
