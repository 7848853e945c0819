"""What corrections on a few clips gain on a scanner's other clips, on simulated scanners."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from sample_data.echo import simulate
from sample_data.echo.simulator import SimulatedClip
from workbench.api.settings import Settings
from workbench.core.corrections import Corrections
from workbench.core.run import Run
from workbench.echo.landmarks import Ruler
from workbench.echo.step import EchoRun
from workbench.evaluation.scoring import Row, full_scan_steps
from workbench.training.fine_tuning import STEPS, FineTuning

_FRAMES, _FPS = 20, 20
_CORRECTED_CLIPS = 5


def _blooming(frames: np.ndarray) -> np.ndarray:
    """A long pulse at a high gain: each echo spreads about 0.3 cm along the beam, both ways."""
    return gaussian_filter1d(maximum_filter1d(frames, 11, axis=1), 1, axis=1)


def _ringing(frames: np.ndarray) -> np.ndarray:
    """Each echo returns again about 0.8 cm deeper, as from a probe that rings."""
    return np.maximum(frames, 0.9 * np.pad(frames, ((0, 0), (13, 0), (0, 0)))[:, :-13])


def _inverted(frames: np.ndarray) -> np.ndarray:
    """Black on white, as on paper."""
    return 255 - frames


SCANNERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blooming": _blooming,
    "ringing": _ringing,
    "inverted": _inverted,
}
"""Displays that the shipped model never saw."""


def scanner_clip(scanner: str, seed: int, frames: int = _FRAMES) -> SimulatedClip:
    clip = simulate(seed, frames, fps=_FPS)
    shown = SCANNERS[scanner](clip.recording.frames.astype(np.float32)).round().astype(np.uint8)
    return replace(clip, recording=replace(clip.recording, frames=shown))


def _true_lvid(clip: SimulatedClip) -> np.ndarray:
    return Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks))[:, 0].numpy()


def corrected_run(clip: SimulatedClip, settings: Settings) -> EchoRun:
    """With the true calipers at the largest and the smallest cavity, as a user would place them."""
    run: Run = Run(clip.recording, settings, full_scan_steps(clip.recording, settings))
    frames = int(_true_lvid(clip).argmax()), int(_true_lvid(clip).argmin())
    run.correct(Corrections({frame: tuple(map(tuple, clip.landmarks[frame].tolist())) for frame in frames}))
    return run


def lvid_error(clips: Sequence[SimulatedClip], settings: Settings) -> float:
    """Of the full scan against the truth, in %, over all frames."""
    found = ([step.reference[0] for step in full_scan_steps(clip.recording, settings)] for clip in clips)
    return 100 * float(
        np.mean([np.abs(lvid / _true_lvid(clip) - 1) for lvid, clip in zip(found, clips, strict=True)])
    )


def gain_from_corrections(scanners: Sequence[str], seeds: range, steps: int = STEPS) -> Iterator[Row]:
    """A row a scanner. The first five `seeds` are the corrected patients, and the rest are scored."""
    settings = Settings()
    for scanner in scanners:
        clips = [scanner_clip(scanner, seed) for seed in seeds]
        runs, others = (
            [corrected_run(clip, settings) for clip in clips[:_CORRECTED_CLIPS]],
            clips[_CORRECTED_CLIPS:],
        )
        with TemporaryDirectory() as folder:
            started, model = perf_counter(), Path(folder) / "own.safetensors"
            for _ in FineTuning(runs, model, settings, steps).turns():
                pass
            seconds = perf_counter() - started
            before, after = lvid_error(others, settings), lvid_error(others, Settings(task=str(model)))
        yield {"scanner": scanner, "error before, %": before, "error after, %": after, "seconds": seconds}
