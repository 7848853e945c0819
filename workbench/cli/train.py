"""`linewise train`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Train a model on simulated clips. Rerun a command to resume it.", no_args_is_help=True
)

Out = Annotated[Path, typer.Option(help="The model file to write; a checkpoint is kept beside it.")]
Corpus = Annotated[Path, typer.Option(help="The folder in which simulated clips are kept.")]
Steps = Annotated[int, typer.Option(min=1, help="Optimisation steps.")]
Clips = Annotated[int, typer.Option(min=1, help="Simulated patients.")]
Batch = Annotated[int, typer.Option(min=2, help="Frames a step.")]
Init = Annotated[str | None, typer.Option(help="A shipped model's name, or a model file, to start from.")]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def landmarks(
    out: Out,
    corpus: Corpus = Path("corpus"),
    steps: Steps = 9000,
    clips: Clips = 21000,
    batch: Batch = 24,
    learning_rate: float = 3e-3,
    init: Init = None,
    prior: Annotated[
        str | None, typer.Option(help="A prior whose samples must be read as full frames are.")
    ] = None,
    seed: Seed = 0,
    device: str = "auto",
) -> None:
    """The four-caliper heatmap model."""
    from workbench.training.fit import Recipe
    from workbench.training.landmarks import train_landmarks

    train_landmarks(Recipe(out, corpus, steps, clips, batch, learning_rate, init, seed, device), prior)


@app.command()
def prior(
    out: Out,
    corpus: Corpus = Path("corpus"),
    steps: Steps = 3000,
    clips: Clips = 1200,
    batch: Batch = 16,
    learning_rate: float = 3e-3,
    init: Init = None,
    task: Annotated[str | None, typer.Option(help="A landmark model whose error joins the loss.")] = None,
    seed: Seed = 0,
    device: str = "auto",
) -> None:
    """The diffusion model conditioned on acquired lines."""
    from workbench.training.fit import Recipe
    from workbench.training.prior import train_prior

    train_prior(Recipe(out, corpus, steps, clips, batch, learning_rate, init, seed, device), task)
