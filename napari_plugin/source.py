"""What the window has open."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workbench import Recording, Run, load_run, read
from workbench.echo.fan import Fan
from workbench.export.saved_run import is_saved_run


@dataclass(frozen=True, eq=False)
class Source:
    recording: Recording
    clip: Path | None = None
    """The file it was read from; None for the sample and for saved runs."""
    saved: Run | None = None

    @cached_property
    def fan(self) -> Fan:
        return Fan(self.recording)


def open_source(path: Path | None) -> Source:
    """A clip, a saved run or, without a path, the sample."""
    if path is None:
        from sample_data.samples import echo_sample  # needs torch, which is slow to import

        return Source(echo_sample())
    if is_saved_run(path):
        run = load_run(path)
        return Source(run.recording, saved=run)
    return Source(read(path), clip=path)
