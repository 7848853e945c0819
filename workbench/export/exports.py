"""Every way to turn a run into one file."""

from pathlib import Path

from workbench.core.errors import InputError
from workbench.core.run import Run
from workbench.export.arrays import write_arrays
from workbench.export.files import new_file
from workbench.export.tables import write_beats, write_trace

EXPORTS = {
    "figure": (".png", ".svg", ".pdf"),
    "report": (".pdf",),
    "movie": (".mp4", ".gif"),
    "trace": (".csv",),
    "beats": (".csv",),
    "arrays": (".npz",),
}
"""The suffixes of each kind. A suffix alone means the first kind that has it."""
PRINT_DPI = 300


def export_run(
    run: Run, path: str | Path, what: str | None = None, *, frame: int | None = None, overwrite: bool = False
) -> None:
    """Write one of EXPORTS. `frame` chooses a figure's pictures."""
    path = Path(path)
    if what is not None and what not in EXPORTS:
        raise InputError(f"an export is one of {', '.join(EXPORTS)}, not {what!r}")
    kinds = [what] if what else list(EXPORTS)
    what = next((kind for kind in kinds if path.suffix.lower() in EXPORTS[kind]), None)
    if what is None:
        suffixes = dict.fromkeys(suffix for kind in kinds for suffix in EXPORTS[kind])
        raise InputError(f"{path}: the name must end in {', '.join(suffixes)}")
    if not 0 <= (frame or 0) < len(run.steps):
        raise InputError(f"{path}: frame {frame or 0} has not been scanned")
    if what in ("report", "beats") and not run.measures_lengths:
        raise InputError(f"{path}: only a run that measures an echo's ventricle has beats to report")
    with new_file(path, overwrite) as partial:
        if what == "figure":
            from workbench.export.figure import write_figure

            write_figure(run, partial, frame, PRINT_DPI)
        elif what == "report":
            from workbench.export.report import write_report

            write_report(run, partial)
        elif what == "movie":
            from workbench.export.movie import write_movie

            write_movie(run, partial)
        else:
            {"trace": write_trace, "beats": write_beats, "arrays": write_arrays}[what](run, partial)
