"""`linewise mask`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from sample_data.samples import CINE, cine_sample
from workbench import KSpace
from workbench.cli.options import (
    INTERRUPTED,
    AsJson,
    Overwrite,
    print_table,
    with_settings,
)
from workbench.core.errors import InputError
from workbench.core.signals import deferred_interrupt
from workbench.io import Hints, read_kspace
from workbench.mri.mask_settings import BASELINES, MaskSettings

app = typer.Typer(help="Learn, compare and export k-space undersampling masks.", no_args_is_help=True)

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="MRI scans, or sample:cine.", readable=False)
]
Model = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Masks saved by `mask learn`; by default the shipped ones.")
]


def _scans(paths: list[Path], hints: Hints) -> dict[str, KSpace]:
    return {str(path): cine_sample() if path == CINE else read_kspace(path, hints) for path in paths}


@app.command()
@with_settings
def learn(
    paths: Inputs,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where masks and networks are saved.")],
    settings: MaskSettings,
    input_options: Hints,
    baselines: Annotated[bool, typer.Option(help="Also tune and train the five baselines.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Learn a mask with its network. Run the same command again to resume it."""
    scans = _scans(paths, input_options)
    from workbench.mri.experiment import Experiment
    from workbench.training.mask_progress import learn_in, save_progress
    from workbench.training.masks import MaskLearner

    learner, console = (
        MaskLearner(Experiment.fitted(scans, settings), BASELINES * baselines),
        Console(stderr=True),
    )
    with (
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
        deferred_interrupt() as interrupted,
    ):
        task = bar.add_task("", total=learner.total_steps)
        for _ in learn_in(out, learner, overwrite):
            bar.update(task, completed=learner.steps_done, description=learner.activity)
            if interrupted():
                save_progress(learner, out)
                typer.echo(f"Stopped after {learner.steps_done} steps; the same command goes on from there.")
                raise typer.Exit(INTERRUPTED)
    typer.echo(f"{learner.model.account} Saved in {out}")


@app.command()
@with_settings
def compare(
    paths: Inputs,
    input_options: Hints,
    model: Model = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the images and a figure.")
    ] = None,
    as_json: AsJson = False,
    device: str = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct scans under the learned mask and each baseline, and give NRMSE, PSNR and SSIM."""
    scans = _scans(paths, input_options)
    from workbench.export.mask_figure import check_comparison_destination, save_comparison
    from workbench.export.saved_masks import load_masks
    from workbench.mri.experiment import Experiment
    from workbench.mri.masks import comparison

    if out:
        check_comparison_destination(out, overwrite)
    masks = load_masks(model)
    result = comparison.compare(masks, Experiment(scans, masks.settings), device)
    if out:
        save_comparison(result, masks.settings, out, overwrite)
    if as_json:
        typer.echo(
            json.dumps(result.scores | {"cines": len(result.reference), "account": masks.account}, indent=2)
        )
        return
    error, psnr, ssim = result.scores.values()
    print_table(
        {"method": name, "NRMSE": f"{error[name]:.4f}", "PSNR (dB)": psnr[name], "SSIM": f"{ssim[name]:.4f}"}
        for name in error
    )
    typer.echo(f"learned: {masks.account}")


@app.command()
def export(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="NPY, MAT, CFL, PNG or CSV.")],
    model: Model = None,
    method: Annotated[str, typer.Option(help="learned, a baseline's name, or probabilities.")] = "learned",
    overwrite: Overwrite = False,
) -> None:
    """Write one mask, or the learned probabilities."""
    from workbench.export.mask_files import export_mask
    from workbench.export.saved_masks import load_masks
    from workbench.mri.masks.model import flat

    masks = load_masks(model)
    offered = masks.masks | {"probabilities": masks.probabilities}
    if method not in offered:
        raise InputError(f"method must be one of {', '.join(offered)}, not {method!r}")
    export_mask(
        flat(offered[method]), masks.settings.pattern == "t-ky", path, overwrite, masks.bart_dimensions
    )
    if method not in BASELINES:
        typer.echo(masks.account)
