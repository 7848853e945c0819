"""Policies compared on the same clips, against the full scan and, where it is known, the truth.

Errors cover every frame whose reference is sound, whether or not a policy's own estimate is reliable there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch

from sample_data.echo import simulate
from workbench.api.settings import Settings
from workbench.core.device import choose_device
from workbench.core.policies import GOLDEN
from workbench.core.run import Run
from workbench.core.source import scan
from workbench.core.trace import Trace
from workbench.echo.beat_table import beat_table
from workbench.echo.full_scan import ClipReading, FullScan
from workbench.echo.landmarks import Ruler
from workbench.echo.recording import Recording
from workbench.echo.reference import EchoReplay
from workbench.echo.settings import EchoSettings
from workbench.echo.step import EchoStep
from workbench.evaluation.rivals import RIVALS, BlindComb, Oracle
from workbench.evaluation.scoring import Row, full_scan_steps, mean_of_known

TUNING_SEED = 2000
"""The first of the simulated patients on which policies are tuned. None of them is ever scored."""
_COMB_TRIALS = {
    "last": (0.45, 0.55, 0.65, 0.75),
    "first": (0.0, 0.05, 0.12, 0.2),
    "stride": (0.27, 0.382, 0.45, GOLDEN),
}


@dataclass(eq=False)
class Case:
    """A clip whose full scan is read once, for every policy."""

    recording: Recording
    settings: EchoSettings
    """Those that the full scan depends on."""
    truth: np.ndarray | None = None
    """(frames,) LVID."""

    @classmethod
    def of(cls, recording: Recording, settings: Settings) -> "Case":
        return cls(recording, EchoSettings.accept(settings, "echo"))

    @classmethod
    def simulated(cls, seed: int, settings: Settings) -> "Case":
        clip = simulate(seed, settings.frames or 100)
        truth = Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks))[:, 0].numpy()
        return replace(cls.of(clip.recording, settings), truth=truth)

    @cached_property
    def readings(self) -> list[ClipReading]:
        return list(FullScan(self.recording, self.settings, choose_device(self.settings.device)))

    def steps(self, policy: Any, **changes: Any) -> list[EchoStep]:
        """`policy` may also name one of RIVALS, or "oracle"."""
        device = choose_device(self.settings.device)
        oracle = Oracle(self.recording, self.settings, device) if policy == "oracle" else None
        settings = replace(self.settings, policy=oracle or RIVALS.get(policy, policy), **changes)
        frames = scan(
            self.recording, settings, source=EchoReplay(self.recording, settings, device, self.readings)
        )
        steps = []
        for _, (step, belief) in zip(
            range(self.recording.frame_count)[: settings.frames], frames, strict=False
        ):
            assert isinstance(step, EchoStep)
            steps.append(step)
            if oracle:
                oracle.belief = belief()
        return steps


def _shortening_bias(case: Case, steps: list[EchoStep]) -> float | None:
    run = Run(case.recording, steps[0].settings, steps)
    averages = (beat_table(run, full_scan).average for full_scan in (False, True))
    few, full = (average.get("fractional_shortening") for average in averages)
    return few.value - full.value if few and full else None


def scores(case: Case, steps: list[EchoStep], first: int = 0) -> dict[str, float | None]:
    """Of one scan, from the frame `first` on, and never of calibration frames.

    Percentages are of the clip's mean LVID, and the error in cm covers unsound frames too. Where frames are
    left out, only the errors are given.
    """
    first = max(first, steps[0].settings.calibration_frames)
    sound = np.array([frame >= first and not step.reference_problem for frame, step in enumerate(steps)])
    if not sound.any():
        return {}
    estimate, reference = (
        np.array([getattr(step, name)[0] for step in steps]) for name in ("estimate", "reference")
    )
    truth, trace = None if case.truth is None else case.truth[: len(steps)], Trace.of(steps)

    def percent_from(values: np.ndarray) -> float:
        # A frame with no estimate at all is wrong by the whole length.
        return float(100 * np.abs(np.nan_to_num(estimate) - values)[sound].mean() / values[sound].mean())

    errors = {"error, %": percent_from(reference)}
    if truth is not None:
        errors["error, cm"] = float(np.abs(np.nan_to_num(estimate) - reference)[first:].mean())
        errors["against truth, %"] = percent_from(truth)
    if first:
        return dict(errors)
    return {
        **errors,
        "FS bias, points": _shortening_bias(case, steps),
        "reliable, %": 100 * trace.reliable[sound].mean(),
        "coverage, %": trace.coverage and 100 * trace.coverage,
    }


def measurable(cases: Sequence[Case]) -> list[Case]:
    """Those whose full scan is mostly reliable."""
    return [
        case
        for case in cases
        if Trace.of(full_scan_steps(case.recording, case.settings, case.readings)).mostly_reliable
    ]


def compare_policies(
    cases: Sequence[Case],
    policies: Sequence[Any],
    budgets: Sequence[int],
    seeds: Sequence[int],
    first: int = 0,
) -> Iterator[Row]:
    """A row for each policy and budget, of means over the clips and seeds."""
    for lines, policy in product(budgets, policies):
        each = [
            scores(case, case.steps(policy, lines=lines, seed=seed), first)
            for case in cases
            for seed in seeds
        ]
        means = {name: mean_of_known(one.get(name) for one in each) for name in max(each, key=len)}
        rounded = {name: value and round(value, 3) for name, value in means.items()}
        yield {"policy": str(policy), "lines": lines, **rounded}


def tune_comb(cases: Sequence[Case], lines: int) -> Iterator[Row]:
    """Every trial of a search along one number at a time, each from the best comb so far."""
    best, errors = BlindComb(0.1, 0.6), dict[BlindComb, Any]()
    for name, values in _COMB_TRIALS.items():
        for comb in (replace(best, **{name: value}) for value in values):
            if comb not in errors:
                errors[comb] = next(compare_policies(cases, [comb], [lines], [0]))["error, %"]
                yield {**vars(comb), "error, %": errors[comb]}
        best = min(errors, key=errors.__getitem__)
