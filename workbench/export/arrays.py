"""A run's masks, samples and saliency as one NumPy file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib.format import dtype_to_descr, write_array_header_1_0

from workbench.core.run import Run
from workbench.core.step import Belief
from workbench.export.provenance import provenance


def write_arrays(run: Run, path: Path) -> None:
    """docs/formats.md lists the keys.

    Images are written a frame at a time, since a long run outgrows memory.
    """
    counts = np.array([step.settings.samples for step in run.steps])
    times: dict[str, Any] = {} if run.times_s is None else {"times_s": run.times_s}
    with path.open("wb") as file:
        scores = np.array([step.scores for step in run.steps])
        np.savez(
            file, provenance=provenance(run), lines=run.lines, scores=scores, sample_counts=counts, **times
        )
    images: dict[str, Callable[[Belief], np.ndarray]] = {
        "samples": lambda belief: np.pad(
            belief.samples, ((0, counts.max() - len(belief.samples)), (0, 0), (0, 0))
        ),
        "deviation": lambda belief: belief.deviation,
        "saliency": lambda belief: belief.saliency,
    }
    with ZipFile(path, "a") as archive:
        for name, image_of in images.items():
            first = image_of(run.beliefs[0])
            header = {
                "descr": dtype_to_descr(first.dtype),
                "fortran_order": False,
                "shape": (len(counts), *first.shape),
            }
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array_header_1_0(member, header)
                for frame in range(len(counts)):
                    member.write(image_of(run.beliefs[frame]).tobytes())
