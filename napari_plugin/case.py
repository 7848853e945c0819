"""What the window has open."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sample_data.samples import open_with_scanner
from workbench import InputError, Run, Settings, load_run
from workbench.api.live import ScannerSource
from workbench.api.opening import InputOptions
from workbench.core.modality import Scan
from workbench.core.pictures import Pictures
from workbench.export.provenance import flags
from workbench.export.saved_run import is_saved_run, load_pins, load_view
from workbench.io import Ambiguous
from workbench.io.study import StudyClip, clips_in, is_study


@dataclass(frozen=True, eq=False)
class Case:
    recording: Scan
    path: Path
    """The clip, scan, saved run or sample that it was read from, or a scanner's import path."""
    options: InputOptions = field(default_factory=InputOptions)
    scanner: ScannerSource | None = None
    saved: Run | None = None
    slice: int | None = None
    """Of an MRI scan; the middle one if left out."""
    pinned: tuple[Run, ...] = ()
    """The runs that were pinned when `saved` was."""
    view: dict[str, Any] = field(default_factory=dict)
    """How the window showed `saved`."""

    @cached_property
    def pictures(self) -> Pictures:
        return self.recording.modality.pictures(self.recording, Settings(slice=self.slice))

    @property
    def can_scan(self) -> bool:
        """A saved live run has neither full frames nor its scanner."""
        return bool(self.scanner or self.recording.frame_count)

    @property
    def flags(self) -> list[str]:
        return flags({name: value for name, value in vars(self.options).items() if value is not None})


def open_case(path: Path, options: InputOptions | None = None) -> Case:
    """A clip, a scan, a live scanner or a saved run."""
    options = options or InputOptions()
    if is_saved_run(path) and options == InputOptions():
        run, view = load_run(path), load_view(path)
        pinned = (*load_pins(run, path), *([run] if view.get("pinned") else []))
        scanned_slice = run.settings.given().get("slice")
        return Case(run.recording, path, saved=run, slice=scanned_slice, pinned=pinned, view=view)
    recording, scanner = open_with_scanner(path, options)
    return Case(recording, path, options, scanner)


Opened = Case | list[StudyClip] | Ambiguous
"""An input; or what the user must first choose from: a study's clips, or the ways to read a file."""


def open_or_ask(path: Path, options: InputOptions | None = None) -> Opened:
    try:
        return open_case(path, options)
    except Ambiguous as doubt:
        return doubt
    except InputError:
        if is_study(path) and not is_saved_run(path) and (clips := clips_in(path)):
            return clips
        raise
