"""Simulated scans in progress, on which the prior meets its own beliefs and the lines that they lead to."""

from typing import Any, NamedTuple

import torch

from workbench.core.device import constant
from workbench.core.filters import blur_matrix, resize
from workbench.core.policies import GOLDEN
from workbench.echo.networks.landmark_net import HEATMAP_GRID
from workbench.echo.networks.line_memory import LineMemory
from workbench.echo.networks.scan_memory import ScanMemory
from workbench.echo.sector import DEPTHS, GRID, LINES, Sector
from workbench.echo.window import Aim
from workbench.training.chance import chance, sometimes, uniform
from workbench.training.corpus import Corpus
from workbench.training.looks import PATCH_GRID, Look
from workbench.training.views import WARP_GRID, View

_BUDGETS = (1, 1, 2, 2, 2, 2, 3, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5, 7, 10, 16, 32, 64, 128)
_PACES = (0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 3.0)
"""Simulated frames for each scanned one. A video may hold a picture twice, or leave some out."""
_MEAN_LENGTH = 70
_UPSETS_A_FRAME = 0.004
"""The chance that the beat jumps, as an ectopic one does, and likewise that the probe is moved."""
_MIRRORED_SHARE = 0.2
_MOST_GREEDY = 7


class Frames(NamedTuple):
    images: torch.Tensor
    """(batch, depths, lines), fully sampled."""
    landmarks: torch.Tensor
    tissue: torch.Tensor
    sector: Sector
    """In cm."""
    mirrored: torch.Tensor


class _Course(NamedTuple):
    clip: torch.Tensor
    position: torch.Tensor
    pace: torch.Tensor
    sway: torch.Tensor
    """A second warp, which comes and goes, since real tissue moves in more ways than the simulator's."""
    sway_rate: torch.Tensor
    squeeze: torch.Tensor
    """A third, which follows the contraction, so that no wall's motion gives away another's."""
    fading: torch.Tensor
    """Log gains by place that follow the contraction and the sway, as walls leave the plane and return."""
    noise: torch.Tensor

    @classmethod
    def draw(cls, count: int, corpus: Corpus) -> "_Course":
        pace = constant(_PACES, corpus.frames.device)[torch.randint(len(_PACES), (count,))]
        field = resize(torch.randn(count, 2, 5, 5), WARP_GRID, "bicubic") + torch.randn(count, 2, 1, 1)
        field = field + 0.3 * torch.randn(field.shape)
        return cls(
            clip=corpus.draw(count),
            position=uniform(0, corpus.frames.shape[1] / 3, count).floor(),
            pace=pace,
            sway=sometimes(0.6, 0.014, count, 1, 1, 1) * field,
            sway_rate=uniform(0.03, 0.25, count, 2, 1, 1),
            squeeze=sometimes(0.7, 0.016, count, 1, 1, 1) * torch.randn(count, 2, *WARP_GRID),
            fading=sometimes(0.6, 0.25, count, 2, 1, 1) * torch.randn(count, 2, *PATCH_GRID),
            noise=sometimes(0.2, 0.04, count, 1, 1),
        )


def _k_greedy(scores: torch.Tensor, budget: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
    """bool (batch, lines): `selection.k_greedy` with a Gaussian window, for a batch of scans."""
    lines, mask = torch.arange(LINES), torch.zeros_like(scores, dtype=torch.bool)
    for taken in range(_MOST_GREEDY):
        gaps = lines - scores.argmax(dim=1, keepdim=True)
        mask |= (gaps == 0) & (taken < budget)
        scores = scores * -(-0.5 * (gaps / spread).square()).expm1()
    return mask


class _Policy(NamedTuple):
    """A family that holds every shipped policy, so that the prior favours none. Fields are (batch, 1).

    Half of the scans follow the task's saliency, and the others the image's variance or nothing at all.
    """

    budget: torch.Tensor
    for_task: torch.Tensor
    for_image: torch.Tensor
    power: torch.Tensor
    exploration: torch.Tensor
    spread: torch.Tensor
    """Of the window with which the best lines are taken greedily, as tbig does; 0 for a weighted comb."""
    span: torch.Tensor
    """Of a blind comb, as a share of the sector."""
    middle: torch.Tensor
    stride: torch.Tensor
    """How far a comb moves in a frame, as a share of its pitch."""
    disorder: torch.Tensor
    """0 for an even comb; from about 3, the lines are independent."""
    full_frames: torch.Tensor
    paired: torch.Tensor
    """The scanner has half as many lines as the grid."""

    @classmethod
    def draw(cls, count: int, device: torch.device) -> "_Policy":
        kind = torch.rand(count, 1)
        is_random, is_fixed = (kind > 0.84) & (kind < 0.98), kind >= 0.98
        return cls(
            budget=constant(_BUDGETS, device)[torch.randint(len(_BUDGETS), (count, 1))],
            for_task=kind < 0.5,
            for_image=(kind >= 0.5) & (kind < 0.63),
            power=uniform(0.4, 1.3, count, 1),
            exploration=uniform(0.02, 0.3, count, 1),
            spread=chance(0.7, count, 1) * uniform(4, 24, count, 1),
            span=torch.where(is_random | chance(0.2, count, 1), 1.0, uniform(0.3, 0.8, count, 1)),
            middle=sometimes(0.5, -0.3, count, 1) * ~is_random,
            stride=torch.where(chance(0.6, count, 1), GOLDEN, uniform(0.15, 0.85, count, 1)) * ~is_fixed,
            disorder=torch.where(is_random, 4.0, sometimes(0.25, 1.0, count, 1) * ~is_fixed),
            full_frames=sometimes(0.1, 45, count, 1).ceil(),
            paired=chance(0.1, count, 1),
        )

    def lines(self, frame: torch.Tensor, saliency: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
        """bool (batch, lines), from the last frame's scores (batch, GRID columns)."""

        def shares(scores: torch.Tensor) -> torch.Tensor:
            scores = resize(scores @ blur_matrix(GRID[1], 1.0), (len(scores), LINES))
            scores = (scores / (scores.amax(dim=1, keepdim=True) + 1e-30) + 1e-6) ** self.power
            return scores / scores.sum(dim=1, keepdim=True)

        side = torch.linspace(-1, 1, LINES)
        blind = ((side - self.middle * (1 - self.span) / 0.7).abs() <= self.span) + 1e-6
        of_image = torch.where(self.for_image, 1.0, self.exploration)
        informed = (self.for_task | self.for_image) & (frame > 0)
        density = torch.where(informed, shares(saliency).lerp(shares(variance), of_image), blind)
        greedy = _k_greedy(density ** (1 / self.power), self.budget, self.spread + 1e-3)
        density = density * (self.disorder * torch.randn(density.shape)).exp()
        chances = (self.budget * density / density.sum(dim=1, keepdim=True)).clamp(max=1)
        teeth = (chances.cumsum(dim=1) + (0.5 + frame * self.stride) % 1).floor()
        mask = teeth.diff(dim=1, prepend=torch.zeros_like(teeth[:, :1])) > 0
        mask = torch.where(self.disorder > 3, torch.rand(mask.shape).argsort(dim=1) < self.budget, mask)
        mask = torch.where(informed & (self.spread > 0) & (self.budget <= _MOST_GREEDY), greedy, mask)
        pairs = mask.unflatten(1, (-1, 2)).any(dim=2, keepdim=True).expand(-1, -1, 2).flatten(1)
        return torch.where(self.paired, pairs, mask) | (frame < self.full_frames)


def _renew(where: torch.Tensor, kept: Any, fresh: Any) -> None:
    for old, new in zip(kept, fresh, strict=True):
        old.copy_(torch.where(where.view(-1, *[1] * (old.ndim - 1)), new, old))


class ScanPool:
    """All of its state is changed in place. The default device must be the corpus's."""

    def __init__(self, corpus: Corpus, size: int) -> None:
        self._corpus, self._size, self._device = corpus, size, corpus.frames.device
        with self._device:
            self._course, self._policy, self._view, self._look = self._begin()
            self.memory = ScanMemory.empty(size, self._device)
            self._scores = torch.ones(size, 2, GRID[1])
            """The last frame's saliency and variance, by column."""
            self.aim, self.reference_aim = Aim.unset(size, self._device), Aim.unset(size, self._device)

    def _begin(self) -> tuple[_Course, _Policy, View, Look]:
        size = self._size
        course, policy = _Course.draw(size, self._corpus), _Policy.draw(size, self._device)
        return course, policy, View.draw(size, _MIRRORED_SHARE), Look.draw(size)

    def turn_over(self, frames: int) -> None:
        """End or upset as many scans as would be in this many frames."""
        ended = chance(frames / _MEAN_LENGTH, self._size)
        _, _, other, _ = fresh = self._begin()
        for kept, new in zip((self._course, self._policy, self._view, self._look), fresh, strict=True):
            _renew(ended, kept, new)
        memory = self.memory
        _renew(ended, memory.lines, LineMemory.empty(1, self._device))
        cleared = memory.state, memory.beats.frames, memory.beats.cost, self.aim.seen, self.reference_aim.seen
        _renew(ended, cleared, [0] * len(cleared))
        jumped, moved = chance(frames * _UPSETS_A_FRAME, 2, self._size)
        self._course.position.add_(jumped * torch.randint(4, 16, jumped.shape))
        _renew(moved, self._view[1:], other[1:])

    def score(self, weights: torch.Tensor, deviation: torch.Tensor) -> None:
        """Guide the next lines by a task's squared gradient and the posterior's deviation, each on GRID."""
        variance = deviation.detach().square()
        self._scores.copy_(torch.stack([weights * variance, variance], dim=1).sum(dim=2))

    def advance(self) -> tuple[Frames, torch.Tensor]:
        """The next frame of each scan, and which of its lines are acquired."""
        corpus, course, last = self._corpus, self._course, self._corpus.frames.shape[1] - 1
        # Playing a clip back and forth makes it as long as the scan needs.
        at = course.clip, last - (course.position.long() % (2 * last) - last).abs()
        swing = (course.position[:, None, None, None] * course.sway_rate).sin()
        cavity, at_first = (corpus.landmarks[index][:, 1:3, 0].diff() for index in (at, (course.clip, 0)))
        beat = (3 * (cavity / at_first - 1)).nan_to_num().clamp(-1, 1)[..., None, None]
        view = self._view._replace(warp=self._view.warp + swing * course.sway + beat * course.squeeze)
        fading = (torch.cat([beat, swing[:, :1]], dim=1) * course.fading).sum(dim=1)
        look = self._look._replace(patches=self._look.patches + fading)
        images = look(view.images(corpus.frames[at], corpus.frames.shape[2:]))
        images = resize((images + course.noise * torch.randn(images.shape)).clamp(0, 1), (DEPTHS, LINES))
        course.position.add_(course.pace)
        frames = Frames(
            images,
            view.points(corpus.landmarks[at]),
            view.labels(corpus.tissue[at], HEATMAP_GRID),
            view.sector(corpus.extent[course.clip]),
            view.mirrored,
        )
        return frames, self._policy.lines(self.memory.beats.frames[:, None], *self._scores.unbind(1))
