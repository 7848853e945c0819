"""`linewise mask`."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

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
from workbench.core.fields import setting
from workbench.core.signals import deferred_interrupt
from workbench.export.files import check_new_file, new_file
from workbench.io import Hints, read_kspace
from workbench.io.kspace.masks import read_mask
from workbench.mri.mask_settings import BASELINES, OWN, SHIPPED_NETWORK, MaskSettings
from workbench.mri.protocol import Protocol

app = typer.Typer(
    help="Learn, compare and export k-space undersampling masks, and reconstruct undersampled scans.",
    no_args_is_help=True,
)

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="MRI scans, or sample:cine.", readable=False)
]
Model = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder that `mask learn` wrote. By default the shipped masks are used."
    ),
]


OwnMask = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own mask of frames x ky: NPY, MAT, CFL, PNG or CSV.")
]


@dataclass(frozen=True)
class Grid:
    """What masks may be drawn again for. Whatever is left out is the model's."""

    size: int | None = setting(
        None, "Use a square grid of this size instead of the scans' or the masks' own."
    )
    frames: int | None = setting(None, "Use this many frames instead of the scans' or the masks' own.")
    rate: float | None = setting(
        None, "The share of k-space that each frame acquires. By default it is the saved masks' rate, or 0.2."
    )
    calibration: int | None = setting(
        None, "How many central (autocalibration) lines every frame acquires. They count towards the rate."
    )

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Conditions(Grid):
    """What is simulated, as for `mask learn`."""

    coils: int | None = setting(
        None, "How many coils to simulate for single-coil scans. A value of 1 combines a scan's own coils."
    )
    noise: float | None = setting(
        None, "The standard deviation of noise that is added to k-space, as a share of the image's RMS."
    )
    noise_shape: str | None = setting(
        None, "Whether the added noise fills one patch of k-space or all of it.", choices=("patch", "uniform")
    )
    phase: str | None = setting(
        None, "The phase to simulate for magnitude images.", choices=("moving", "still")
    )


def _scans(paths: list[Path], hints: Hints) -> dict[str, KSpace]:
    return {str(path): cine_sample() if path == CINE else read_kspace(path, hints) for path in paths}


@app.command()
@with_settings
def learn(
    paths: Inputs,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where masks and networks are saved.")],
    settings: MaskSettings,
    input_options: Hints,
    baselines: Annotated[bool, typer.Option(help="Also tune the baselines.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Learn a mask for the scans' own lines, frames and coils. Run the same command again to resume it."""
    scans = _scans(paths, input_options)
    from rich.console import Console
    from rich.progress import Progress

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
    conditions: Conditions,
    model: Model = None,
    mask: OwnMask = None,
    tv: Annotated[
        bool, typer.Option("--tv", help="Also reconstruct each mask's data by total variation.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the images and a figure.")
    ] = None,
    as_json: AsJson = False,
    device: str = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Undersample full scans with each mask, reconstruct them, and report NRMSE, PSNR and SSIM."""
    scans = _scans(paths, input_options)
    from workbench.export.mask_figure import check_comparison_destination, save_comparison
    from workbench.export.saved_masks import load_masks, shipped_masks
    from workbench.mri.experiment import Experiment
    from workbench.mri.masks import comparison

    if out:
        check_comparison_destination(out, overwrite)
    saved = model and load_masks(model)
    if saved:
        experiment = comparison.held_out(saved, scans, **conditions.given)
    else:
        experiment = Experiment.fitted(scans, MaskSettings(**conditions.given))
    settings, (frames, rows, columns) = experiment.settings, experiment.shape
    own = None if mask is None else read_mask(mask, (frames, rows) if experiment.lines else (rows, columns))
    if own is not None and not saved and conditions.rate is None:
        settings = replace(settings, rate=float(own.mean()))
    masks = saved.applied_to(experiment) if saved else shipped_masks(experiment, settings)
    result = comparison.compare(masks if own is None else masks.with_own(own), experiment, device, tv)
    if out:
        save_comparison(result, settings, out, overwrite)
    rates = {method: float(each.mean()) for method, each in result.masks.items()}
    if as_json:
        about = {"rate": rates, "cines": len(result.reference), "account": masks.account}
        typer.echo(
            json.dumps(
                result.scores | about | {"separately_calibrated": result.separately_calibrated}, indent=2
            )
        )
        return
    titles = {"error": "NRMSE", "psnr": "PSNR (dB)", "ssim": "SSIM", "tv_error": "NRMSE under TV"}
    print_table(
        {"method": method, "rate": rate}
        | {
            titles[name]: f"{each[method]:.{1 if name == 'psnr' else 4}f}"
            for name, each in result.scores.items()
        }
        for method, rate in rates.items()
    )
    typer.echo(f"learned: {masks.account}")
    if names := ", ".join(result.separately_calibrated):
        typer.echo(f"{names}: too few central lines to calibrate the coils, so a separate scan is assumed.")


@app.command()
@with_settings
def reconstruct(
    path: Annotated[Path, typer.Argument(metavar="SCAN", help="Undersampled k-space.", readable=False)],
    out: Annotated[
        Path, typer.Option(metavar="NPY", help="The file for the complex images (slices, frames, ky, kx).")
    ],
    input_options: Hints,
    network: Annotated[
        str, typer.Option(help="A shipped network's name, a model file, or tv for total variation.")
    ] = SHIPPED_NETWORK,
    device: str = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct an undersampled scan, with coil sensitivities estimated from its own data."""
    if out.suffix.lower() != ".npy":
        raise InputError(f"{out}: the name must end in .npy")
    check_new_file(out, overwrite)
    # The coils' samples come whole even so, and the reader's own unfolding of every frame is spared.
    scan = cine_sample() if path == CINE else read_kspace(path, input_options, limit=1)
    if scan.coil_data is None and path != CINE:
        scan = read_kspace(path, input_options)
    from workbench.mri.reconstruction import reconstruct_scan

    images = reconstruct_scan(scan, network, device)
    with new_file(out, overwrite) as partial, partial.open("wb") as file:
        np.save(file, images)
    share = (scan.coil_data or scan).acquired.mean()
    typer.echo(f"Saved {' x '.join(map(str, images.shape))} images from {share:.1%} of k-space in {out}")


@app.command()
@with_settings
def export(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="The file to write: NPY, MAT, CFL, PNG or CSV for a mask, or SEQ for Pulseq."
        ),
    ],
    grid: Grid,
    sequence: Protocol,
    model: Model = None,
    method: Annotated[
        str, typer.Option(help="What to export: learned, the name of a baseline, or probabilities.")
    ] = "learned",
    mask: OwnMask = None,
    order: Annotated[
        bool,
        typer.Option(
            "--order",
            help="Make the CSV file a list of the lines, in the order that the sequence plays them.",
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write one mask, the learned probabilities, or a cine sequence that plays the mask."""
    from workbench.export.mask_files import export_mask
    from workbench.export.pulseq import CineSequence, export_order, export_sequence
    from workbench.export.saved_masks import load_masks
    from workbench.mri.masks.model import flat, shipped_folder

    if order and path.suffix.lower() != ".csv":
        raise InputError(f"{path}: `order` is a table, so the name must end in .csv")
    is_played = order or path.suffix.lower() == ".seq"
    if not is_played and sequence != Protocol():
        raise InputError(f"{path}: a sequence's settings apply only to a .seq file, or with `order`")
    masks = load_masks(model or shipped_folder(stills=grid.frames == 1))
    lines, scans = (
        masks.settings.pattern == "t-ky",
        (masks.columns, masks.field_cm) if model else (None, None),
    )
    if mask:
        shape = (grid.frames, grid.size) if grid.frames and grid.size else None
        values, method = read_mask(mask, shape or (flat(masks.probabilities).shape if model else None)), OWN
    else:
        masks = masks.resized(**grid.given) if grid.given else masks
        offered = masks.masks | {"probabilities": masks.probabilities}
        if method not in offered:
            raise InputError(f"method must be one of {', '.join(offered)}, not {method!r}")
        values = flat(offered[method])
    if not is_played:
        export_mask(values, lines, path, overwrite, masks.bart_dimensions)
    elif not lines or values.dtype != bool:
        raise InputError(
            "a sequence plays a mask of whole lines, and neither single samples nor probabilities"
        )
    else:
        played = CineSequence(values, sequence, None if grid.size else scans[0], scans[1])
        (export_order if order else export_sequence)(played, path, overwrite)
        typer.echo(played.summary)
    if method not in (*BASELINES, OWN):
        typer.echo(masks.account)
