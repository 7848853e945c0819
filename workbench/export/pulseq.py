"""A mask as a segmented, triggered cine that a scanner can play, through PyPulseq."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.export.files import new_file, write_csv
from workbench.mri.masks.order import NO_LINE, acquisition_order, largest_jump
from workbench.mri.protocol import Protocol

_FLIP_DEG = {"bssfp": 45.0, "gre": 12.0}
_USUAL_FOV_MM = 340.0
_PULSE_S, _TIME_BANDWIDTH = 1e-3, 2.0
_DEAD_TIMES = {"rf_dead_time": 100e-6, "rf_ringdown_time": 30e-6, "adc_dead_time": 10e-6}
_RAMP_UP = 8
"""Each beat starts with this many repetitions of rising flip angle and no readout, to calm the transient."""
_SPOILING_DEG, _SPOILING_CYCLES = 117.0, 4
"""The step of the quadratic phase cycle, and the spoiler's twist across the slice."""


class CineSequence:
    """One slice at the isocentre, with the readout along x and ky along y."""

    def __init__(
        self, mask: np.ndarray, protocol: Protocol, columns: int | None, field_cm: tuple[float, ...] | None
    ) -> None:
        """`mask` is bool (frames, ky). The scans' `columns` and `field_cm` fill the protocol's gaps."""
        import pypulseq as pp

        self._protocol, self._rows = protocol, mask.shape[1]
        self._columns = protocol.readout or columns or self._rows
        width_mm = protocol.fov_mm or (10 * field_cm[1] if field_cm else _USUAL_FOV_MM)
        aspect = field_cm[0] / field_cm[1] if field_cm else self._rows / self._columns
        self._fov = np.array([width_mm, protocol.phase_fov_mm or aspect * width_mm, protocol.slice_mm]) / 1000
        self._system = pp.Opts(
            max_grad=protocol.max_gradient,
            grad_unit="mT/m",
            max_slew=protocol.max_slew,
            slew_unit="T/m/s",
            **_DEAD_TIMES,
        )
        self._design()
        self._triggered = len(mask) > 1
        fitting = int((protocol.beat_ms / 1000 / self.repetition_s - _RAMP_UP - 1) / len(mask))
        self.order = acquisition_order(
            mask, protocol.segment or (max(fitting, 1) if self._triggered else self._rows)
        )
        if self._triggered and self.order.shape[2] > fitting:
            raise InputError(
                f"{len(mask)} frames of {self.order.shape[2]} lines at a TR of "
                f"{1000 * self.repetition_s:.2f} ms do not fit in a beat of {protocol.beat_ms:g} ms; lower "
                "`segment` or `frames`, or raise `beat_ms`"
            )

    def _trapezoid(self, axis: str, **shape: float) -> Any:
        import pypulseq as pp

        return pp.make_trapezoid(axis, system=self._system, **shape)

    def _design(self) -> None:
        """The events of one repetition: excite, wind, read and unwind."""
        import pypulseq as pp

        system, protocol, (width, height, thickness) = self._system, self._protocol, self._fov
        # Whole microseconds suit every vendor's receiver.
        dwell = max(round(1e6 / protocol.bandwidth_hz / self._columns), 1) * 1e-6
        flat = math.ceil(round(dwell * self._columns / system.grad_raster_time, 6)) * system.grad_raster_time
        if (strength := 1 / (width * dwell)) > system.max_grad:
            raise InputError(
                "the readout needs more than `max_gradient`; lower `bandwidth_hz`, or widen `fov_mm`"
            )
        if _TIME_BANDWIDTH / _PULSE_S / thickness > system.max_grad:
            raise InputError("a slice this thin needs more than `max_gradient`; raise `slice_mm`")
        self._pulse, self._select, refocus = pp.make_sinc_pulse(
            math.radians(protocol.flip_deg or _FLIP_DEG[protocol.contrast]),
            duration=_PULSE_S,
            time_bw_product=_TIME_BANDWIDTH,
            apodization=0.5,
            slice_thickness=thickness,
            delay=system.rf_dead_time,
            system=system,
            return_gz=True,
            use="excitation",
        )
        self._read = self._trapezoid("x", amplitude=strength, flat_time=flat)
        self._adc = pp.make_adc(self._columns, dwell=dwell, delay=self._read.rise_time, system=system)
        # Sample n // 2 is read at kx = 0, as in a centred spectrum.
        to_echo = strength * (self._read.rise_time / 2 + (self._columns // 2 + 0.5) * dwell)
        balanced = protocol.contrast == "bssfp"
        before = {"x": -to_echo, "z": refocus.area}
        after = {
            "x": to_echo - self._read.area,
            "z": refocus.area if balanced else _SPOILING_CYCLES / thickness,
        }
        widest = [*before.items(), *after.items(), ("y", (self._rows // 2) / height)]
        self._winding_s = max(pp.calc_duration(self._trapezoid(axis, area=area)) for axis, area in widest)
        self._before, self._after = (
            [self._trapezoid(axis, area=area, duration=self._winding_s) for axis, area in areas.items()]
            for areas in (before, after)
        )
        blocks = pp.calc_duration(self._pulse, self._select), pp.calc_duration(self._read, self._adc)
        self._exciting_s, self._reading_s = (
            math.ceil(round(each / system.block_duration_raster, 6)) * system.block_duration_raster
            for each in blocks
        )
        self.repetition_s = self._exciting_s + self._reading_s + 2 * self._winding_s

    def _repetitions(self, beat: np.ndarray) -> Iterator[tuple[float, int, int | None]]:
        """The share of the flip angle, the line, and the frame; None where nothing is read."""
        line = int(beat[beat != NO_LINE][0])
        yield from (((step + 1) / (_RAMP_UP + 1), line, None) for step in range(_RAMP_UP))
        for frame, lines in enumerate(beat.tolist()):
            for wanted in lines:
                # An idle repetition keeps the frames' timing and the steady state.
                line = line if wanted == NO_LINE else wanted
                yield 1.0, line, None if wanted == NO_LINE else frame

    def build(self) -> Any:
        """A `pypulseq.Sequence`, whose timing has been checked."""
        import pypulseq as pp

        sequence, pulse, adc = pp.Sequence(self._system), self._pulse, self._adc
        full_signal = pulse.signal.copy()
        edge = self._trapezoid("y", area=(self._rows // 2) / self._fov[1], duration=self._winding_s)
        spoiler = self._trapezoid("z", area=_SPOILING_CYCLES / self._fov[2])
        for beat in self.order:
            if self._triggered:
                sequence.add_block(pp.make_trigger("physio1", duration=100e-6, system=self._system))
            for count, (share, line, frame) in enumerate(self._repetitions(beat)):
                degrees = (
                    180 * count
                    if self._protocol.contrast == "bssfp"
                    else _SPOILING_DEG * count * (count + 1) / 2
                )
                pulse.signal = share * full_signal
                pulse.phase_offset = adc.phase_offset = math.radians(degrees % 360)
                encode = (line - self._rows // 2) / (self._rows // 2)
                labels = {} if frame is None else {"LIN": line, "PHS": frame}
                reading = [adc, *(pp.make_label(name, "SET", value) for name, value in labels.items())]
                sequence.add_block(pulse, self._select, pp.make_delay(self._exciting_s))
                sequence.add_block(*self._before, pp.scale_grad(edge, encode))
                sequence.add_block(self._read, *(reading if labels else ()), pp.make_delay(self._reading_s))
                sequence.add_block(*self._after, pp.scale_grad(edge, -encode))
            # The wait for the next trigger is of unknown length, so nothing transverse may outlast it.
            sequence.add_block(spoiler)
        pulse.signal = full_signal
        definitions = {"Name": "linewise", "FOV": self._fov.tolist(), "TR": self.repetition_s}
        for name, value in (definitions | {"kSpaceCenterLine": self._rows // 2}).items():
            sequence.set_definition(name, value)
        passes, errors = sequence.check_timing()
        if not passes:
            raise InputError(f"this protocol fails PyPulseq's timing check: {errors[0]}")
        return sequence

    @property
    def summary(self) -> str:
        (beats, frames, lines), repetition_ms = self.order.shape, 1000 * self.repetition_s
        width, height, thickness = 1000 * self._fov
        return (
            f"{self._protocol.contrast}, {self._rows} x {self._columns} over {height:.0f} x {width:.0f} x "
            f"{thickness:g} mm, TR {repetition_ms:.2f} ms: {beats} beats of {frames} frames, each of "
            f"{lines} lines and {lines * repetition_ms:.1f} ms. "
            f"The largest jump is {largest_jump(self.order)} lines."
        )


def export_sequence(sequence: CineSequence, path: Path, overwrite: bool = False) -> None:
    """In the Pulseq format 1.4.1, which more interpreters read than any later one."""
    with new_file(path, overwrite) as partial, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # PyPulseq adds its suffix to any other, capitals included.
        sequence.build().write(
            str(written := partial.with_suffix(".seq")), check_timing=False, v141_compat=True
        )
        written.replace(partial)


def export_order(sequence: CineSequence, path: Path, overwrite: bool = False) -> None:
    """A row for each line, in the order that the sequence plays them."""
    rows = [[*place, sequence.order[*place]] for place in np.argwhere(sequence.order != NO_LINE)]
    with new_file(path, overwrite) as partial:
        write_csv(partial, [["beat", "frame", "position", "ky"], *rows])
