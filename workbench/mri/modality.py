"""k-space as a modality of the loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.modality import Modality, Quantity
from workbench.core.perception import Perception
from workbench.core.source import Source
from workbench.core.step import LoopProblem
from workbench.core.trace import Trace
from workbench.mri.coils import calibration_block
from workbench.mri.kspace import CoilData, KSpace, white_level
from workbench.mri.pictures import KSpacePictures
from workbench.mri.settings import KSpaceSettings
from workbench.mri.step import KSpaceRun, KSpaceStep

_SPARSE_STILL = 0.1
"""With a smaller share of its lines, a single frame is little more than a blur."""


def _shows_error(run: KSpaceRun) -> bool:
    """A whole image's error says more than its mean."""
    return run.settings.region is None and not run.is_live


class Mri(Modality):
    name, title = "kspace", "k-space"
    measures, settings_type, step_type = ("value",), KSpaceSettings, KSpaceStep
    problems = tuple(LoopProblem)

    def geometry(self, shape: tuple[int, int], **given: Any) -> KSpace:
        field_cm, calibration = given.pop("field_cm", None), given.pop("calibration", None)
        if given:
            raise InputError(f"{min(given)} does not apply to k-space")
        scale = None
        if field_cm is not None:
            if np.shape(field_cm) != (2,) or not all(0 < size < np.inf for size in field_cm):
                raise InputError(f"field_cm must be a positive height and width, not {field_cm!r}")
            scale = (float(field_cm[0] / shape[0]), float(field_cm[1] / shape[1]))
        images, acquired = np.empty((1, 0, *shape), np.complex64), np.empty((0, *shape), bool)
        if calibration is None:
            return KSpace(images, acquired, cm_per_pixel=scale)
        block = np.asarray(calibration)
        fits = block.ndim == 3 and len(block) > 1 and all(np.less_equal(block.shape[1:], shape))
        if not (fits and block.dtype.kind == "c" and np.isfinite(block).all() and block.any()):
            raise InputError(
                "calibration must be the complex centre of k-space, as (coils, ky, kx) of several coils"
            )
        block = calibration_block(block[None], np.ones((1, *block.shape[1:]), bool))
        data = CoilData(np.empty((1, 0, len(block), *shape), np.complex64), acquired[None], (block,))
        return KSpace(images, acquired, coils=len(block), cm_per_pixel=scale, coil_data=data)

    def check_values(self, recording: KSpace, values: np.ndarray, count: int) -> np.ndarray:
        """Complex (K, kx), or (K, coils, kx) after a calibration: rows of the centred spectrum."""
        coils = [recording.coils] * (recording.coils > 1)
        if values.shape != (shape := (count, *coils, recording.shape[1])):
            axes = "lines x coils x readout" if coils else "lines x readout"
            raise InputError(f"the values must have the shape {shape} of {axes}, not {values.shape}")
        if values.dtype.kind != "c":
            raise InputError(f"the values must be complex k-space samples, not {values.dtype}")
        return values.astype(np.complex64)

    def perception(self, recording: KSpace, settings: KSpaceSettings) -> Perception:
        from workbench.mri.perception import KSpacePerception

        white = white_level(recording.cine(settings.slice)) if recording.frame_count else None
        return KSpacePerception(
            recording.shape, recording.acquired, settings, white, recording.sensitivities(settings.slice)
        )

    def replay(self, recording: KSpace, settings: KSpaceSettings, perception: Any) -> Source:
        from workbench.mri.reference import KSpaceReplay

        return KSpaceReplay(recording, settings, lambda: perception.magnitudes, perception.maps)

    def calibrated(self, recording: KSpace, cm_per_pixel: float | None, fps: float | None) -> KSpace:
        if cm_per_pixel is not None or fps is not None:
            raise InputError("a scale or a frame rate can be given for echo alone")
        return recording

    def quantity(self, run: KSpaceRun) -> Quantity:
        return Quantity("Region mean" if run.settings.region else "Image mean", "a.u.")

    def plotted(self, run: KSpaceRun, frames: range) -> tuple[Trace, Quantity]:
        trace, quantity = super().plotted(run, frames)
        if not _shows_error(run):
            return trace, quantity
        errors = np.array([100 * step.error for step in run.steps[frames.start : frames.stop]])
        none = np.full(len(errors), np.nan)
        return replace(trace, estimate=errors, low=none, high=none, reference=none), Quantity(
            "Image error", "%"
        )

    def columns(self, run: KSpaceRun) -> dict[str, Any]:
        return {"error": [step.error for step in run.steps]}

    def describe(self, recording: KSpace) -> dict[str, Any]:
        return {
            "sector": None,
            "slices": len(recording.images),
            "coils": recording.coils,
            "has_phase": recording.has_phase,
            "acquired_lines": int(recording.available.sum(axis=1).min(initial=recording.line_count)),
        }

    def summary(self, run: KSpaceRun) -> tuple[dict[str, Any], list[str]]:
        sparse = run.recording.frame_count == 1 and run.lines.mean() < _SPARSE_STILL
        advice = f"A still has no other frames to draw on: try {run.recording.line_count // 4} lines."
        errors = [step.error for step, scored in zip(run.steps, run.trace().scored, strict=True) if scored]
        return {"error": float(np.mean(errors)) if errors else None, "heart_rate_bpm": None}, [advice] * bool(
            sparse
        )

    def line_bytes(self, recording: KSpace) -> int:
        return recording.images.itemsize * recording.shape[1]

    def score(self, run: KSpaceRun, summary: Mapping[str, Any]) -> tuple[float | None, str]:
        return (summary["error"], "NRMSE") if _shows_error(run) else super().score(run, summary)

    def outcome(self, summary: Mapping[str, Any]) -> str:
        lines = f"from {summary['transmit_share']:.1%} of the lines."
        if summary["error"] is None:
            return f"Reconstructed live, {lines}"
        where = "in the region" if summary["settings"]["region"] else "on average"
        return f"Image error {summary['error']:.1%} (NRMSE) {where}, {lines}"

    def reading(self, run: KSpaceRun, step: KSpaceStep) -> str:
        return f"Image error {step.error:.1%}" if _shows_error(run) else super().reading(run, step)

    def pictures(self, recording: KSpace, settings: KSpaceSettings) -> KSpacePictures:
        return KSpacePictures(recording, settings.slice)

    def scanned_part(self, recording: KSpace, settings: KSpaceSettings) -> KSpace:
        return replace(recording, images=recording.cine(settings.slice)[None], coil_data=None)

    def restore(self, about: Mapping[str, Any], **parts: Any) -> KSpace:
        return KSpace(has_phase=about["has_phase"], coils=about["coils"], **parts)


MRI = Mri()
