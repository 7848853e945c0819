"""The sampler that a run's settings name."""

from typing import Any, cast

import torch

from workbench.core.errors import InputError
from workbench.core.instances import instance
from workbench.core.measurement import Measurement, Posterior, Sampler
from workbench.core.model_store import load_model, read_model
from workbench.core.text_forms import code_name, is_users_code
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.networks.recurrent_prior import RecurrentPrior
from workbench.echo.samplers import FastSampler, RecurrentSampler
from workbench.echo.settings import EchoSettings
from workbench.published.denoiser import ZeaUNet
from workbench.published.dps import DpsSampler
from workbench.published.names import is_published


class OwnSampler:
    """A user's function of (measurement, count, steps), or object with such a `sample` method."""

    def __init__(self, given: Any) -> None:
        sampler = instance(given, "sample")
        self._name, self._sample = code_name(given), getattr(sampler, "sample", sampler)

    def sample(self, measurement: Measurement, count: int, steps: int) -> Posterior:
        result, shape = self._sample(measurement, count, steps), tuple(measurement.values.shape)
        samples, variance = result if isinstance(result, Posterior) else (result, None)
        if tuple(getattr(samples, "shape", ())) != (count, *shape):
            raise InputError(f"{self._name}: must return samples of shape {(count, *shape)}")
        samples = torch.as_tensor(samples).detach().to(measurement.values).clamp(0, 1)
        return Posterior(samples, samples.var(dim=0, correction=0) if variance is None else variance)


def make_sampler(settings: EchoSettings, device: torch.device) -> Sampler:
    if is_users_code(settings.sampler):
        return OwnSampler(settings.sampler)
    published = is_published(settings.prior)
    if settings.sampler == "dps":
        if published:
            from workbench.published.importers import load_zea_prior

        network = load_zea_prior(settings.prior) if published else read_model(settings.prior, ZeaUNet).eval()
        return DpsSampler(network, settings.seed, device, settings.omega)
    if published:
        raise InputError(f"{settings.prior}: a zea prior needs the dps sampler")
    prior = load_model(settings.prior, (RecurrentPrior, LinePrior), device)
    if isinstance(prior, LinePrior):
        return FastSampler(prior, settings.seed, device)
    return RecurrentSampler(cast(RecurrentPrior, prior), settings.seed, device)
