"""Clocks, floors and the inputs that the benchmarks share."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from sample_data.cine import simulate_cine
from sample_data.echo import simulate
from workbench import KSpace, Recording, Run, Settings, read
from workbench.echo.fan import Fan
from workbench.evaluation.bench import features
from workbench.evaluation.scoring import Row

USUAL_FRAMES = 60
_UNSEEN_SEED = 3000


def peak_memory_gb() -> str:
    if sys.platform == "win32":
        return "unknown"
    import resource

    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e9:.2f} GB"


def _operations(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


@dataclass
class Bench:
    path: Path | None
    settings: Settings
    device: torch.device
    scale: int
    folder: Path
    run: Run | None = None
    """The last run with the given settings, for the exports."""
    floors: dict[str, float] = field(default_factory=dict)
    """By feature: the API's floor is also that of the other interfaces."""

    def seconds(self, work: Callable[[], object], repeats: int = 1) -> float:
        """The median."""
        times = []
        for _ in range(repeats):
            started = time.perf_counter()
            work()
            if self.device.type != "cpu":
                torch.accelerator.synchronize()
            times.append(time.perf_counter() - started)
        return float(np.median(times))

    @cached_property
    def flops(self) -> float:
        """A second, in a large float32 matrix product or convolution, whichever this machine does faster."""
        size = 1024 if self.device.type == "cpu" else 8192
        matrix = torch.ones(size, size, device=self.device)
        images = torch.ones(size // 128, 32, 32, 128, device=self.device).permute(0, 3, 1, 2)
        kernel = torch.ones(128, 128, 3, 3, device=self.device)
        return max(
            _operations(work) / self.seconds(work, 9)
            for work in (lambda: matrix @ matrix, lambda: torch.conv2d(images, kernel, padding=1))
        )

    @cached_property
    def bytes_per_s(self) -> float:
        """In a copy larger than the caches."""
        source, target = np.ones((2, 2**25), np.uint8)
        return source.nbytes / self.seconds(lambda: np.copyto(target, source), 5)

    def arithmetic_floor(self, work: Callable[[], object]) -> float:
        """The seconds that the convolutions and matrix products of `work` take at the peak rate."""
        return _operations(work) / self.flops

    def row(
        self,
        feature: str,
        size: str,
        seconds: float | None = None,
        floor: float | None = None,
        through: str = "API",
        note: str = "",
    ) -> Row:
        if floor:
            self.floors[feature] = floor
        times = {
            name: value and f"{1000 * value:.{0 if value > 0.1 else 1 if value > 1e-4 else 3}f}"
            for name, value in (("ms", seconds), ("floor (ms)", self.floors.get(feature)))
        }
        return {
            "feature": feature,
            "through": through if seconds else None,
            "size": size,
            **times,
            "note": note,
        }

    def frame_row(
        self, feature: str, frames: int, seconds: float, floor: float | None = None, through: str = "API"
    ) -> Row:
        return self.row(feature, f"{frames} frames", seconds, floor, through, f"{1 / seconds:.3g} frames/s")

    @cached_property
    def variants(self) -> dict[str, Settings]:
        return features.variants(self.recording, self.settings.device, self.scale)

    @cached_property
    def recording(self) -> Recording:
        """The user's clip or a simulated one, repeated to the scale."""
        frames = self.settings.frames
        one = (
            read(self.path, frames) if self.path else simulate(_UNSEEN_SEED, frames or USUAL_FRAMES).recording
        )
        repeated = replace(one, frames=np.tile(one.frames, (self.scale, 1, 1)), times_s=None)
        return repeated.calibrated(fps=one.fps)

    @cached_property
    def file(self) -> Path:
        """The user's clip at the usual size, or else `recording` as a screen's frames in a NumPy file."""
        if self.path and self.scale == 1:
            return self.path
        fan, path = Fan(self.recording), self.folder / "clip.npy"
        np.save(path, [np.pad(fan.render(frame).astype(np.uint8), 20) for frame in self.recording.frames])
        return path

    @property
    def cine_side(self) -> int:
        """Ten times the size is ten times the pixels."""
        return round(65 * self.scale**0.5)

    @property
    def cine_size(self) -> str:
        return f"{self.cine_side} x {self.cine_side} x 25"

    @property
    def cine_settings(self) -> Settings:
        return Settings(lines=self.cine_side // 5, device=self.settings.device)

    @cached_property
    def cine(self) -> KSpace:
        return simulate_cine(_UNSEEN_SEED, size=self.cine_side, slices=1)

    @cached_property
    def cine_file(self) -> Path:
        np.savez(path := self.folder / "cine.npz", cine=np.abs(self.cine.images))
        return path
