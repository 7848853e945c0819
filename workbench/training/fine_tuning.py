"""A user's own task model, fine-tuned on the calipers that they corrected.

As in Cellpose 2.0 (Pachitariu and Stringer 2022, Nat Methods 19:1634), a few corrected examples adapt a
pretrained network. The loss is that of `training.landmarks`.
"""

import hashlib
from collections.abc import Iterator, Sequence
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch

from sample_data.echo import simulate
from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.core.model_store import read_model, save_model
from workbench.core.stopping import stop_if_wanted
from workbench.echo.full_scan import FullScan
from workbench.echo.networks.close_up_net import CascadeNet
from workbench.echo.networks.landmark_net import LandmarkNet
from workbench.echo.sector import LINES
from workbench.echo.settings import EchoSettings
from workbench.echo.step import EchoRun
from workbench.echo.tasks import task_model
from workbench.export.files import check_new_file, new_file
from workbench.training.corpus import Corpus, corpus_of
from workbench.training.fit import LARGEST_GRADIENT, optimisers_for
from workbench.training.landmarks import landmark_losses, stills
from workbench.training.own_clips import corpus_item

STEPS = 330
_BATCH = 8
_RATE = 3e-3
_TUNED_LAYERS = ("stem", "down", "maps")
"""Those that read the picture at each scale, and the last. Tuning them all overfits a few hearts."""
_WARM_UP_STEPS = 10
_HELD_OUT_SHARE = 0.25
_LAST_SHARE = 0.35
"""Of the steps: those on all the clips, after the held-out ones have been scored."""
_NEIGHBOURS, _NEIGHBOUR_ODDS = 2, 0.3
"""Frames this near a placed one add other speckle, and their calipers are nearly as sure."""
_OTHER_VIEWS = ("psax", "apical", "psax", "hidden", "none") * 3
_OTHER_VIEW_SHARE = 0.12
"""Of the examples. Without them the model would learn that every picture is a long axis."""


class Outcome(NamedTuple):
    """Errors are the mean of LVID's on the corrected frames of the held-out clips, in %."""

    clips: int
    held_out: int
    frames: int
    before: float
    after: float

    def __str__(self) -> str:
        return (
            f"On {self.frames} corrected frame{'s' * (self.frames > 1)} of {self.held_out} "
            f"clip{'s' * (self.held_out > 1)} that it had not trained on, LVID's error went from "
            f"{self.before:.1f}% to {self.after:.1f}%. It then trained on all {self.clips} clips."
        )


def _placed_frames(run: EchoRun) -> list[int]:
    """Two calipers alone say nothing of the walls, and may not lie on a ventricle."""
    frames = (frame for frame in run.corrections.calipers if frame in run.uncorrected)
    return sorted(frame for frame in frames if np.isfinite(run.steps[frame].reference).all())


def corrected_clips(runs: Sequence[EchoRun]) -> list[EchoRun]:
    """The last corrected run of each clip, so that no clip is both trained on and held out."""
    corrected = (run for run in runs if _placed_frames(run))
    by_content = {hashlib.sha256(run.recording.frames[0].tobytes()).digest(): run for run in corrected}
    return [by_content[content] for content in sorted(by_content)]


def _items(run: EchoRun) -> Iterator[tuple[dict[str, np.ndarray], float]]:
    """Each frame to learn from, with its odds of being drawn. A mirrored clip is flipped back."""
    placed, mirrored = _placed_frames(run), np.nanmean([step.view[1] for step in run.steps]) > 0.5
    for frame in run.uncorrected:
        step, distance = run.steps[frame], min(abs(frame - each) for each in placed)
        if distance <= _NEIGHBOURS and not step.reference_problem:
            item = corpus_item(run.recording, [frame], step.reference_points)
            if mirrored:
                item["frames"] = item["frames"][..., ::-1]
                item["landmarks"][..., 1] = LINES - 1 - item["landmarks"][..., 1]
                item["extent"][1] = -item["extent"][1, ::-1]
            yield item, _NEIGHBOUR_ODDS if distance else 1.0


class FineTuning:
    """`turns` does the work. The same runs and seed give the same model."""

    def __init__(
        self,
        runs: Sequence[EchoRun],
        out: Path,
        settings: EchoSettings,
        steps: int = STEPS,
        overwrite: bool = False,
    ) -> None:
        """`settings` give the model to start from, the seed and the device."""
        self._runs, self._out, self._overwrite, self.steps = corrected_clips(runs), out, overwrite, steps
        if len(self._runs) < 2:
            raise InputError("learning needs four corrected calipers on two clips or more, to test on one")
        if out.suffix != ".safetensors":
            raise InputError(f"{out}: the name must end in .safetensors")
        check_new_file(out, overwrite)
        self._start = task_model(settings) or "plax-landmarks"
        self._seed, self._device = settings.seed, choose_device(settings.device)
        self.done = 0
        self.outcome: Outcome | None = None

    def _error(self, model: Path, runs: Sequence[EchoRun]) -> float:
        """Each clip is read as a run would read it."""
        errors = []
        for run in runs:
            placed = _placed_frames(run)
            frames = np.flatnonzero(run.recording.frames.any(axis=(1, 2)))
            readings = FullScan(run.recording, EchoSettings(task=str(model)), self._device)
            for frame, found in zip(frames[frames <= placed[-1]], readings, strict=False):
                stop_if_wanted()
                if frame in placed:
                    errors.append(abs(float(found.reading.pooled[0]) / run.steps[frame].reference[0] - 1))
        return 100 * float(np.mean(errors))

    def _corpus(self, held_out: Sequence[EchoRun]) -> tuple[Corpus, torch.Tensor, torch.Tensor]:
        """With each frame's odds before the held-out clips join in, and after."""
        own = [(item, odds, run in held_out) for run in self._runs for item, odds in _items(run)]
        others = [
            corpus_item(simulate((self._seed + 1, 0, at), 1, view).recording, [0], np.full(2, np.nan))
            for at, view in enumerate(_OTHER_VIEWS)
        ]
        items = [*(item for item, _, _ in own), *others]
        corpus = corpus_of(
            {name: np.stack([item[name] for item in items]) for name in items[0]}, self._device
        )
        everything = torch.tensor([odds for _, odds, _ in own])
        without = everything * torch.tensor([not is_held for _, _, is_held in own])
        rest = torch.full((len(others),), _OTHER_VIEW_SHARE / len(others))
        before, after = (
            torch.cat([(1 - _OTHER_VIEW_SHARE) * odds / odds.sum(), rest]) for odds in (without, everything)
        )
        return corpus, before.to(self._device), after.to(self._device)

    def turns(self) -> Iterator[None]:
        """A step a turn. The model is written after the last, so stopping early leaves nothing."""
        network = read_model(self._start, (CascadeNet, LandmarkNet))
        order = np.random.default_rng(self._seed).permutation(len(self._runs))
        held_out = [self._runs[at] for at in order[: ceil(_HELD_OUT_SHARE * (len(order) - 1))]]
        corpus, without, everything = self._corpus(held_out)

        def error() -> float:
            with TemporaryDirectory() as folder:
                save_model(network, path := Path(folder) / "model.safetensors")
                return self._error(path, held_out)

        before, after, last = error(), np.nan, max(round(_LAST_SHARE * self.steps), 1)
        # Batch statistics stay as they are: a few clips would give poor ones.
        network.to(self._device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        for name, weights in network.named_parameters():
            weights.requires_grad_(any(part in _TUNED_LAYERS for part in name.split(".")))
        optimisers = optimisers_for(network, _RATE)
        for step in range(self.steps):
            if step == self.steps - last:
                after = error()
            # The rate falls to nothing in each stage, so that the model that is scored is a finished one.
            is_last = step >= self.steps - last
            since, stage = (step - self.steps + last, last) if is_last else (step, self.steps - last)
            rate = _RATE * min((since + 1) / _WARM_UP_STEPS, 1 - since / stage) * (0.5 if is_last else 1)
            with torch.random.fork_rng(), torch.enable_grad(), self._device:
                torch.manual_seed(self._seed * self.steps + step)
                terms = landmark_losses(network, stills(corpus, everything if is_last else without, _BATCH))
                network.zero_grad()
                torch.stack(list(terms.values())).sum().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT, error_if_nonfinite=True)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            self.done = step + 1
            yield
        with new_file(self._out, self._overwrite) as partial:
            save_model(network, partial)
        frames = sum(len(_placed_frames(run)) for run in held_out)
        self.outcome = Outcome(len(self._runs), len(held_out), frames, before, after)
