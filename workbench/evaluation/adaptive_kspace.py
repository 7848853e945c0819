"""The adaptive k-space loop on the public cines: its band, and its lines against blind ones."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench import KSpace, measure
from workbench.evaluation.scoring import Row
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.perception import BAND_SCALE

_SIZE, _LINES = 96, 19
_REGIONS = {"heart": "34,34 62,62", "image": None}
_POLICIES = ("tbig", "variable_density", "random")
_COVERAGE = 0.9


def loop_scores(scans: Mapping[str, KSpace]) -> Iterator[Row]:
    """For each policy and region, and then for all: the scale that the band needs, and how it does as it is.

    The cines are given a moving phase, and a fifth of their lines.
    """
    experiment, every = Experiment(scans, MaskSettings(size=_SIZE)), []
    cines = [experiment.cine(index).truth.numpy() for index in range(len(experiment.slices))]

    def row(misses: list[float]) -> Row:
        needed = BAND_SCALE * float(np.quantile(misses, _COVERAGE, method="higher"))
        return {"coverage": float(np.mean(np.less_equal(misses, 1))), "scale for 90%": needed}

    for name, region in _REGIONS.items():
        for policy in _POLICIES:
            settings: dict[str, Any] = {
                "lines": _LINES,
                "policy": policy,
                "region": region,
                "progress": False,
            }
            runs = (measure(KSpace(cine[None], np.ones(cine.shape, bool)), **settings) for cine in cines)
            steps = [step for run in runs for step in run.steps]
            misses = [float(abs(step.estimate[0] - step.reference[0]) / step.margin[0]) for step in steps]
            every += misses
            error = float(np.mean([step.error for step in steps]))
            yield {"region": name, "policy": policy, "NRMSE": error, **row(misses)}
    yield {"region": "all", "policy": "all", "NRMSE": None} | row(every)
