"""Echo as a modality of the loop."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.modality import Modality, Quantity
from workbench.core.perception import Perception
from workbench.core.source import Source
from workbench.core.step import LoopProblem, Step
from workbench.core.text_forms import code_name
from workbench.echo.caliper_points import placed_frame
from workbench.echo.correcting import corrected_steps
from workbench.echo.pictures import EchoPictures
from workbench.echo.problems import EchoProblem
from workbench.echo.recording import Recording
from workbench.echo.sector import Sector, polar_geometry
from workbench.echo.settings import MEASURES, EchoSettings
from workbench.echo.step import EchoRun, EchoStep
from workbench.echo.still import labelled_lengths
from workbench.echo.summary import echo_outcome, echo_summary

_ROUNDING = 1e-3
"""How far outside 0..1 a scanner's values may lie, as after interpolation, and still be clipped."""


class Echo(Modality):
    name = title = "echo"
    measures, settings_type, step_type = MEASURES, EchoSettings, EchoStep
    problems = (*LoopProblem, *EchoProblem)

    def geometry(self, shape: tuple[int, int], **given: Any) -> Recording:
        angles, depth_cm = given.pop("angles", None), given.pop("depth_cm", None)
        if given:
            raise InputError(f"{min(given)} does not apply to echo")
        if angles is None:
            raise InputError("a live echo scan needs `angles`: its left and right edge in radians")
        sector, picture, cm_per_pixel = polar_geometry(angles, depth_cm, shape[0])
        return Recording(np.empty((0, *shape), np.uint8), sector, picture, cm_per_pixel=cm_per_pixel)

    def check_values(self, recording: Recording, values: np.ndarray, count: int) -> np.ndarray:
        """(depths, K) grey levels in 0..1, or uint8."""
        if values.shape != (shape := (recording.frames.shape[1], count)):
            raise InputError(f"the values must have the shape {shape} of depths x lines, not {values.shape}")
        if values.dtype == np.uint8:
            return values / np.float32(255)
        if values.dtype.kind not in "fiu" or not -_ROUNDING <= values.min() <= values.max() <= 1 + _ROUNDING:
            raise InputError("the values must be grey levels from 0 to 1, as a scanner would display them")
        return values.clip(0, 1).astype(np.float32)

    def perception(self, recording: Recording, settings: EchoSettings) -> Perception:
        from workbench.echo.perception import EchoPerception

        geometry = replace(
            recording, frames=recording.frames[:0].copy(), times_s=None, doppler=None, erased=None
        )
        return EchoPerception(geometry, settings, placed_frame(recording, settings))

    def replay(self, recording: Recording, settings: EchoSettings, perception: Any) -> Source:
        from workbench.echo.reference import EchoReplay

        return EchoReplay(recording, settings, perception.device)

    def examine(self, recording: Recording) -> None:
        _ = recording.continuity

    def is_still(self, recording: Recording, settings: EchoSettings) -> bool:
        # With `frames` at 1, any clip is read as one frame, and the loop's first frame is what is wanted.
        return recording.frame_count == 1 and settings.frames != 1

    def model_hashes(self, settings: EchoSettings) -> dict[str, str]:
        from workbench.echo.tasks import model_hashes

        return model_hashes(settings)

    def calibrated(self, recording: Recording, cm_per_pixel: float | None, fps: float | None) -> Recording:
        return recording.calibrated(cm_per_pixel, fps)

    def corrected_steps(self, run: EchoRun) -> dict[int, Step]:
        return corrected_steps(run)

    def quantity(self, run: EchoRun) -> Quantity:
        if run.settings.has_own_task:
            return Quantity(code_name(run.settings.task).rpartition(":")[2], "a.u.")
        return Quantity("Distance" if run.settings.calipers else "LVID", run.recording.unit)

    def describe(self, recording: Recording) -> dict[str, Any]:
        return {"sector": asdict(recording.sector)}

    def summary(self, run: EchoRun) -> tuple[dict[str, Any], list[str]]:
        return echo_summary(run)

    def line_bytes(self, recording: Recording) -> int:
        return recording.frames.shape[1]

    def outcome(self, summary: Mapping[str, Any]) -> str:
        return echo_outcome(dict(summary))

    def reading(self, run: EchoRun, step: EchoStep) -> str:
        if lengths := labelled_lengths(run):
            return ", ".join(f"{name} {value.text()}" for name, value in lengths.items())
        return super().reading(run, step)

    def pictures(self, recording: Recording, settings: Any) -> EchoPictures:
        return EchoPictures(recording)

    def restore(self, about: Mapping[str, Any], **parts: Any) -> Recording:
        place = about["sector"]
        sector = Sector(tuple(place["apex"]), tuple(place["angles"]), tuple(place["radii"]), place["aspect"])
        return Recording(sector=sector, shape=tuple(about["shape"]), **parts)


ECHO = Echo()
