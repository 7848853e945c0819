"""Opening an input the way its user describes it."""

from dataclasses import dataclass
from pathlib import Path

from workbench.core.errors import InputError
from workbench.core.fields import setting
from workbench.core.modality import Scan
from workbench.core.text_forms import is_import_path
from workbench.echo.sector import Sector
from workbench.export.saved_run import is_saved_run, load_run
from workbench.io import Hints, open_input


@dataclass(frozen=True)
class InputOptions(Hints):
    cm_per_pixel: float | None = setting(
        None, "The height of a pixel in cm. This overrides the file's scale."
    )
    fps: float | None = setting(None, "The acquisition's frames per second. This overrides the file's rate.")
    sector: str | None = setting(
        None,
        "Overrides the detected sector. Give seven numbers with commas, as `info` shows them: the apex's row "
        "and column, the left and right angle in radians, the near and far radius, and the pixel aspect.",
    )


def format_sector(sector: Sector) -> str:
    return ",".join(f"{value:.9g}" for value in (*sector.apex, *sector.angles, *sector.radii, sector.aspect))


def parse_sector(text: str) -> Sector:
    try:
        row, column, left, right, near, far, aspect = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"sector must be seven numbers with commas, not {text!r}") from None
    return Sector((row, column), (left, right), (near, far), aspect)


def open_recording(path: Path, options: InputOptions, limit: int | None = None) -> Scan:
    """The first `limit` frames of a clip or a scan, or the recording inside a saved run."""
    sector = parse_sector(options.sector) if options.sector else None
    if not is_saved_run(path):
        return calibrated(open_input(path, limit, options, sector), options)
    if sector:
        raise InputError(f"{path}: a saved run holds no pixels beyond its sector; open the clip itself")
    return calibrated(load_run(path).recording, options)


def calibrated(recording: Scan, options: InputOptions) -> Scan:
    return recording.modality.calibrated(recording, options.cm_per_pixel, options.fps)


def names_scanner(path: Path) -> bool:
    """Whether an input is the import path of a live scanner, rather than a file."""
    return is_import_path(str(path)) and not path.exists()
