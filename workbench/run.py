"""A scan's settings, steps and provenance: the only input to figures and exports."""

import shutil
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from workbench.recording import Recording
from workbench.settings import Settings
from workbench.step import Belief, Step
from workbench.trace import Trace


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
        np.savez(self.path(frame), **vars(belief))


@dataclass(eq=False)
class Run:
    recording: Recording
    settings: Settings
    """At the start; each step has its own."""
    steps: list[Step] = field(default_factory=list)
    beliefs: Beliefs = field(default_factory=Beliefs)
    models: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each model, by its role."""

    def scan(self, live: Callable[[], Settings] | None = None) -> Iterator[Step]:
        """Run the loop from the first frame, keeping each step. Stopping early leaves a valid run."""
        # Imported here, so that opening a saved run does not wait for torch.
        from workbench.echo.tasks import task_model
        from workbench.loop import scan
        from workbench.models.store import model_hash

        names = {"prior": self.settings.prior, "task": task_model(self.settings)}
        self.models = {role: model_hash(name) for role, name in names.items()}
        self.steps = []
        for step, belief in scan(self.recording, self.settings, live):
            self.beliefs[len(self.steps)] = belief
            self.steps.append(step)
            yield step

    @property
    def planned_frames(self) -> int:
        return len(self.recording.frames[: self.settings.frames])

    @property
    def times_s(self) -> np.ndarray | None:
        return None if self.recording.times_s is None else self.recording.times_s[: len(self.steps)]

    @property
    def lines(self) -> np.ndarray:
        """bool (frames, lines): every line that was acquired."""
        return np.array([step.lines for step in self.steps], bool).reshape(
            -1, self.recording.frames.shape[-1]
        )

    def trace(self, measure: str = "lvid") -> Trace:
        return Trace.of(self.steps, measure)
