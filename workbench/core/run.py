"""A scan's settings, steps, corrections and provenance: the only input to figures and exports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.core.beliefs import Beliefs
from workbench.core.corrections import Corrections, Remarks
from workbench.core.errors import InputError
from workbench.core.modality import Modality, Quantity, Scan
from workbench.core.run_table import run_columns
from workbench.core.settings import LoopSettings
from workbench.core.source import Source, Steering, scan
from workbench.core.step import LateBelief, Step
from workbench.core.text_forms import code_name
from workbench.core.timing import mean_rate
from workbench.core.trace import Trace
from workbench.core.trace_plot import draw_run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(eq=False, repr=False)
class Run[ScanType: Scan, SettingsType: LoopSettings, StepType: Step]:
    recording: ScanType
    settings: SettingsType
    """At the start, and only those of the recording's modality; each step has its own."""
    steps: list[StepType] = field(default_factory=list)
    beliefs: Beliefs = field(default_factory=Beliefs)
    models: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each model, by its role."""
    excluded_beats: set[int] = field(default_factory=set)
    """The end-diastolic frames of beats that the user left out of the averages."""
    corrections: Corrections = field(default_factory=Corrections)
    """Set by `correct`. The steps' references have them applied."""
    uncorrected: dict[int, StepType] = field(default_factory=dict)
    """By frame: the steps that corrections have replaced."""
    remarks: Remarks = Remarks()  # noqa: RUF009
    retired_settings: dict[str, Any] = field(default_factory=dict)
    """Those with which an earlier release made the run, and which this one no longer offers."""

    def __post_init__(self) -> None:
        self.settings = self.modality.accept(self.settings)  # type: ignore[assignment]

    def scan(self, steering: Steering | None = None, source: Source | None = None) -> Iterator[StepType]:
        """Fill the run from its first frame. Stopping early leaves a valid run."""
        models = self.modality.model_hashes(self.settings)
        yield from self.fill(scan(self.recording, self.settings, steering, source), models)

    def fill(self, frames: Iterable[tuple[Step, LateBelief]], models: dict[str, str]) -> Iterator[StepType]:
        """Put these `frames`, which these `models` made, in place of the run's own."""
        try:
            for frame, (step, belief) in enumerate(frames):
                if frame == 0:
                    self.steps, self.uncorrected, self.models, self.retired_settings = [], {}, models, {}
                yield self.keep(step, belief)
        finally:
            self._settle()

    def keep(self, step: Step, belief: LateBelief) -> StepType:
        self._settle()
        # The images go first, since a window on another thread shows every step that it finds.
        self.beliefs.begin(len(self.steps), belief)
        self.steps.append(step)  # type: ignore[arg-type]
        return self.steps[-1]

    def _settle(self) -> None:
        """A step whose images could not be written is given up, so that the rest can still be saved."""
        try:
            self.beliefs.finish()
        except Exception:
            del self.steps[-1:]
            raise

    def correct(self, corrections: Corrections) -> None:
        """Put these in place of the run's earlier corrections."""
        steps, self.corrections = self.uncorrected_steps, corrections
        changed = self.modality.corrected_steps(self) if corrections else {}
        # In place, and frame by frame: a paused scan goes on appending to this list.
        for frame in {*self.uncorrected, *changed}:
            self.steps[frame] = changed.get(frame, steps[frame])  # type: ignore[assignment]
        self.uncorrected = {frame: steps[frame] for frame in sorted(changed)}

    @property
    def uncorrected_steps(self) -> list[StepType]:
        return [self.uncorrected.get(frame, step) for frame, step in enumerate(self.steps)]

    def settings_until(self, frame: int | None = None) -> SettingsType:
        """Settings that repeat the steps before `frame`, with the changes that were made on the way."""
        used = [step.settings for step in self.steps[:frame]] or [self.settings]
        changes = {
            index: {name: value for name, value in new.live_values().items() if value != getattr(old, name)}
            for index, (old, new) in enumerate(pairwise(used), start=1)
            if new is not old and new != old
        }
        return replace(used[0], changes=changes)  # type: ignore[return-value]

    @property
    def modality(self) -> Modality:
        return self.recording.modality

    @property
    def is_live(self) -> bool:
        """Whether the lines came from a scanner, so that there is no full scan and no reference."""
        return not self.recording.frame_count

    @property
    def is_still(self) -> bool:
        """Whether a single picture is measured on its full scan. Some saved runs took few lines of one."""
        return self.modality.is_still(self.recording, self.settings) and bool(self.lines.all())

    @property
    def planned_frames(self) -> int | None:
        """None for a live run that goes on until it is stopped."""
        limit = self.settings.frames
        return limit if self.is_live else len(range(self.recording.frame_count)[:limit])

    @property
    def times_s(self) -> np.ndarray | None:
        """(frames,) seconds from the first frame; None without true timing."""
        if not self.is_live:
            return None if self.recording.times_s is None else self.recording.times_s[: len(self.steps)]
        times = np.array([step.time_s for step in self.steps])
        return times - times[0] if len(times) and np.isfinite(times).all() else None

    @property
    def fps(self) -> float | None:
        """Frames a second at which the run was acquired."""
        return mean_rate(self.times_s) if self.is_live else self.recording.fps

    @property
    def lines(self) -> np.ndarray:
        """bool (frames, lines): every line that was acquired."""
        return np.array([step.lines for step in self.steps], bool).reshape(-1, self.recording.line_count)

    @property
    def quantity(self) -> Quantity:
        """What the first trace holds."""
        return self.modality.quantity(self)

    @property
    def last_reliable_frame(self) -> int:
        """The last frame of all, if none is reliable."""
        frames = range(len(self.steps))[::-1]
        return next((frame for frame in frames if not self.steps[frame].problem), len(frames) - 1)

    def trace(self, name: str | None = None) -> Trace:
        """One of the modality's measures: "lvid", "ivs" or "lvpw" for echo. By default the first."""
        names = self.modality.measures
        if name is not None and name not in names:
            raise InputError(f"a trace of {self.modality.title} is one of {', '.join(names)}, not {name!r}")
        trace = Trace.of(self.steps, names.index(name) if name else 0)
        # A still is its own reference, so it has no error to score.
        return replace(trace, sound=np.zeros_like(trace.sound)) if self.is_still else trace

    def table(self) -> "DataFrame":
        """A row a frame, with the columns of `trace.csv`."""
        from pandas import DataFrame

        return DataFrame(run_columns(self))

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """The trace with its band and reference, on `axes` or in a new pyplot figure."""
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.subplots(figsize=(8, 3), layout="constrained")[1]
        draw_run(self, axes)
        return axes

    def __repr__(self) -> str:
        if self.is_still and self.steps:
            return f"<Run: a still, {self.steps[0].problem or self.modality.reading(self, self.steps[0])}>"
        trace, (name, unit) = self.trace(), self.quantity
        parts = [f"{len(self.steps)} frames of {'live ' * self.is_live}{self.modality.title}"]
        if self.steps:
            count = self.lines.sum(axis=1).mean()
            parts += [
                f"{count:.3g} of {self.recording.line_count} lines by {code_name(self.settings.policy)}"
            ]
            parts += [f"{trace.reliable_share:.0%} reliable"]
        if trace.mae is not None:
            parts += [f"{name} error {trace.mae:.2g} {unit}"]
        return f"<Run: {', '.join(parts)}>"
