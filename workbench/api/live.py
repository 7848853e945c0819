"""Scanning live: the loop asks a scanner for lines, and is told their values."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from workbench.api.settings import Settings
from workbench.core.errors import InputError
from workbench.core.instances import instance
from workbench.core.loop import Loop
from workbench.core.modality import Scan
from workbench.core.run import Run
from workbench.core.settings import MOST_LINES
from workbench.core.source import Answer, with_values
from workbench.core.step import Step
from workbench.core.text_forms import code_name
from workbench.export.saved_run import MODALITIES

_GEOMETRY = ("angles", "depth_cm", "field_cm", "calibration")
_FEWEST_SAMPLES = 4


class Scanner(Protocol):
    """A user's scanner. It also has the attributes that `LiveScan` takes for its geometry."""

    shape: tuple[int, int]

    def acquire(self, lines: np.ndarray) -> tuple[ArrayLike, float | None] | None:
        """The next frame's `lines` and its time in seconds, as `LiveScan.tell` takes them; None to end."""


def _frameless(shape: Any, kind: str, **geometry: Any) -> Scan:
    if kind not in MODALITIES:
        raise InputError(f"kind must be one of {', '.join(MODALITIES)}, not {kind!r}")
    sizes = tuple(shape) if np.ndim(shape) == 1 else ()
    if len(sizes) != 2 or not all(
        isinstance(n, Integral) and _FEWEST_SAMPLES <= int(n) <= 4 * MOST_LINES for n in sizes
    ):
        raise InputError(
            f"shape must be two whole numbers from {_FEWEST_SAMPLES} to {4 * MOST_LINES}, not {shape!r}"
        )
    given = {name: value for name, value in geometry.items() if value is not None}
    return MODALITIES[kind].geometry((int(sizes[0]), int(sizes[1])), **given)


class _Answers:
    """Checks what a scanner tells before the loop hears it, so that a refused frame can be told again."""

    def __init__(self, recording: Scan) -> None:
        self._recording, self._last_s = recording, -np.inf

    def checked(self, values: ArrayLike, count: int, time_s: float | None) -> Answer:
        array = np.asarray(values)
        if array.dtype.kind not in "fiuc" or not np.isfinite(array).all():
            raise InputError("the values must be finite numbers")
        array = self._recording.modality.check_values(self._recording, array, count)
        if time_s is None:
            return Answer(array, np.nan)
        if not (isinstance(time_s, Real) and self._last_s < float(time_s) < np.inf):
            raise InputError(
                f"time_s must be the frame's time in seconds, and later than the last, not {time_s!r}"
            )
        self._last_s = float(time_s)
        return Answer(array, self._last_s)


class LiveScan:
    """The loop for a scanner that the caller drives: `ask` for lines, acquire them, and `tell` their values.

    For echo, `shape` is (depths, lines), `angles` are the sector's edges in radians from straight down, and
    `depth_cm` its near and far edge; without that, lengths are in samples. With `kind="kspace"`, `shape` is
    (ky, kx), and `field_cm` the field of view. For several coils, `calibration` is their fully sampled centre
    of k-space, complex (coils, ky, kx). The other keywords are the fields of `Settings`.
    """

    def __init__(self, shape: tuple[int, int], *, kind: str = "echo", **keywords: Any) -> None:
        recording = _frameless(shape, kind, **{name: keywords.pop(name, None) for name in _GEOMETRY})
        self.run: Run = Run(recording, Settings.of(**keywords))
        """The frames so far, with no reference."""
        modality, settings = recording.modality, self.run.settings
        self._loop = Loop(modality.perception(recording, settings), settings, recording.line_count)
        self.run.models = modality.model_hashes(settings)
        self._answers, self._asked = _Answers(recording), False

    def ask(self) -> np.ndarray:
        """int (K,): the lines of the next frame, in rising order. They stay the same until they are told."""
        if len(self.run.steps) == self.run.planned_frames:
            raise InputError(f"the scan was to end after {len(self.run.steps)} frames")
        lines, self._asked = self._loop.ask(), True
        return lines

    def tell(self, values: ArrayLike, time_s: float | None = None) -> Step:
        """Echo: (depths, K) grey levels in 0..1. k-space: complex (K, kx), or (K, coils, kx).

        Lines are in the order asked. `time_s` is when the frame was acquired, on any clock. Without it
        there is no heart rate.
        """
        if not self._asked:
            raise InputError("ask for a frame's lines before telling their values")
        answer = self._answers.checked(values, len(self._loop.ask()), time_s)
        step, belief = self._loop.tell(*answer)
        self._asked = False
        return self.run.keep(step, with_values(belief, answer))

    def change(self, **settings: Any) -> None:
        """Change the budget, policy or another live setting, from the next frame asked for."""
        self._loop.plan.change(**settings)

    def __repr__(self) -> str:
        return f"<LiveScan of {self.run!r}>"


class ScannerSource:
    """A user's `Scanner` as the source of `Run.scan`."""

    def __init__(self, given: Any) -> None:
        """`given` is a scanner, its class, a function that makes one, or the import path of any of them."""
        found, self._name = instance(given, "acquire"), code_name(given)
        self._scanner: Scanner = found if hasattr(found, "acquire") else found()
        if not (hasattr(self._scanner, "acquire") and hasattr(self._scanner, "shape")):
            raise InputError(f"{self._name}: a scanner must have a shape and an acquire method")
        geometry = {name: getattr(self._scanner, name, None) for name in _GEOMETRY}
        recording = _frameless(self._scanner.shape, getattr(self._scanner, "kind", "echo"), **geometry)
        self.recording: Scan = replace(recording, notes=tuple(getattr(self._scanner, "notes", ())))  # type: ignore[type-var]
        self._answers = _Answers(self.recording)

    def available(self, frame: int) -> None:
        return None

    def acquire(self, frame: int, lines: np.ndarray) -> Answer | None:
        if (told := self._scanner.acquire(lines)) is None:
            return None
        values, time_s = told if isinstance(told, tuple) and len(told) == 2 else (told, None)
        try:
            return self._answers.checked(values, len(lines), time_s)
        except InputError as error:
            raise error.at(f"{self._name}, frame {frame}") from None

    def join(self, frame: int, step: Step) -> Step:
        return step
