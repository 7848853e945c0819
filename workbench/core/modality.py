"""What echo and k-space each provide, so that nothing else has to ask which of them it holds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from workbench.core.errors import InputError
from workbench.core.perception import Perception
from workbench.core.settings import LoopSettings
from workbench.core.step import Problem, Step
from workbench.core.trace import Trace

if TYPE_CHECKING:
    from workbench.core.pictures import Pictures
    from workbench.core.run import Run
    from workbench.core.source import Source


class Quantity(NamedTuple):
    name: str
    unit: str

    @property
    def is_length(self) -> bool:
        return self.unit in ("cm", "px")


class Scan(Protocol):
    """An echo recording or an MRI scan. That of a live run has its geometry and no frames."""

    @property
    def modality(self) -> "Modality": ...
    @property
    def frame_count(self) -> int: ...
    @property
    def line_count(self) -> int: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def times_s(self) -> np.ndarray | None: ...
    @property
    def fps(self) -> float | None: ...
    @property
    def cm_per_pixel(self) -> tuple[float, float] | None: ...
    @property
    def notes(self) -> tuple[str, ...]: ...


class Modality(ABC):
    """Holds no state. Only `perception`, `replay` and `model_hashes` may import torch."""

    name: ClassVar[str]
    """As stored with a run."""
    title: ClassVar[str]
    """As written in a sentence."""
    measures: ClassVar[tuple[str, ...]]
    """The names of a step's values."""
    settings_type: ClassVar[type[LoopSettings]]
    step_type: ClassVar[type[Step]]
    problems: ClassVar[tuple[Problem, ...]]

    def accept(self, settings: LoopSettings) -> LoopSettings:
        """This modality's own settings. Any other that is not at its default is refused."""
        return self.settings_type.accept(settings, self.title)

    # Scanning.

    @abstractmethod
    def geometry(self, shape: tuple[int, int], **given: Any) -> Scan:
        """The frameless scan of a live run, from the keywords of `LiveScan`."""

    @abstractmethod
    def check_values(self, recording: Any, values: np.ndarray, count: int) -> np.ndarray:
        """A scanner's `count` lines as the loop takes them, or else an InputError."""

    @abstractmethod
    def perception(self, recording: Any, settings: Any) -> Perception: ...

    @abstractmethod
    def replay(self, recording: Any, settings: Any, perception: Any) -> "Source":
        """The recording as a source, which also computes the reference."""

    def examine(self, recording: Any) -> None:  # noqa: B027
        """Cache in the recording what its scans and summaries all need, before it goes to another process."""

    def is_still(self, recording: Any, settings: Any) -> bool:
        """Whether the scan is a single picture, which is acquired whole: no earlier frame could guide it."""
        return False

    def model_hashes(self, settings: Any) -> dict[str, str]:
        """SHA-256 of each model, by its role."""
        return {}

    @abstractmethod
    def calibrated(self, recording: Any, cm_per_pixel: float | None, fps: float | None) -> Scan:
        """With the user's own scale or rate, where either is given."""

    def corrected_steps(self, run: "Run") -> dict[int, Step]:
        """By frame: the steps that the run's corrections change."""
        raise InputError(f"corrections do not apply to {self.title}")

    # Quantities and words.

    @abstractmethod
    def quantity(self, run: "Run") -> Quantity:
        """What the first trace holds."""

    def plotted(self, run: "Run", frames: range) -> tuple[Trace, Quantity]:
        """The trace that says most about a run."""
        return Trace.of(run.steps[frames.start : frames.stop]), self.quantity(run)

    def columns(self, run: "Run") -> dict[str, Any]:
        """Those of the run's table that only this modality has."""
        return {}

    @abstractmethod
    def describe(self, recording: Any) -> dict[str, Any]:
        """What `linewise info` adds for this modality, as JSON values."""

    @abstractmethod
    def summary(self, run: "Run") -> tuple[dict[str, Any], list[str]]:
        """The entries that this modality adds to a run's summary, and its warnings."""

    @abstractmethod
    def line_bytes(self, recording: Any) -> int: ...

    def score(self, run: "Run", summary: Mapping[str, Any]) -> tuple[float | None, str]:
        """The error that runs are compared by, and its unit."""
        return summary["mae_all"], summary["unit"]

    @abstractmethod
    def outcome(self, summary: Mapping[str, Any]) -> str:
        """What a reliable run found, in a sentence or two."""

    def reading(self, run: "Run", step: Any) -> str:
        """What a reliable frame found."""
        name, unit = self.quantity(run)
        value, margin = {"cm": (".2f", ".2f"), "px": (".0f", ".0f")}.get(unit, (".4g", ".2g"))
        # The band is the distance from the full scan, and "± 0" would claim that the full scan is exact.
        band = "" if step.lines.all() else f" ± {step.margin[0]:{margin}}"
        return f"{name} {step.estimate[0]:{value}}{band} {unit}"

    @abstractmethod
    def pictures(self, recording: Any, settings: Any) -> "Pictures": ...

    # Storage.

    def scanned_part(self, recording: Any, settings: Any) -> Scan:
        """What a saved run keeps of its recording."""
        return recording

    @abstractmethod
    def restore(self, about: Mapping[str, Any], **parts: Any) -> Scan:
        """A recording from its description and the fields that all recordings store alike."""
