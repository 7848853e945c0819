"""A scan's settings, steps and provenance: the only input to figures and exports."""

import json
import shutil
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from workbench.core.settings import LIVE_FIELDS, Settings, is_import_path
from workbench.core.step import Belief, EchoStep, KSpaceStep, Step
from workbench.core.trace import Trace
from workbench.echo.recording import Recording
from workbench.mri.kspace import KSpace

Scan = TypeVar("Scan", bound=Recording | KSpace)
StepType = TypeVar("StepType", bound=Step)


class Beliefs:
    """A file for each step's images, so that memory does not grow with a run's length."""

    def __init__(self, source: Path | None = None) -> None:
        """A private copy of the folder `source`, which later saves over it cannot disturb; or none yet."""
        self.folder = Path(mkdtemp(prefix="linewise-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if source is not None:
            shutil.copytree(source, self.folder, dirs_exist_ok=True)

    def path(self, frame: int) -> Path:
        return self.folder / f"{frame:06}.npz"

    def __getitem__(self, frame: int) -> Belief:
        with np.load(self.path(frame)) as stored:
            return Belief(**stored)

    def __setitem__(self, frame: int, belief: Belief) -> None:
        np.savez(
            self.path(frame), **{name: image for name, image in vars(belief).items() if image is not None}
        )


class Quantity(NamedTuple):
    name: str
    unit: str


@dataclass(eq=False)
class Run(Generic[Scan, StepType]):
    recording: Scan
    settings: Settings
    """At the start; each step has its own."""
    steps: list[StepType] = field(default_factory=list)
    beliefs: Beliefs = field(default_factory=Beliefs)
    models: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each model, by its role."""
    excluded_beats: set[int] = field(default_factory=set)
    """The end-diastolic frames of beats that the user left out of the averages."""
    replayed: int = 0
    """Frames before this one follow `settings` alone, and no live change."""
    view: dict[str, Any] = field(default_factory=dict)
    """How a window last showed the run, as JSON values."""

    def scan(self, live: Callable[[], Settings] | None = None) -> Iterator[StepType]:
        """Run the loop from the first frame, keeping each step. Stopping early leaves a valid run."""
        # Imported here, so that opening a saved run does not wait for torch.
        from workbench.core.loop import scan
        from workbench.echo.tasks import model_hashes

        if isinstance(self.recording, Recording):
            self.models = model_hashes(self.settings)
        self.steps = []

        def wanted() -> Settings | None:
            return live() if live and len(self.steps) >= self.replayed else None

        for step, belief in scan(self.recording, self.settings, wanted):
            self.beliefs[len(self.steps)] = belief
            self.steps.append(step)  # type: ignore[arg-type]
            yield self.steps[-1]

    def settings_until(self, frame: int | None = None) -> Settings:
        """Settings that repeat the steps before `frame`, with the changes that were made on the way."""
        used = [step.settings for step in self.steps[:frame]] or [self.settings]
        changes = {
            index: {
                name: getattr(new, name) for name in LIVE_FIELDS if getattr(new, name) != getattr(old, name)
            }
            for index, (old, new) in enumerate(pairwise(used), start=1)
            if new != old
        }
        return replace(used[0], changes=json.dumps(changes) if changes else None)

    def branch(self, frame: int) -> "Run[Scan, StepType]":
        """A new run whose scan repeats this one up to `frame`, and takes live settings from there on."""
        return Run(self.recording, self.settings_until(frame), replayed=min(frame, len(self.steps)))

    @property
    def planned_frames(self) -> int:
        return len(range(self.recording.frame_count)[: self.settings.frames])

    @property
    def times_s(self) -> np.ndarray | None:
        return None if self.recording.times_s is None else self.recording.times_s[: len(self.steps)]

    @property
    def lines(self) -> np.ndarray:
        """bool (frames, lines): every line that was acquired."""
        return np.array([step.lines for step in self.steps], bool).reshape(-1, self.recording.line_count)

    @property
    def measures_lengths(self) -> bool:
        return isinstance(self.recording, Recording) and not is_import_path(self.settings.task)

    @property
    def quantity(self) -> Quantity:
        """What the first trace holds."""
        if isinstance(self.recording, KSpace):
            return Quantity("Region mean" if self.settings.region else "Image mean", "a.u.")
        if not self.measures_lengths:
            return Quantity(self.settings.task.rpartition(":")[2], "a.u.")
        return Quantity("Distance" if self.settings.calipers else "LVID", self.recording.unit)

    @property
    def band_name(self) -> str:
        return "1 SD of samples" if self.settings.band == "samples" else "90% band"

    @property
    def shows_error(self) -> bool:
        """Whether the run is for a whole MR image, whose error says more than its mean."""
        return isinstance(self.recording, KSpace) and self.settings.region is None

    @property
    def last_reliable_frame(self) -> int:
        """The last frame of all, if none is reliable."""
        frames = range(len(self.steps))[::-1]
        return next((frame for frame in frames if not self.steps[frame].problem), len(frames) - 1)

    def reading(self, frame: int) -> str:
        """One frame's result in words."""
        step, (name, unit) = self.steps[frame], self.quantity
        if step.problem:
            return f"Unreliable: {step.problem}"
        if self.shows_error and isinstance(step, KSpaceStep):
            return f"Image error {step.error:.1%}"
        value, margin = {"cm": (".2f", ".2f"), "px": (".0f", ".0f")}.get(unit, (".4g", ".2g"))
        return f"{name} {step.estimate[0]:{value}} ± {step.margin[0]:{margin}} {unit}"

    def trace(self, measure: str = "lvid") -> Trace:
        """For k-space and for a user's task, "lvid" is the first value."""
        return Trace.of(self.steps, measure)


EchoRun = Run[Recording, EchoStep]
KSpaceRun = Run[KSpace, KSpaceStep]
