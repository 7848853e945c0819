"""One step of an adaptive k-space run."""

from dataclasses import dataclass

import numpy as np

from workbench.core.run import Run
from workbench.core.step import Step
from workbench.mri.kspace import KSpace
from workbench.mri.settings import KSpaceSettings


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class KSpaceStep(Step):
    """The one value is the mean magnitude in the region."""

    settings: KSpaceSettings
    error: float = np.nan
    """The magnitude's NRMSE in the region, over the samples that the file holds. A live run has none."""


KSpaceRun = Run[KSpace, KSpaceSettings, KSpaceStep]
