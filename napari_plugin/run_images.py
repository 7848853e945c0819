"""The pictures of a run's frames, drawn when napari asks for them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import ceil, sqrt

import numpy as np

from napari_plugin import layouts
from workbench import Run
from workbench.core.pictures import Pictures

_MOST_SAMPLES_SHOWN = 16


class RunImages:
    def __init__(self, pictures: Pictures, run: Run) -> None:
        self._pictures, self.run = pictures, run
        self.sample = 0
        """Counted from 1; 0 shows them all."""
        self.beats: Sequence[tuple[int, int]] = ()
        self._belief = lru_cache(maxsize=1)(lambda frame: self.run.beliefs[frame])
        self._mean = lru_cache(maxsize=1)(lambda frame: pictures.render(self._belief(frame).mean))
        draws: dict[str, Callable[[int], np.ndarray]] = {
            layouts.FULL_SCAN: self._mean,
            layouts.ERROR: lambda frame: np.abs(self._mean(frame) - pictures.full(frame)),
            layouts.UNCERTAINTY: lambda frame: pictures.render(self._belief(frame).deviation),
            layouts.SAMPLES: self._samples,
            layouts.ACQUIRED: lambda at: pictures.acquired(at, self.run.steps[at].lines, self._belief(at)),
            layouts.MEAN: self._mean,
            layouts.SALIENCY: lambda frame: pictures.saliency(self.run.steps[frame], self._belief(frame)),
            layouts.DIASTOLE: lambda frame: pictures.best(self.run, frame),
            layouts.SYSTOLE: lambda frame: pictures.best(self.run, frame),
        }
        # napari asks for a frame twice each time the slider moves.
        self._draws = {name: lru_cache(maxsize=1)(draw) for name, draw in draws.items()}

    def draw(self, name: str, frame: int) -> np.ndarray:
        """Black where the scan has yet to come."""
        frame = self.frame_for(frame, {layouts.DIASTOLE: 0, layouts.SYSTOLE: 1}.get(name))
        scanned = frame < len(self.run.steps)
        return self._draws[name](frame) if scanned else np.zeros(self._pictures.shape, np.float32)

    def frame_for(self, frame: int, beat_end: int | None) -> int:
        """The frame itself, or the end-diastole (0) or end-systole (1) of the beat that it lies in."""
        if beat_end is None or not self.beats:
            return frame
        return max((beat for beat in self.beats if beat[0] <= frame), default=self.beats[0])[beat_end]

    def forget(self) -> None:
        for cache in (self._belief, self._mean, *self._draws.values()):
            cache.cache_clear()

    def _samples(self, frame: int) -> np.ndarray:
        samples = self._belief(frame).samples
        if self.sample:
            return self._pictures.render(samples[min(self.sample, len(samples)) - 1])
        across = ceil(sqrt(min(len(samples), _MOST_SAMPLES_SHOWN)))
        height, width = (size // across for size in self._pictures.shape)
        mosaic = np.zeros(self._pictures.shape, np.float32)
        for index, sample in enumerate(samples[:_MOST_SAMPLES_SHOWN]):
            top, left = index // across * height, index % across * width
            small = self._pictures.render(sample)[::across, ::across]
            mosaic[top : top + height, left : left + width] = small[:height, :width]
        return mosaic
