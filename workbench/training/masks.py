"""Learning a mask together with its network, and training each baseline's network just as long.

The objective is the expected L1 error over masks M drawn from independent Bernoulli probabilities p,

    minimise over p and the network f:  E |f(M F x, M) - x|_1,  with p summing to the budget in each frame

as in "Probabilistic Optimization of Cartesian k-Space Undersampling Patterns for Learning-Based
Reconstruction". Draws are differentiated by the straight-through Gumbel-Softmax (Jang, Gu and Poole,
arXiv:1611.01144).
"""

import hashlib
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.core.device import complex_device
from workbench.core.digests import digest_of, own_code
from workbench.core.model_store import read_model, write_checkpoint
from workbench.mri.experiment import Experiment
from workbench.mri.fourier import encoded_axes, to_images, to_spectrum
from workbench.mri.mask_settings import BASELINES
from workbench.mri.masks.model import SHIPPED_MASKS, MaskModel
from workbench.mri.masks.patterns import Pattern, strides
from workbench.mri.networks.variational import PRESETS, VariationalNet
from workbench.training.cine_batches import CineBatches
from workbench.training.mask_tuning import Tuner, lowest

SHARED = "shared"
_SHIPPED_NETWORK = str(SHIPPED_MASKS / "shared.safetensors")
_LEARNING_RATE = {"compact": 5e-3, "paper": 1e-3}
_LOGIT_TRAVEL = 30.0
"""How far a logit can move in all: its learning rate is this over the number of steps."""
_TEMPERATURE = 1.0
_START_LOGIT = 5.0
"""A draw then differs from the start in under 1% of its entries, since each gap costs a cine dearly."""
_HARDENING = 1.5
"""The logits grow by this factor over the joint stage, so that draws end close to one mask."""
_TUNING_BATCHES = 16
_DRAWS = 4
_REPLAYED_STEPS = 3
"""Enough to tell one training from another, as each step's loss depends on the scans and the code."""


def at_fixed_rate(logits: torch.Tensor) -> torch.Tensor:
    """The same logits, with the gradient that they have through the projection to the rate.

    Without it every line gains from being acquired, and Adam, blind to size, would raise them all alike.
    """
    slopes = (logits.sigmoid() * (-logits).sigmoid()).detach()
    moved = (slopes * (logits - logits.detach())).sum(dim=(1, 2), keepdim=True)
    return logits - moved / (slopes.sum(dim=(1, 2), keepdim=True) + 1e-12)


def gumbel_sample(logits: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """A Bernoulli mask of 0 and 1, whose gradient is that of its Gumbel-Softmax relaxation."""
    noisy = logits + torch.rand(logits.shape, generator=generator).logit(1e-7)
    soft = torch.sigmoid(noisy / _TEMPERATURE)
    return (noisy > 0) + (soft - soft.detach())


class MaskLearner:
    """Iterate over `learn()` to train.

    Stop whenever it yields: a later call, or `restore`, goes on from there.
    """

    def __init__(self, experiment: Experiment, baselines: tuple[str, ...] = BASELINES) -> None:
        self._experiment, self._baselines = experiment, baselines
        settings = self._settings = experiment.settings
        self._device, self._budget = complex_device(settings.device), experiment.budget()
        self._batches = CineBatches(experiment)
        self._tuning = [self._batches.draw(self._random(0, n), augment=False) for n in range(_TUNING_BATCHES)]
        self._logits = self._budget.project(torch.zeros(experiment.available.shape)).requires_grad_()
        self.model = MaskModel(
            settings, self._logits.detach().sigmoid(), bart_dimensions=experiment.bart_dimensions
        )
        self.activity = "Starting"
        self.mask: torch.Tensor | None = None
        """The mask that `network` is being trained on; None before the first is drawn."""

        shipped = settings.pretrain is None and settings.network == "compact" and settings.frames > 1
        self._pretraining = (
            0 if shipped else settings.steps if settings.pretrain is None else settings.pretrain
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            fresh = VariationalNet(**PRESETS[settings.network], dynamic=settings.frames > 1)
        self.network = (read_model(_SHIPPED_NETWORK, VariationalNet) if shipped else fresh).to(self._device)
        self.shared = deepcopy(self.network)
        self.model.shared = self.shared if self._pretraining else None
        self._first_weights = digest_of(Path(_SHIPPED_NETWORK)) if shipped else None
        groups: list[dict[str, Any]] = [
            {"params": self.network.parameters()},
            {"params": [self._logits], "eps": 1e-12},
        ]
        self._optimiser = torch.optim.Adam(groups, betas=(0.9, 0.98), foreach=True)
        self._parts: list[torch.nn.Module | torch.optim.Optimizer] = [
            self.network,
            self.shared,
            self._optimiser,
        ]

    @property
    def total_steps(self) -> int:
        return self._pretraining + self._settings.steps * (1 + len(self._baselines))

    @property
    def steps_done(self) -> int:
        return sum(map(len, self.model.losses.values()))

    def _random(self, stream: int, step: int) -> torch.Generator:
        """A generator for each step, so that every method meets the same examples and resuming is exact."""
        entropy = np.random.SeedSequence([self._settings.seed, stream, step]).generate_state(1)
        return torch.Generator().manual_seed(int(entropy[0]))

    def _error(
        self, network: VariationalNet, batch: tuple[torch.Tensor, ...], mask: torch.Tensor
    ) -> torch.Tensor:
        measured, truth = (images.to(self._device) for images in batch)
        mask = mask.to(self._device)
        if mask.requires_grad and self._settings.noise:
            # Changes no acquired value, but lets the gradient see what a sample's noise costs.
            dims = encoded_axes(mask)
            measured = truth + to_images(mask * to_spectrum(measured - truth, dims), dims)
        found, truth = map(self._experiment.truthful, (network(measured, mask), truth))
        return (found - truth if self._settings.loss == "complex" else found.abs() - truth.abs()).abs()

    def _score(self, network: VariationalNet) -> Callable[[torch.Tensor], float]:
        """The squared error of a mask on fixed training examples."""
        measured, truth = map(torch.cat, zip(*self._tuning, strict=True))
        chunks = list(zip(measured.chunk(4), truth.chunk(4), strict=True))

        @torch.no_grad()
        def score(mask: torch.Tensor) -> float:
            return sum(float(self._error(network, chunk, mask).square().mean()) for chunk in chunks)

        return score

    def _train(
        self, method: str, until: int, steps: int, draw: Callable[[torch.Generator], torch.Tensor]
    ) -> Iterator[None]:
        """Go on up to step `until` of a method's `steps`."""
        losses = self.model.losses.setdefault(method, [])
        if not losses:
            self.network.load_state_dict(self.shared.state_dict())
            self._optimiser.state.clear()
        for step in range(len(losses), until):
            generator = self._random(1 if method == SHARED else 2, step)
            batch, mask = self._batches.draw(generator), draw(generator)
            loss = self._error(self.network, batch, mask).mean()
            self._optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 0.05, error_if_nonfinite=True)
            for_network, for_logits = self._optimiser.param_groups
            pace = min((step + 1) / 15, 1.0, 1.5 * (1 - step / steps)) * (1.0 if method == SHARED else 0.5)
            for_network["lr"] = _LEARNING_RATE[self._settings.network] * pace
            for_logits["lr"] = min(_LOGIT_TRAVEL / steps, 0.3)
            self._optimiser.step()
            if mask.requires_grad:
                self._set_logits(self._logits * _HARDENING ** (1 / until))
            self.mask = mask.detach() > 0.5
            losses.append(loss.item())
            yield

    def _set_logits(self, logits: torch.Tensor) -> None:
        self._logits.data = self._budget.project(logits.detach())
        self.model.probabilities = self._logits.detach().sigmoid()

    def _any_mask(self, generator: torch.Generator) -> torch.Tensor:
        """A random or an interleaved mask.

        One that never visits some line errs so much that it spoils training.
        """
        power, stride, skew, interleaved = torch.rand(4, generator=generator).tolist()
        frames, available = self._settings.frames, self._budget.available.any(dim=0)
        pattern = Pattern((0.8 if frames > 1 else 3.0) * power**2)
        for _ in range(_DRAWS if interleaved > 0.65 or frames == 1 else 0):
            mask = pattern.draw(self._budget, generator)
            if frames == 1 or torch.equal(mask.any(dim=0), available):
                return mask
        options = strides(frames)[:4]
        lopsided = pattern._replace(
            stride=options[int(stride * len(options))], skew=1.0 if skew > 0.5 else skew**2 + 0.01
        )
        return lopsided.draw(self._budget, generator)

    def _tuner(self) -> Tuner:
        return Tuner(self._budget, self._score(self.shared), self._random(3, 0))

    def _learn_mask(self) -> Iterator[None]:
        model, steps = self.model, self._settings.steps
        if "learned" not in model.origins:
            if self._settings.start == "search":
                self.activity = "Searching for a starting mask"
                pattern, mask = yield from self._tuner().start()
                # A cine's structure is worth keeping; a still's is only its density.
                density = pattern.probabilities(self._budget).float().logit(0.02)
                # The rarer a line's visits, the more it costs to drop one.
                firmness = _START_LOGIT * (1 + mask / mask.sum(dim=0).clamp(min=1))
                self._set_logits(firmness * (2.0 * mask - 1) if len(mask) > 1 else density)
                model.start = mask
            model.origins["learned"] = {"start": pattern._asdict() if model.start is not None else "flat"}
        self.activity = "Learning the mask"
        yield from self._train(
            "learned", steps // 2, steps, lambda random: gumbel_sample(at_fixed_rate(self._logits), random)
        )
        if "learned" not in model.masks:
            self.activity = "Drawing a mask"
            logits = self._logits.detach()
            drawn = [("likeliest", self._budget.best(logits))]
            for draw in range(_DRAWS):
                noise = torch.rand(logits.shape, generator=self._random(4, draw)).logit(1e-7)
                drawn.append(("drawn", self._budget.best(logits + noise)))
            drawn += [] if model.start is None else [("start", model.start)]
            kept, model.masks["learned"] = yield from lowest(self._score(self.network), drawn)
            model.origins["learned"]["kept"] = kept

    def learn(self) -> Iterator[None]:
        """Yields after each step or trial. `model.networks` gains each method as it is finished."""
        model, steps = self.model, self._settings.steps
        if self._pretraining and not model.origins:
            self.activity = "Training on mixed masks"
            yield from self._train(SHARED, self._pretraining, self._pretraining, self._any_mask)
            self.shared.load_state_dict(self.network.state_dict())
        for method in ("learned", *self._baselines):
            if method in model.networks:
                continue
            if method == "learned":
                yield from self._learn_mask()
            elif method not in model.masks:
                self.activity = f"Tuning the {method} baseline"
                pattern, model.masks[method] = yield from self._tuner().baseline(method)
                model.origins[method] = pattern and pattern._asdict()
            self.activity = (
                "Fine-tuning on the drawn mask" if method == "learned" else f"Training for {method}"
            )
            yield from self._train(method, steps, steps, lambda _, method=method: model.masks[method])  # type: ignore[misc]
            model.networks[method] = deepcopy(self.network).cpu()
            yield

    @cached_property
    def _identity(self) -> dict[str, Any]:
        """Everything that the result depends on, by the name that a message gives it."""
        scans = hashlib.sha256()
        for values in self._batches.cines:
            scans.update(values.contiguous().numpy().tobytes())
        return {
            "settings": asdict(self._settings) | {"device": None},
            "scans or axes": scans.hexdigest(),
            "starting weights": self._first_weights,
            "Linewise code": own_code(),
        }

    def _differences(self, state: dict[str, Any]) -> list[str]:
        stored = state["identity"]
        if "settings" in stored:
            return [name for name, value in self._identity.items() if stored[name] != value]
        # Format 1 knew its scans only by their sum, which a transpose keeps, so its first steps are replayed.
        if stored | {"data": None} != self._identity["settings"] | {"data": None}:
            return ["settings"]
        losses = list(chain(*state["progress"][2].values()))[:_REPLAYED_STEPS]
        replay = MaskLearner(self._experiment, ())
        for _ in takewhile(lambda _: replay.steps_done < len(losses), replay.learn()):
            pass
        again = list(chain(*replay.model.losses.values()))
        same = stored["data"] == round(float(self._experiment.images.abs().double().sum()))
        return (
            []
            if same and losses and np.allclose(again, losses[: len(again)], rtol=1e-3)
            else ["scans or axes"]
        )

    def checkpoint(self, path: Path) -> None:
        model = self.model
        state = {
            "identity": self._identity,
            "parts": [part.state_dict() for part in self._parts],
            "logits": self._logits.detach(),
            "progress": (model.masks, model.origins, model.losses),
            "networks": {method: network.state_dict() for method, network in model.networks.items()},
        }
        write_checkpoint(state, path)

    def restore(self, path: Path) -> list[str]:
        """Go on from a checkpoint; or change nothing, and return what differs from its training."""
        state = torch.load(path, map_location="cpu", weights_only=True)
        if differences := self._differences(state):
            return differences
        for part, stored in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(stored)
        self._logits.data, self.model.probabilities = state["logits"], state["logits"].sigmoid()
        self.model.masks, self.model.origins, self.model.losses = state["progress"]
        self.model.masks.pop("start", None)  # where format 1 kept it
        self.model.redraw_start()
        for method, stored in state["networks"].items():
            self.model.networks[method] = deepcopy(self.shared).cpu()
            self.model.networks[method].load_state_dict(stored)
        return []
