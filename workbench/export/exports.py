"""Every way to turn a run into one file."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from workbench.core.errors import InputError
from workbench.core.run import Run
from workbench.export.arrays import write_arrays
from workbench.export.corrections_table import write_corrections
from workbench.export.files import new_file
from workbench.export.tables import write_beats, write_trace

PRINT_DPI = 300


# These three import matplotlib or PyAV, which a compute server may lack.
def _figure(run: Run, path: Path, frame: int | None) -> None:
    from workbench.export.figure import write_figure

    write_figure(run, path, frame, PRINT_DPI)


def _report(run: Run, path: Path, _frame: int | None) -> None:
    from workbench.export.report import write_report

    write_report(run, path)


def _movie(run: Run, path: Path, _frame: int | None) -> None:
    from workbench.export.movie import write_movie

    write_movie(run, path)


class Export(NamedTuple):
    suffixes: tuple[str, ...]
    write: Callable[[Run, Path, int | None], None]
    """(run, file, the frame that the user chose)."""
    needs_lengths: bool = False
    needs_clip: bool = False
    needs_corrections: bool = False

    def refusal(self, run: Run) -> str | None:
        if self.needs_lengths and not run.quantity.is_length:
            return "only a run that measures an echo's ventricle has beats to report"
        if self.needs_corrections and not run.corrections:
            return "the run has no corrections"
        return (
            "a single picture has no beats; export its report" if self.needs_clip and run.is_still else None
        )

    def suits(self, run: Run) -> bool:
        return self.refusal(run) is None


EXPORTS = {
    "figure": Export((".png", ".svg", ".pdf"), _figure),
    "report": Export((".pdf",), _report, needs_lengths=True),
    "movie": Export((".mp4", ".gif"), _movie),
    "trace": Export((".csv",), lambda run, path, _: write_trace(run, path)),
    "beats": Export(
        (".csv",), lambda run, path, _: write_beats(run, path), needs_lengths=True, needs_clip=True
    ),
    "corrections": Export(
        (".csv",), lambda run, path, _: write_corrections(run, path), needs_corrections=True
    ),
    "arrays": Export((".npz",), lambda run, path, _: write_arrays(run, path)),
}
"""A suffix alone means the first kind that has it."""


def export_for(path: Path, what: str | None) -> Export:
    """The kind that is named, or else the first with the file's suffix."""
    if what is not None and what not in EXPORTS:
        raise InputError(f"an export is one of {', '.join(EXPORTS)}, not {what!r}")
    kinds = [EXPORTS[what]] if what else list(EXPORTS.values())
    if not (fitting := [kind for kind in kinds if path.suffix.lower() in kind.suffixes]):
        suffixes = dict.fromkeys(suffix for kind in kinds for suffix in kind.suffixes)
        raise InputError(f"{path}: the name must end in {', '.join(suffixes)}")
    return fitting[0]


def export_run(
    run: Run, path: str | Path, what: str | None = None, *, frame: int | None = None, overwrite: bool = False
) -> None:
    """Write one of EXPORTS. `frame` chooses a figure's pictures."""
    path = Path(path)
    export = export_for(path, what)
    if not 0 <= (frame or 0) < len(run.steps):
        raise InputError(f"{path}: frame {frame or 0} has not been scanned")
    if refusal := export.refusal(run):
        raise InputError(f"{path}: {refusal}")
    with new_file(path, overwrite) as partial:
        export.write(run, partial, frame)
