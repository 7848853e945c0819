"""Training of the paper's kind of prior: an unconditional diffusion model of three consecutive frames."""

from functools import partial

import torch

from workbench.core.filters import resize
from workbench.core.model_store import read_model
from workbench.echo.sector import DEPTHS
from workbench.published.denoiser import ZeaUNet
from workbench.published.dps import cosine_schedule
from workbench.training.corpus import CLIP_FRAMES, Corpus, corpus_for
from workbench.training.fit import fit
from workbench.training.looks import Look
from workbench.training.recipe import Recipe
from workbench.training.views import View

_LOWEST_WEIGHTED_SIGNAL = 0.15


def train_dps_prior(recipe: Recipe, device: torch.device) -> None:
    """From scratch, the network is zea's design at a size that a laptop can sample."""
    torch.manual_seed(recipe.seed)
    network = (
        read_model(recipe.init, ZeaUNet)
        if recipe.init
        else ZeaUNet((64, 48), widths=(16, 32, 48, 64), depth=1, embedding=16, frequencies=(0.2, 12.0))
    )
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    config = network.config
    low, high = config["input_range"]

    def losses(corpus: Corpus) -> dict[str, torch.Tensor]:
        clip, (_, frames, _, beams) = corpus.draw(recipe.batch), corpus.frames.shape
        first = torch.randint(frames - config["frames"] + 1, clip.shape)
        view, look = View.draw(recipe.batch), Look.draw(recipe.batch)
        window = [
            look(view.images(corpus.frames[clip, first + lag], (DEPTHS // 2, beams)))
            for lag in range(config["frames"])
        ]
        clean = low + (high - low) * resize(torch.stack(window, dim=1), tuple(config["size"]), "area")
        rates = cosine_schedule(torch.rand(recipe.batch), config["signal_rates"])
        signal, noise = rates.T[..., None, None, None]
        eps = torch.randn_like(clean)
        error = network(signal * clean + noise * eps, noise.flatten().square()) - eps
        # The clean estimate divides by the signal rate, so errors at high noise cost the most.
        return {"noise": 10 * (error / signal.clamp(min=_LOWEST_WEIGHTED_SIGNAL)).square().mean()}

    with corpus_for(recipe, CLIP_FRAMES, device) as corpus:
        fit(network, partial(losses, corpus), recipe, static=True, between=corpus.take_in)
