"""`linewise train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from workbench import Settings, load_run
from workbench.api.scanning import watched
from workbench.cli.options import Overwrite, with_settings
from workbench.training.recipe import Recipe, Training

app = typer.Typer(
    help="Train a model on simulated data and your own. Rerun a command to resume it.",
    no_args_is_help=True,
)

Out = Annotated[Path, typer.Option(help="The model file to write; a checkpoint is kept beside it.")]


def _train(train: Callable[..., None], recipe: Recipe, *options: str | bool | None) -> None:
    from workbench.training.checkpoints import check_model_destination
    from workbench.training.processes import process_group

    check_model_destination(recipe.out)
    with process_group(recipe.device) as device:
        train(recipe, device, *options)


@app.command()
def shipped(
    out: Annotated[Path, typer.Option(help="The folder for the models, their checkpoints and the corpus.")],
    share: Annotated[
        float, typer.Option(min=1e-5, max=100, help="Of the usual steps and patients; 0.01 is a trial.")
    ] = 1.0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
) -> None:
    """Every shipped echo model, on simulated patients."""
    from workbench.training.processes import process_group
    from workbench.training.shipped import train_shipped

    with process_group(device) as chosen:
        train_shipped(out, out / "corpus", share, chosen)


@app.command()
@with_settings
def landmarks(out: Out, training: Training) -> None:
    """The four-caliper model."""
    from workbench.training.shipped import LANDMARKS, train_landmarks

    _train(train_landmarks, Recipe.of(out, training, **LANDMARKS))


@app.command()
def corrections(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Saved runs with corrected calipers.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    init: Annotated[
        str | None, typer.Option(help="A model file to start from, in place of the shipped one.")
    ] = None,
    seed: int = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune the four-caliper model on your corrections, and score it on clips that were held out."""
    from workbench.training.fine_tuning import STEPS, FineTuning

    settings = Settings(task=init or Settings.task, seed=seed, device=device)
    tuning = FineTuning(list(map(load_run, runs)), out, settings, STEPS, overwrite)
    for _ in watched(tuning.turns(), "Learning", tuning.steps):
        pass
    typer.echo(f"{tuning.outcome}\nSaved {out}")


@app.command()
@with_settings
def prior(
    out: Out,
    training: Training,
    task: Annotated[
        str | None, typer.Option(help="The landmark model that will read its reconstructions.")
    ] = None,
    recurrent: Annotated[
        bool, typer.Option(help="Without --init: a larger design with a hidden state, for a GPU.")
    ] = False,
) -> None:
    """The fast sampler's model."""
    from workbench.training.shipped import PRIOR, train_prior

    _train(train_prior, Recipe.of(out, training, **PRIOR), task, recurrent)


@app.command()
@with_settings
def dps_prior(out: Out, training: Training) -> None:
    """The dps sampler's model."""
    from workbench.training.shipped import DPS_PRIOR, train_dps_prior

    _train(train_dps_prior, Recipe.of(out, training, **DPS_PRIOR))


@app.command()
def reconstruction(
    paths: Annotated[
        list[Path], typer.Argument(metavar="CINE...", help="Fully sampled MRI cines.", readable=False)
    ],
    out: Out,
    steps: Annotated[int, typer.Option(help="The number of optimisation steps.")] = 6000,
    minutes: Annotated[
        float | None,
        typer.Option(help="End after this long, even if steps remain, and lower the rate in time."),
    ] = None,
    batch: Annotated[int, typer.Option(help="How many strips of columns each step trains on.")] = 4,
    stills: Annotated[
        float,
        typer.Option(min=0, max=1, help="The share of steps that train on still images instead of cines."),
    ] = 0.2,
    clips: Annotated[int, typer.Option(min=1, help="How many simulated patients join the cines.")] = 6,
    learning_rate: Annotated[
        float, typer.Option(help="The peak learning rate. About 5e-4 suits fine-tuning.")
    ] = 4e-3,
    init: Annotated[
        str | None, typer.Option(help="A shipped model's name, or a model file, to start from.")
    ] = None,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """The k-space reconstruction, for any size, mask and coils. Without a GPU this takes hours."""
    from workbench.core.device import complex_device
    from workbench.io import read_kspace
    from workbench.training.reconstruction import train_reconstruction

    recipe = Recipe(
        out=out,
        steps=steps,
        minutes=minutes,
        clips=clips,
        batch=batch,
        learning_rate=learning_rate,
        init=init,
        seed=seed,
    )
    train_reconstruction({path: read_kspace(path) for path in paths}, recipe, complex_device(device), stills)
