"""The reading of a fully sampled clip, which may use later frames as well as earlier ones.

It looks a few frames ahead and no further, so a clip of any length is read at constant memory.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from math import ceil
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from workbench.core.measurement import grey_levels
from workbench.echo.cascade import CascadeTask, Sighting
from workbench.echo.landmarks import Ruler
from workbench.echo.line_grid import to_grid
from workbench.echo.networks.close_up_net import CLOSE_UP_GRID
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.settings import EchoSettings
from workbench.echo.tasks import make_task

Item = TypeVar("Item")

_RUN_UP = 4
"""Frames that are first read backward, so that the first frame too has others to be aimed by."""
_HINDSIGHT = 5
"""Later frames that help to choose among a heatmap's peaks."""
_SMOOTHING_S = 0.04
"""A local parabola of this width keeps the trough of a fast heart, and averages speckle out."""
_UNTIMED_FPS = 20.0
"""Low, so that a clip without timing is never smoothed too much."""
_SMOOTHING_FRAMES = (0.3, 4.0)
"""The least width changes nothing, and the greatest bounds the look ahead at very high rates."""


class ClipReading(NamedTuple):
    reading: Reading
    jump: float = 0.0
    """The larger change of LVID to the frame before or after, over the larger of the two lengths."""


def in_context(items: Iterable[Item], reach: int) -> Iterator[tuple[list[Item], Item, list[Item]]]:
    """Each item, between up to `reach` items before it and after it."""
    recent: deque[Item | None] = deque([None] * (2 * reach + 1), maxlen=2 * reach + 1)
    for newest in chain(items, repeat(None, reach)):
        recent.append(newest)
        if (item := recent[reach]) is not None:
            before, after = islice(recent, reach), islice(recent, reach + 1, None)
            yield [one for one in before if one is not None], item, [one for one in after if one is not None]


def with_hindsight(sighting: Sighting, later: Sequence[Sighting], guide: PeakGuide) -> Sighting:
    """The backward half of the forward-backward algorithm (Rabiner 1989); `guided` holds the forward half."""
    guide.forget()
    for each in reversed(later):
        guide(each.logits)
    return sighting._replace(guided=sighting.guided + guide.nearness())


def parabola_weights(offsets: np.ndarray, precisions: np.ndarray, width: float) -> np.ndarray:
    """(n,) w such that w @ y is, at offset 0, the parabola p that minimises sum k_i (y_i - p(offset_i))^2.

    k is the precision times a Gaussian of this `width` (local regression; Cleveland 1979).
    """
    root = np.sqrt(precisions) * np.exp(-0.25 * (offsets / width) ** 2)
    return np.linalg.pinv(root[:, None] * np.vander(offsets, min(3, len(offsets)), increasing=True))[0] * root


def _smoothed(
    before: list[Reading], reading: Reading, after: list[Reading], width: float, ruler: Ruler
) -> Reading:
    near = [*before, reading, *after]
    deviations = torch.stack([each.deviation[0] for each in near]).cpu().numpy().astype(float)
    offsets = np.arange(len(near), dtype=float) - len(before)
    # A frame that shows no ventricle must not drag its neighbours' calipers.
    seen = torch.stack([each.view[0] for each in near]).cpu().numpy() + 1e-3
    shares = parabola_weights(offsets, seen / (deviations**2 + 1e-12), width)
    weights = reading.points.new_tensor(shares.tolist())
    points = torch.tensordot(weights, torch.stack([each.points for each in near]), 1)
    second = torch.stack([each.second_points for each in near])  # type: ignore[misc]
    spreads = torch.stack([each.second_deviation for each in near])  # type: ignore[misc]
    return reading._replace(
        pooled=ruler.lengths(points),
        points=points,
        second_points=torch.tensordot(weights, second, 1),
        second_deviation=torch.tensordot(weights.abs() / weights.abs().sum(), spreads, 1),
    )


def _with_jump(before: list[Reading], reading: Reading, after: list[Reading]) -> ClipReading:
    lvid = float(reading.pooled[0])
    others = [float(other.pooled[0]) for other in (*before, *after)]
    return ClipReading(reading, max((abs(other - lvid) / max(other, lvid) for other in others), default=0.0))


class FullScan:
    """Reads a recording's full frames with tasks of its own, so that nothing of them reaches the loop."""

    def __init__(self, recording: Recording, settings: EchoSettings, device: torch.device) -> None:
        self._recording, self._settings, self._device = recording, settings, device
        self._task = make_task(recording, settings, device, private=True)
        self.looks_ahead = isinstance(self._task, CascadeTask)

    @torch.no_grad()
    def __iter__(self) -> Iterator[ClipReading]:
        """A reading for each frame that is not blank."""
        frames = enumerate(self._recording.frames[: self._settings.frames])
        shown = (frame for frame, pixels in frames if pixels.any())
        if not self.looks_ahead:
            yield from (ClipReading(self._task(self._image(frame))) for frame in shown)
            return
        for stretch in self._stretches(np.fromiter(shown, int)):
            yield from self._read(stretch.tolist())

    def _image(self, frame: int) -> torch.Tensor:
        return to_grid(grey_levels(self._recording.frames[frame], self._device))[None]

    def _stretches(self, shown: np.ndarray) -> list[np.ndarray]:
        """Calibration frames end a stretch too: their reading must owe nothing to lines never acquired."""
        recording = self._recording
        cuts = recording.continuity.breaks(recording.frame_count, recording.times_s).cumsum()[shown]
        calibrated = np.arange(len(shown)) >= self._settings.calibration_frames
        return np.split(shown, 1 + np.flatnonzero(np.diff(cuts + calibrated)))

    def _read(self, frames: list[int]) -> Iterator[ClipReading]:
        """`frames` follow one another with no cut."""
        task = make_task(self._recording, self._settings, self._device)
        assert isinstance(task, CascadeTask)
        for frame in frames[_RUN_UP:0:-1]:
            task.look(self._image(frame))
        sightings = (task.look(self._image(frame)) for frame in frames)
        guide, ruler = PeakGuide(CLOSE_UP_GRID, self._device), Ruler(self._recording)
        readings = (
            task.read(with_hindsight(sighting, later, guide))
            for _, sighting, later in in_context(sightings, _HINDSIGHT)
        )
        width = float(np.clip(_SMOOTHING_S * (self._recording.fps or _UNTIMED_FPS), *_SMOOTHING_FRAMES))
        smooth = (_smoothed(*near, width, ruler) for near in in_context(readings, ceil(2.5 * width)))
        return (_with_jump(*near) for near in in_context(smooth, 1))
