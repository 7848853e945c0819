"""What the window has open."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sample_data.samples import SAMPLES, open_file_or_sample
from workbench import InputError, KSpace, Recording, Run, Settings, load_run
from workbench.api.opening import InputOptions
from workbench.core.modality import Scan
from workbench.core.pictures import Pictures
from workbench.export.provenance import flags
from workbench.export.saved_run import is_saved_run, load_pins, load_view
from workbench.io import Ambiguous
from workbench.io.study import StudyClip, clips_in, is_study


@dataclass(frozen=True, eq=False)
class Source:
    recording: Scan
    path: Path
    """The clip, scan, saved run or sample that it was read from."""
    options: InputOptions = field(default_factory=InputOptions)
    saved: Run | None = None
    slice: int | None = None
    """Of an MRI scan; the middle one if left out."""
    pinned: tuple[Run, ...] = ()
    """The runs that were pinned when `saved` was."""
    view: dict[str, Any] = field(default_factory=dict)
    """How the window showed `saved`."""

    def __post_init__(self) -> None:
        if self.slice is None and isinstance(self.recording, KSpace):
            object.__setattr__(self, "slice", len(self.recording.images) // 2)

    @cached_property
    def pictures(self) -> Pictures:
        return self.recording.modality.pictures(self.recording, Settings(slice=self.slice))

    @cached_property
    def clip(self) -> Path | None:
        """The file, if it is an echo clip with a screen to show."""
        is_clip = (
            self.path not in SAMPLES and isinstance(self.recording, Recording) and not is_saved_run(self.path)
        )
        return self.path if is_clip else None

    @property
    def is_kspace(self) -> bool:
        return isinstance(self.recording, KSpace)

    @property
    def opens_on_masks(self) -> bool:
        return self.is_kspace and self.recording.frame_count > 1 and not self.saved

    @property
    def flags(self) -> list[str]:
        return flags({name: value for name, value in vars(self.options).items() if value is not None})


def open_source(path: Path, options: InputOptions | None = None) -> Source:
    """A clip, a scan or a saved run."""
    options = options or InputOptions()
    if is_saved_run(path) and options == InputOptions():
        run, view = load_run(path), load_view(path)
        pinned = (*load_pins(run, path), *([run] if view.get("pinned") else []))
        return Source(
            run.recording,
            path,
            saved=run,
            slice=getattr(run.settings, "slice", None),
            pinned=pinned,
            view=view,
        )
    return Source(open_file_or_sample(path, options), path, options)


Opened = Source | list[StudyClip] | Ambiguous
"""An input; or what the user must first choose from: a study's clips, or the ways to read a file."""


def open_or_ask(path: Path, options: InputOptions | None = None) -> Opened:
    try:
        return open_source(path, options)
    except Ambiguous as doubt:
        return doubt
    except InputError:
        if is_study(path) and not is_saved_run(path) and (clips := clips_in(path)):
            return clips
        raise
