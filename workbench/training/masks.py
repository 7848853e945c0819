"""Learning a mask, with or without its network, and tuning each baseline with the same means.

The objective is the expected error over masks M drawn from Bernoulli probabilities p,

    minimise over p and the network f:  E |f(M F S x, M) - x|,  with p summing to the budget in each frame

as in "Probabilistic Optimization of Cartesian k-Space Undersampling Patterns for Learning-Based
Reconstruction".
"""

import hashlib
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property, partial
from operator import add, sub
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.core.device import complex_device
from workbench.core.digests import digest_of, own_code
from workbench.core.filters import blur_matrix
from workbench.core.model_store import model_path, read_model, write_checkpoint
from workbench.io.clip import spread
from workbench.mri.encoding import Measurement
from workbench.mri.experiment import Experiment
from workbench.mri.fourier import encoded_axes, to_images, to_spectrum
from workbench.mri.mask_settings import BASELINES, SHIPPED_NETWORK
from workbench.mri.masks.cines import Cine
from workbench.mri.masks.comparison import calibrated_apart, self_calibrated
from workbench.mri.masks.model import MaskModel, Network
from workbench.mri.masks.patterns import Pattern, strides
from workbench.mri.networks.unrolled import UnrolledNet
from workbench.mri.networks.variational import PRESETS, VariationalNet
from workbench.mri.total_variation import TotalVariation
from workbench.training import mask_tuning
from workbench.training.cine_batches import draw_example
from workbench.training.gumbel import at_fixed_rate, expected_gains, gumbel_sample, relaxed_loss

SHARED = "shared"
_START = "interleaved_vd"
"""The baseline that learning starts from."""
_LEARNING_RATE = {"unrolled": 2e-3, "compact": 5e-3, "paper": 1e-3}
_FINE_TUNING = 0.1
"""The share of that rate for a network that is trained already."""
_FLAT_TRAVEL, _DESIGNED_TRAVEL = 30.0, 3.0
"""How far a logit can move in all from each start: its learning rate is this over the number of steps."""
_LEAST_DOUBT = 0.02
"""No start is surer than this, or its lines would never be tried the other way."""
_HARDENING = 1.5
"""Independent logits grow by this factor in all, so that draws end close to one mask."""
_LINE_BLUR = 1.0
"""Neighbouring lines are worth about the same, so they pool their gradients over this many."""
_WAY = (0.3, 0.6, 1.0)
"""The shares of the way from the start to the learned probabilities that are tried."""
_TUNING_BATCHES = 8
"""Examples that rank masks. A single coil gets twice as many, since its examples are cheap."""
_CHECKED_CINES = 4
"""Whole slices, spread over the scans, that check the learned mask against its start."""
_STILLS_PER_BATCH = 4
_DRAWS = 4
_TUNING, _MIXED, _TRAINING, _PATTERNS, _CHECKING = range(5)
"""Streams of random numbers."""


class MaskLearner:
    """Iterate over `learn()` to train.

    Stop whenever it yields: a later call, or `restore`, goes on from there.
    """

    def __init__(self, experiment: Experiment, baselines: tuple[str, ...] = BASELINES) -> None:
        self._experiment, self._baselines = experiment, baselines
        settings = self._settings = experiment.settings
        self._device, self._budget = complex_device(settings.device), experiment.budget()
        self._frames = experiment.shape[0]
        self._logits = self._budget.project(torch.zeros(experiment.available.shape)).requires_grad_()
        self.activity = "Starting"
        self.mask: torch.Tensor | None = None
        """The mask that `network` is being trained on; None before the first is drawn."""

        self._shipped = settings.network == "unrolled" and settings.pretrain is None
        self._trains = settings.finetune or not self._shipped
        self._pretraining = (
            0 if self._shipped else settings.steps if settings.pretrain is None else settings.pretrain
        )
        self.network = self._first_network().to(self._device).requires_grad_(self._trains)
        self.shared = deepcopy(self.network)
        self.model = MaskModel(
            settings,
            self._logits.detach().sigmoid(),
            shared=self.shared,
            bart_dimensions=experiment.bart_dimensions,
            columns=experiment.shape[2],
            field_cm=experiment.field_cm,
        )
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

    def _first_network(self) -> Network:
        if self._shipped:
            return read_model(SHIPPED_NETWORK, UnrolledNet)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self._settings.seed)
            if self._settings.network == "unrolled":
                return UnrolledNet()
            return VariationalNet(**PRESETS[self._settings.network], dynamic=self._frames > 1)

    @property
    def total_steps(self) -> int:
        return self._pretraining + self._settings.steps * (1 + self._trains * len(self._baselines))

    @property
    def steps_done(self) -> int:
        return sum(map(len, self.model.losses.values()))

    def _random(self, stream: int, step: int = 0) -> torch.Generator:
        """A generator for each step, so that every method meets the same examples and resuming is exact."""
        entropy = np.random.SeedSequence([self._settings.seed, stream, step]).generate_state(1)
        return torch.Generator().manual_seed(int(entropy[0]))

    @cached_property
    def _tuning(self) -> list[Cine]:
        count = _TUNING_BATCHES * (1 if self._experiment.has_coils else 2)
        return [
            draw_example(self._experiment, self._random(_TUNING, n)).to(self._device) for n in range(count)
        ]

    def _by_variational(self, network: VariationalNet, batch: list[Cine], mask: torch.Tensor) -> torch.Tensor:
        if len(batch) > 1 and any(len(cine.maps) > 1 for cine in batch):
            return torch.cat([self._by_variational(network, [cine], mask) for cine in batch])
        measured = torch.cat([cine.coil_images.transpose(0, 1) for cine in batch])
        if mask.requires_grad and self._settings.noise:
            # Changes no acquired value, but lets the gradient see what a sample's noise costs.
            clean, dims = torch.cat([cine.maps[:, None] * cine.truth for cine in batch]), encoded_axes(mask)
            measured = clean + to_images(mask * to_spectrum(measured - clean, dims), dims)
        return network(measured, mask, batch[0].maps if len(batch) == 1 else None)

    def _errors(
        self, network: Network | TotalVariation, batch: list[Cine], mask: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The complex errors (batch, frames, rows, columns), and the part of them that the loss counts."""
        mask = mask.to(self._device)
        if isinstance(network, VariationalNet):
            found = self._by_variational(network, batch, mask)
        else:
            measure = partial(Measurement.of, mask=mask.detach() > 0.5)
            found = torch.stack(
                [network(measure(cine.coil_images, cine.maps).compressed(), cine.cyclic) for cine in batch]
            )
        found, truth = map(self._experiment.truthful, (found, torch.stack([cine.truth for cine in batch])))
        miss = found - truth
        return miss, miss if self._settings.loss == "complex" else (
            found.abs() - truth.abs()
        ) * found.detach().sgn()

    def _rms(
        self, network: Network | TotalVariation, examples: list[Cine], mask: torch.Tensor
    ) -> Iterator[float]:
        for cine in examples:
            with torch.no_grad():
                cost = self._errors(network, [cine], mask)[1]
            yield float(cost.abs().square().mean().sqrt())

    def _score(self, network: Network) -> mask_tuning.Score:
        return mask_tuning.racing(partial(self._rms, network, self._tuning))

    def _general_score(self) -> mask_tuning.Score:
        """The network's error and total variation's together.

        A mask that suits one reconstruction can do badly with another (Sanchez et al., arXiv:1902.00386).
        """
        solvers = self.network, TotalVariation()
        return mask_tuning.racing(
            lambda mask: map(add, *(self._rms(solver, self._tuning, mask) for solver in solvers))
        )

    def _gain(self, mask: torch.Tensor, start: torch.Tensor) -> mask_tuning.Search[tuple[float, bool]]:
        """The share of the error that `mask` saves, and whether it clearly beats `start`.

        Whole slices are scored as `compare` scores them: a strip cannot show what a mask does to the coils'
        calibration. What is simulated in them is new, or the luckiest draw would pass for a gain.
        """
        experiment = self._experiment
        found: list[float] = []
        before: list[float] = []
        count = _CHECKED_CINES if self._frames > 1 else 2 * _TUNING_BATCHES
        for index in spread(len(experiment.slices), count):
            cine = experiment.cine(index, generator=self._random(_CHECKING, index))
            for errors, each in ((found, mask), (before, start)):
                seen = cine
                # Estimated sensitivities have a phase of their own, which a complex loss would count.
                if self._settings.loss == "magnitude":
                    seen = self_calibrated(cine, each) or calibrated_apart(cine, each)
                errors.extend(self._rms(self.network, [seen.to(self._device)], each))
                yield
        is_better = mask_tuning.is_clearly_positive(list(map(sub, before, found)))
        if is_better:
            under_tv = [sum(self._rms(TotalVariation(), self._tuning, each)) for each in (mask, start)]
            is_better = under_tv[0] <= under_tv[1]
        return 1 - sum(found) / sum(before) if any(before) else 0.0, is_better

    def _backward(self, batch: list[Cine], mask: torch.Tensor) -> float:
        """Work out a batch's gradients, and return its L1 loss."""
        with torch.set_grad_enabled(self._trains):
            miss, cost = self._errors(self.network, batch, mask)
        objective = loss = cost.abs().mean()
        if mask.requires_grad and isinstance(self.network, UnrolledNet):
            # This network never computes the lines that a mask leaves out, so it has no slope in them.
            worth = partial(expected_gains, mask=mask.detach() > 0.5, deviation=self._experiment.deviation)
            gains = torch.stack(list(map(worth, miss.detach().cpu(), cost.detach().cpu()))).mean(dim=0)
            objective = loss + relaxed_loss(mask, self._logits, gains)
        objective.backward()
        return loss.item()

    def _train(
        self, method: str, until: int, steps: int, draw: Callable[[torch.Generator], torch.Tensor]
    ) -> Iterator[None]:
        """Go on up to step `until` of a method's `steps`."""
        losses = self.model.losses.setdefault(method, [])
        if not losses:
            self.network.load_state_dict(self.shared.state_dict())
            self._optimiser.state.clear()
        rate = _LEARNING_RATE[self._settings.network] * (_FINE_TUNING if self._shipped else 1.0)
        for step in range(len(losses), until):
            generator = self._random(_MIXED if method == SHARED else _TRAINING, step)
            count = _STILLS_PER_BATCH if self._frames == 1 and self._trains else 1
            batch = [draw_example(self._experiment, generator, self._trains) for _ in range(count)]
            mask = draw(generator)
            self._optimiser.zero_grad()
            losses.append(self._backward([cine.to(self._device) for cine in batch], mask))
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 0.05, error_if_nonfinite=True)
            for_network, for_logits = self._optimiser.param_groups
            pace = min((step + 1) / 15, 1.0, 1.5 * (1 - step / steps)) * (1.0 if method == SHARED else 0.5)
            travel = _FLAT_TRAVEL if self.model.start is None else _DESIGNED_TRAVEL
            for_network["lr"], for_logits["lr"] = rate * pace, min(travel / steps, travel / 100)
            if self._logits.grad is not None and self._comb is not None:
                # A comb has one density for all frames.
                pooled = blur_matrix(self._logits.shape[1], _LINE_BLUR) @ self._logits.grad.mean(dim=0)
                self._logits.grad.copy_(pooled)
            self._optimiser.step()
            if mask.requires_grad:
                self._set_logits(
                    self._logits * (_HARDENING ** (1 / until) if self.model.start is None else 1)
                )
            self.mask = mask.detach() > 0.5
            yield

    @property
    def _comb(self) -> Pattern | None:
        """The start, whose interleaving the draws keep; None where they are independent."""
        return None if self.model.start is None else Pattern(**self.model.origins["learned"]["start"])

    def _set_logits(self, logits: torch.Tensor) -> None:
        self._logits.data = self._budget.project(logits.detach())
        self.model.probabilities = self._logits.detach().sigmoid()

    def _any_mask(self, generator: torch.Generator) -> torch.Tensor:
        """A random or an interleaved mask.

        One that never visits some line errs so much that it spoils training.
        """
        power, stride, skew, interleaved = torch.rand(4, generator=generator).tolist()
        frames, available = self._frames, self._budget.available.any(dim=0)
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

    def _tuned(self, method: str) -> mask_tuning.Search[tuple[Pattern, torch.Tensor]]:
        if method == _START and self.model.start is not None:
            return Pattern(**self.model.origins["learned"]["start"]), self.model.start
        score = self._score(self.shared)
        return (yield from mask_tuning.baseline(method, self._budget, score, self._random(_PATTERNS)))

    def _start_logits(self, pattern: Pattern) -> torch.Tensor:
        least = min(_LEAST_DOUBT, 0.25 / self._frames)
        return pattern.probabilities(self._budget).float().clamp(least, 1 - _LEAST_DOUBT).logit()

    def _drawn(self) -> mask_tuning.Search[tuple[Pattern, torch.Tensor]]:
        """The best mask with an exact count that the learned probabilities give, and a pattern like it."""
        score, logits, random = (
            self._score(self.network),
            self._logits.detach(),
            self._random(_PATTERNS),
        )
        if (start := self._comb) is None:
            noises = [
                torch.zeros(()),
                *(torch.rand(logits.shape, generator=random).logit(1e-7) for _ in range(_DRAWS)),
            ]
            pattern = Pattern(profile=self._budget.profile(logits.sigmoid()))
            _, _, mask = yield from mask_tuning.lowest(
                score, ((0, self._budget.best(logits + each)) for each in noises)
            )
            return pattern, mask
        way = (
            self._budget.project(self._start_logits(start).lerp(logits, share)).sigmoid() for share in _WAY
        )
        profiles = [{"profile": self._budget.profile(chances)} for chances in way]
        first = Pattern(stride=start.stride, offset=start.offset, jittered=start.jittered, **profiles[0])  # type: ignore[arg-type]
        rounds = [profiles, mask_tuning.rearrangements(self._frames)]
        return (yield from mask_tuning.tuned(first, rounds, self._budget, self._general_score(), random))

    def _learn_mask(self) -> Iterator[None]:
        model, steps = self.model, self._settings.steps
        if "learned" not in model.origins:
            if self._settings.start == "search":
                self.activity = "Searching for a starting mask"
                pattern, model.start = yield from self._tuned(_START)
                self._set_logits(self._start_logits(pattern))
            model.origins["learned"] = {"start": pattern._asdict() if model.start is not None else "flat"}
        self.activity = "Learning the mask"
        yield from self._train(
            "learned",
            steps // 2 if self._trains else steps,
            steps,
            lambda random: gumbel_sample(at_fixed_rate(self._logits), random, self._comb),
        )
        if "learned" in model.masks:
            return
        self.activity = "Drawing a mask"
        pattern, mask = yield from self._drawn()
        start = Pattern().draw(self._budget, self._random(_PATTERNS)) if model.start is None else model.start
        gain, is_better = yield from self._gain(mask, start)
        origin = model.origins["learned"]
        if model.start is not None and not is_better:
            model.masks["learned"], origin["kept"], origin["pattern"] = start, "start", origin["start"]
        else:
            model.masks["learned"], origin["kept"], origin["pattern"] = mask, "drawn", pattern._asdict()
        origin["gain"] = gain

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
                pattern, model.masks[method] = yield from self._tuned(method)
                model.origins[method] = pattern._asdict()
            if self._trains:
                self.activity = f"Fine-tuning on the {method} mask"
                yield from self._train(method, steps, steps, lambda _, method=method: model.masks[method])  # type: ignore[misc]
            model.networks[method] = deepcopy(self.network).cpu() if self._trains else self.shared
            yield

    @cached_property
    def _identity(self) -> dict[str, Any]:
        """Everything that the result depends on, by the name that a message gives it."""
        scans = hashlib.sha256()
        for scan in self._experiment.scans.values():
            scans.update(repr((scan.images.shape, scan.has_phase)).encode())
            for values in (*scan.images, scan.acquired, *(scan.coil_data.samples if scan.coil_data else ())):
                scans.update(np.ascontiguousarray(values).data)
        return {
            "settings": asdict(self._settings) | {"device": None},
            "scans or axes": scans.hexdigest(),
            "starting weights": digest_of(model_path(SHIPPED_NETWORK)) if self._shipped else None,
            "Linewise code": own_code(),
        }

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
        if "Linewise code" not in (stored := state["identity"]):
            return ["Linewise code"]
        if differences := [name for name, value in self._identity.items() if stored[name] != value]:
            return differences
        for part, stored in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(stored)
        self._logits.data, self.model.probabilities = state["logits"], state["logits"].sigmoid()
        self.model.masks, self.model.origins, self.model.losses = state["progress"]
        self.model.redraw_start()
        for method, stored in state["networks"].items():
            self.model.networks[method] = deepcopy(self.shared).cpu() if self._trains else self.shared
            self.model.networks[method].load_state_dict(stored)
        return []
