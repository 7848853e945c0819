"""The reading of a fully sampled clip, which may use later frames as well as earlier ones.

Frames are read a batch at a time, and one batch ahead, so a clip of any length is read at constant memory.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from math import ceil
from typing import NamedTuple

import numpy as np
import torch

from workbench.core.measurement import grey_levels
from workbench.echo.cascade import CascadeTask, Finder, Found, readings_of
from workbench.echo.landmarks import Ruler
from workbench.echo.line_grid import to_grid
from workbench.echo.networks.close_up_net import CLOSE_UP_GRID, CascadeNet, CloseUpOutput, at_finest
from workbench.echo.networks.landmark_net import heatmaps
from workbench.echo.peak_guide import PeakGuide
from workbench.echo.reading import Reading
from workbench.echo.recording import Recording
from workbench.echo.second_reader import SecondReader
from workbench.echo.settings import EchoSettings
from workbench.echo.tasks import make_task
from workbench.echo.trust import relative_gap

BATCH = 12
"""Frames. The networks take half as long for each as they would alone."""
_RUN_UP = 4
"""Frames that are first read backward, so that the first frame too has others to be aimed by."""
_HINDSIGHT = 4
"""Frames of the next batch that help to choose among a heatmap's peaks."""
_SMOOTHING_S = 0.04
"""A local parabola of this width keeps the trough of a fast heart, and averages speckle out."""
_UNTIMED_FPS = 20.0
"""Low, so that a clip without timing is never smoothed too much."""
_SMOOTHING_FRAMES = (0.3, 4.0)
"""The least width changes nothing, and the greatest bounds the look ahead at very high rates."""


class ClipReading(NamedTuple):
    reading: Reading
    disagreement: float = 0.0
    """Of the second reader about LVID, as a share of it."""
    second_doubt: float = 0.0
    """That reader's own."""
    jump: float = 0.0
    """The larger change of LVID to the frame before or after, over the larger of the two lengths."""


class _Batch(NamedTuple):
    overview_logits: torch.Tensor
    found: Found
    close: CloseUpOutput
    guided: torch.Tensor
    """The close-up's heatmap logits, with what the earlier frames and the walls' usual thickness add."""


def in_context[Item](items: Iterable[Item], reach: int) -> Iterator[tuple[list[Item], Item, list[Item]]]:
    """Each item, between up to `reach` items before it and after it."""
    recent: deque[Item | None] = deque([None] * (2 * reach + 1), maxlen=2 * reach + 1)
    for newest in chain(items, repeat(None, reach)):
        recent.append(newest)
        if (item := recent[reach]) is not None:
            before, after = islice(recent, reach), islice(recent, reach + 1, None)
            yield [one for one in before if one is not None], item, [one for one in after if one is not None]


def hindsight(logits: torch.Tensor) -> torch.Tensor:
    """What the later frames add to each frame's heatmap logits (frames, 4, *CLOSE_UP_GRID).

    It is the backward half of the forward-backward algorithm (Rabiner 1989).
    """
    guide, added = PeakGuide(CLOSE_UP_GRID, logits.device), []
    for frame in reversed(logits.split(1)):
        added.append(guide.nearness())
        guide(frame)
    return torch.stack(added[::-1])


def parabola_weights(offsets: np.ndarray, precisions: np.ndarray, width: float) -> np.ndarray:
    """(n,) w such that w @ y is, at offset 0, the parabola p that minimises sum k_i (y_i - p(offset_i))^2.

    k is the precision times a Gaussian of this `width` (local regression; Cleveland 1979).
    """
    root = np.sqrt(precisions) * np.exp(-0.25 * (offsets / width) ** 2)
    return np.linalg.pinv(root[:, None] * np.vander(offsets, min(3, len(offsets)), increasing=True))[0] * root


def _smoothed(
    before: list[ClipReading], frame: ClipReading, after: list[ClipReading], width: float, ruler: Ruler
) -> ClipReading:
    near = [each.reading for each in (*before, frame, *after)]
    deviations, seen = np.array([(each.deviation.numpy()[0], each.view.numpy()[0]) for each in near], float).T
    offsets = np.arange(len(near), dtype=float) - len(before)
    # A frame that shows no ventricle must not drag its neighbours' calipers.
    weights = parabola_weights(offsets, (seen + 1e-3) / (deviations**2 + 1e-12), width)
    points = torch.stack([each.points for each in near], dim=-1) @ torch.from_numpy(
        weights.astype(np.float32)
    )
    return frame._replace(reading=frame.reading._replace(pooled=ruler.lengths(points), points=points))


def _with_neighbours(before: list[ClipReading], frame: ClipReading, after: list[ClipReading]) -> ClipReading:
    lvid, *others = (float(each.reading.pooled[0]) for each in (frame, *before, *after))
    jump = float(relative_gap(lvid, np.array(others)).max(initial=0))
    # Calipers that are doubted just before and just after a frame have not been found in between.
    between = min(before[-1].second_doubt, after[0].second_doubt) if before and after else 0.0
    return frame._replace(jump=jump, second_doubt=max(frame.second_doubt, between))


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
        if not isinstance(self._task, CascadeTask):
            yield from (ClipReading(self._task(self._images([frame]))) for frame in shown)
            return
        for stretch in self._stretches(np.fromiter(shown, int)):
            yield from self._read(self._task.network, stretch.tolist())

    def _images(self, frames: list[int]) -> torch.Tensor:
        return to_grid(grey_levels(np.stack([self._recording.frames[at] for at in frames]), self._device))

    def _stretches(self, shown: np.ndarray) -> list[np.ndarray]:
        """Calibration frames end a stretch too: their reading must owe nothing to lines never acquired."""
        recording = self._recording
        cuts = recording.continuity.breaks(recording.frame_count, recording.times_s).cumsum()[shown]
        calibrated = np.arange(len(shown)) >= self._settings.calibration_frames
        return np.split(shown, 1 + np.flatnonzero(np.diff(cuts + calibrated)))

    def _batches(self, network: CascadeNet, frames: list[int]) -> Iterator[_Batch]:
        sector = self._recording.sector
        finder, guide = Finder(network.overview, sector), PeakGuide(CLOSE_UP_GRID, self._device)
        if run_up := frames[_RUN_UP:0:-1]:
            finder.follow(finder.survey(self._images(run_up)))
        for start in range(0, len(frames), BATCH):
            images = at_finest(self._images(frames[start : start + BATCH]))
            found = finder.follow(survey := finder.survey(images))
            if len(frames) == 1:
                found = finder.sharpened(found, images, network.close_up)
            close = network.close_up(images, sector, found.window)
            guided = torch.cat(list(map(guide, close.heatmap_logits.split(1))))
            yield _Batch(survey.heatmap_logits, found, close, guided)

    def _unsmoothed(self, batch: _Batch, later: list[_Batch], second: SecondReader) -> Iterator[ClipReading]:
        logits = torch.cat(
            [batch.close.heatmap_logits, *(each.close.heatmap_logits[:_HINDSIGHT] for each in later)]
        )
        maps = heatmaps(batch.guided + hindsight(logits)[: len(batch.guided)])
        readings = readings_of(maps, batch.found, batch.close, self._recording).applied(torch.Tensor.cpu)
        readings, *doubts = second.check(batch.overview_logits, readings)
        return map(ClipReading, map(readings.of_frame, range(len(maps))), *(each.tolist() for each in doubts))

    def _read(self, network: CascadeNet, frames: list[int]) -> Iterator[ClipReading]:
        """`frames` follow one another with no cut."""
        second = SecondReader(self._recording, self._device)
        batches = in_context(self._batches(network, frames), 1)
        readings = chain.from_iterable(self._unsmoothed(batch, later, second) for _, batch, later in batches)
        width = float(np.clip(_SMOOTHING_S * (self._recording.fps or _UNTIMED_FPS), *_SMOOTHING_FRAMES))
        ruler = Ruler(self._recording)
        smooth = (_smoothed(*near, width, ruler) for near in in_context(readings, ceil(2.5 * width)))
        return (_with_neighbours(*near) for near in in_context(smooth, 1))
