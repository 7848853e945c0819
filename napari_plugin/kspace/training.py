"""Mask learning on a thread, with something to show as it goes."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_plugin.kspace.subject import Subject
from napari_plugin.kspace.views import MaskView, view_of
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import BASELINES
from workbench.mri.masks.model import MaskModel, flat
from workbench.training.masks import MaskLearner

_SECONDS_BETWEEN_VIEWS = 3.0
_WORK_A_VIEW = 5
"""A view of a large scan takes seconds, so training gets at least this many times as long."""


class Training:
    """Outlives the threads that drive `turns`, so a stopped training resumes where it was."""

    def __init__(self, subject: Subject, baselines: bool) -> None:
        self.subject, self.baselines = subject, baselines
        self.learner: MaskLearner | None = None
        self.view: MaskView | None = None
        self.probabilities: np.ndarray | None = None
        self.model: MaskModel | None = None
        """A copy with the methods finished so far, which other threads may read."""
        self.complete = False

    def turns(self) -> Iterator[None]:
        if self.learner is None:
            experiment = Experiment.fitted(self.subject.scans, self.subject.settings)
            self.learner = MaskLearner(experiment, BASELINES * self.baselines)
        learner, due = self.learner, 0.0
        model = learner.model
        for _ in learner.learn():
            self.probabilities = flat(model.probabilities)
            if len(model.networks) > (len(self.model.networks) if self.model else 0):
                self.model = replace(
                    model, networks=dict(model.networks), losses={k: list(v) for k, v in model.losses.items()}
                )
            if learner.mask is not None and (started := time.monotonic()) > due:
                self.view = view_of(
                    self.subject, "In training", learner.mask, model.probabilities, learner.network
                )
                now = time.monotonic()
                due = now + max(_SECONDS_BETWEEN_VIEWS, _WORK_A_VIEW * (now - started))
            yield
        self.complete = True
