"""`linewise train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import with_settings
from workbench.training.recipe import Recipe, Training

app = typer.Typer(
    help="Train a model on simulated data and your own. Rerun a command to resume it.",
    no_args_is_help=True,
)

Out = Annotated[Path, typer.Option(help="The model file to write; a checkpoint is kept beside it.")]


def _train(train: Callable[..., None], recipe: Recipe, *models: str | None) -> None:
    from workbench.training.processes import process_group

    with process_group(recipe.device) as device:
        train(recipe, device, *models)


@app.command()
@with_settings
def landmarks(
    out: Out,
    training: Training,
    prior: Annotated[
        str | None, typer.Option(help="A prior whose samples must be read as full frames are.")
    ] = None,
) -> None:
    """The four-caliper heatmap model. By default 9000 steps of 24 frames, on 21000 simulated patients."""
    from workbench.training.landmarks import train_landmarks

    _train(train_landmarks, Recipe.of(out, training, steps=9000, clips=21000, batch=24), prior)


@app.command()
@with_settings
def prior(
    out: Out,
    training: Training,
    task: Annotated[str | None, typer.Option(help="A landmark model whose error joins the loss.")] = None,
) -> None:
    """The fast sampler's model. By default 3000 steps of 16 frames, on 1200 simulated patients."""
    from workbench.training.prior import train_prior

    _train(train_prior, Recipe.of(out, training, steps=3000, clips=1200, batch=16), task)


@app.command()
@with_settings
def dps_prior(out: Out, training: Training) -> None:
    """The dps sampler's model. By default 4000 steps of 16 windows, on 1200 simulated patients."""
    from workbench.training.dps_prior import train_dps_prior

    _train(train_dps_prior, Recipe.of(out, training, steps=4000, clips=1200, batch=16))


@app.command()
def reconstruction(
    paths: Annotated[
        list[Path], typer.Argument(metavar="CINE...", help="Fully sampled MRI cines.", readable=False)
    ],
    out: Out,
    steps: Annotated[int, typer.Option(help="Optimisation steps, of one strip each.")] = 1750,
    clips: Annotated[int, typer.Option(min=1, help="Simulated patients besides.")] = 10,
    learning_rate: Annotated[float, typer.Option(help="At its peak; about 5e-4 suits fine-tuning.")] = 4e-3,
    init: Annotated[
        str | None, typer.Option(help="A shipped model's name, or a model file, to start from.")
    ] = None,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """The k-space reconstruction, for any size, mask and coils."""
    from workbench.core.device import complex_device
    from workbench.io import read_kspace
    from workbench.training.reconstruction import train_reconstruction

    recipe = Recipe(
        out=out, steps=steps, clips=clips, batch=2, learning_rate=learning_rate, init=init, seed=seed
    )
    train_reconstruction({path: read_kspace(path) for path in paths}, recipe, complex_device(device))
