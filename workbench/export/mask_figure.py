"""Masks side by side, each with its reconstruction and error."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from workbench.export.files import check_destination, staged, write_json
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.comparison import Comparison

_ENTRIES = ("reconstructions.npz", "comparison.png", "comparison.json")


def write_comparison_figure(comparison: Comparison, settings: MaskSettings, path: Path) -> None:
    """Of the middle cine, at the frame that differs most from its average."""
    from matplotlib.figure import Figure

    from workbench.export.figure import save_figure

    scores, cine = comparison.scores, len(comparison.reference) // 2
    frames = comparison.reference[cine]
    frame = int(np.square(frames - frames.mean(axis=0)).sum(axis=(1, 2)).argmax())
    white = float(np.percentile(frames, 99.7))
    figure = Figure(figsize=(2.3 * len(comparison.masks) + 1.4, 7.4), layout="constrained")
    axes = figure.subplots(3, len(comparison.masks), squeeze=False, height_ratios=[0.8, 1, 1])
    for column, (method, mask) in zip(axes.T, comparison.masks.items(), strict=True):
        image = comparison.reconstructions[method][cine, frame]
        figures = (scores[metric][method] for metric in ("error", "psnr", "ssim"))
        title = comparison.titles[method].replace(", ", ",\n")
        column[0].set_title("{}\nNRMSE {:.4f}\n{:.1f} dB, SSIM {:.4f}".format(title, *figures), fontsize=9)
        column[0].imshow(mask, cmap="gray", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        column[0].set_xlabel("ky" if settings.pattern == "t-ky" else "kx")
        column[1].imshow(image, cmap="gray", vmin=0, vmax=white)
        error = column[2].imshow(
            100 * np.abs(image - frames[frame]) / white,
            cmap="magma",
            vmin=0,
            vmax=4 if len(frames) > 1 else 20,
        )
        for panel in column[1:]:
            panel.set(xticks=[], yticks=[])
    for panel, label in zip(
        axes[:, 0], ("Frame" if settings.pattern == "t-ky" else "ky", "Reconstruction", "Error"), strict=True
    ):
        panel.set_ylabel(label)
    figure.colorbar(error, ax=axes[2], label="% of white")
    figure.suptitle(
        f"Rate {settings.rate:g} on {' x '.join(map(str, frames.shape))} (frames, ky, kx); means over "
        f"{len(comparison.reference)} slices"
    )
    save_figure(figure, path, json.dumps(asdict(settings)))


def check_comparison_destination(folder: Path, overwrite: bool = False) -> None:
    check_destination(folder, _ENTRIES, "the comparison", overwrite)


def save_comparison(
    comparison: Comparison, settings: MaskSettings, folder: Path, overwrite: bool = False
) -> None:
    check_comparison_destination(folder, overwrite)
    with staged(folder, _ENTRIES, "the comparison") as staging:
        masks = {f"mask_{method}": mask for method, mask in comparison.masks.items()}
        under_tv = {f"tv_{method}": images for method, images in comparison.under_tv.items()}
        arrays = {"reference": comparison.reference} | comparison.reconstructions | masks | under_tv
        np.savez(staging / _ENTRIES[0], **arrays)  # type: ignore[arg-type]
        write_comparison_figure(comparison, settings, staging / _ENTRIES[1])
        about: dict[str, object] = {"titles": comparison.titles, "settings": asdict(settings)}
        about["separately_calibrated"] = comparison.separately_calibrated
        write_json(staging / _ENTRIES[2], comparison.scores | about)
