"""Policies compared on simulated patients that no model was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from sample_data.echo import simulate
from workbench.api.settings import Settings
from workbench.core.trace import Trace
from workbench.echo.landmarks import Ruler
from workbench.evaluation.scoring import Row, absolute_errors, mean_of_known, steps_of


def compare_policies(policies: Sequence[str], seeds: Sequence[int], settings: Settings) -> Iterator[Row]:
    """A row a policy. Errors are in cm, and are means over clips of each clip's mean."""
    clips = [simulate(seed, settings.frames or 100) for seed in seeds]
    truths = [Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks))[:, 0].numpy() for clip in clips]
    for policy in policies:
        runs = [steps_of(clip.recording, replace(settings, policy=policy)) for clip in clips]
        traces = [Trace.of(steps) for steps in runs]
        references = np.array([[step.reference[0] for step in steps] for steps in runs])
        yield {
            "policy": policy,
            "error": mean_of_known(trace.mae for trace in traces),
            "reliable share": float(np.mean([trace.reliable for trace in traces])),
            "error, all frames": float(np.mean([absolute_errors(steps) for steps in runs])),
            "coverage": mean_of_known(trace.coverage for trace in traces),
            "best constant": mean_of_known(trace.constant_mae for trace in traces),
            "full scan against truth": float(np.abs(references - truths).mean()),
        }
