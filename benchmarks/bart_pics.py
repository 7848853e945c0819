"""`linewise mask reconstruct` beside BART's tuned `pics`, on the same files and the same cores.

    python benchmarks/bart_pics.py DATA

It needs `bart` on the path, which Linewise itself never uses. Times are the CPU seconds of whole commands,
from reading the file to writing the images. BART is tuned on the very scan that it is scored on.
"""

import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from workbench import Hints, KSpace, read_kspace
from workbench.cli.options import print_table
from workbench.io.kspace.bart import bart_values
from workbench.mri.experiment import Experiment
from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.kspace import central
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.comparison import nrmse
from workbench.mri.masks.patterns import Pattern

TIME = 10
"""BART's dimension for frames."""
STRIP = 16
"""The central columns that a cine's weights are tuned on. Temporal TV treats each column on its own."""
CINE_TRIALS = [
    f"-i 60 -u {rho} -R T:1024:0:{weight}" for rho in (0.05, 0.15) for weight in (0.005, 0.012, 0.03)
]
THRESHOLDS = (0.0003, 0.001, 0.003, 0.01)
"""Of `ecalib`. With its default, the ghosts of a moving heart can spoil the sensitivities."""
STILL_TRIALS = [f"-i 100 -R {kind}:3:0:{weight}" for kind in "WT" for weight in (0.001, 0.003, 0.01)]


def seconds(folder: Path, *commands: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        words = command.replace("linewise", "-m workbench").split()
        subprocess.run(
            [sys.executable] * (words[0] == "-m") + words, cwd=folder, check=True, capture_output=True
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write(path: Path, values: np.ndarray) -> None:
    """From (frames, coils, ky, kx)."""
    frames, coils, rows, columns = values.shape
    sizes = [columns, rows, 1, coils, *[1] * (TIME - 4), frames]
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, sizes))}\n")
    path.with_suffix(".cfl").write_bytes(np.ascontiguousarray(values, "<c8").tobytes())


def contest(
    name: str, scan: KSpace, settings: MaskSettings, pattern: Pattern, trials: list[str]
) -> Iterator[dict]:
    experiment = Experiment({name: scan}, settings)
    cine = experiment.cine(0)
    mask = pattern.draw(experiment.budget(), torch.Generator().manual_seed(0)).numpy()[:, None]
    truth, samples = cine.truth.abs().numpy(), to_spectrum(cine.coil_images.numpy()) * mask
    columns = central(truth.shape[2], STRIP) if len(truth) > 1 else slice(None)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def error(images: np.ndarray, part: slice = slice(None)) -> float:
            """After the best scaling, which BART needs and Linewise does not."""
            found, wanted = np.abs(images).reshape(truth[..., part].shape), truth[..., part]
            return nrmse(found * float((found * wanted).sum() / np.square(found).sum()), wanted)

        def pics(options: str, kspace: str, maps: str, part: slice = slice(None)) -> tuple[float, float]:
            taken = seconds(folder, f"bart pics -S {options} {kspace} {maps} out")
            return error(bart_values(folder / "out.cfl").T, part), taken

        write(folder / "k", samples)
        averaging = seconds(folder, "bart avg -w 1024 k mean")

        def calibrated(threshold: float) -> tuple[float, float, np.ndarray]:
            """What its sensitivities leave unexplained of a full frame, its time, and they themselves."""
            taken = seconds(folder, f"bart ecalib -m1 -c0 -t {threshold} mean maps")
            maps, full = (
                bart_values(folder / "maps.cfl").T.reshape(samples.shape[1:]),
                cine.coil_images[0].numpy(),
            )
            return nrmse(maps * (maps.conj() * full).sum(axis=0), full), averaging + taken, maps[None]

        _, calibrating, maps = min(map(calibrated, THRESHOLDS), key=lambda trial: trial[0])
        write(folder / "maps", maps)
        write(folder / "few_maps", maps[..., columns])
        write(folder / "few", to_spectrum(to_images(samples, (-1,))[..., columns], (-1,)) * mask)
        tried = {options: pics(options, "few", "few_maps", columns)[0] for options in trials}
        print(name, {options: round(each, 4) for options, each in tried.items()}, file=sys.stderr)
        theirs, taken = pics(best := min(tried, key=tried.__getitem__), "k", "maps")
        yield {"scan": name, "method": f"BART {best}", "NRMSE": theirs, "CPU s": calibrating + taken}
        taken = seconds(folder, "linewise mask reconstruct k.cfl --out ours.npy")
        ours = nrmse(np.abs(np.load(folder / "ours.npy")[0]), truth)
        yield {"scan": name, "method": "Linewise", "NRMSE": ours, "CPU s": taken}


def main(data: Path) -> Iterator[dict]:
    images = read_kspace(data / "mri" / "cine" / "SCD0000501.npz").cine()[None, :, central(256, 184)]
    cine = KSpace(images, np.ones(images.shape[1:], bool), has_phase=False)
    eightfold = MaskSettings(rate=1 / 8, calibration=4, coils=8, noise=0.02, noise_shape="uniform")
    yield from contest("cine, 8 simulated coils", cine, eightfold, Pattern(0.6, stride=7), CINE_TRIALS)
    coils = read_kspace(data / "mri" / "measured" / "ten_coils.h5", Hints(variable="kspace", axes="coil,x,y"))
    fourfold = MaskSettings(rate=1 / 4, calibration=16)
    yield from contest("still, 10 real coils", coils, fourfold, Pattern(0.6, stride=0), STILL_TRIALS)


if __name__ == "__main__":
    print_table(main(Path(sys.argv[1])))
