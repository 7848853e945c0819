"""Model-labelled calipers on the public long-axis clips: two independent passes."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.recording import Recording

_FOLDER = Path(__file__).with_name("labels")
_POINTS = ("septum_rv", "septum_lv", "wall_lv", "wall_outer")


class Label(NamedTuple):
    frame: int
    points: np.ndarray
    """(4, 2) rows and columns of the file, nearest the probe first."""

    def lvid(self, recording: Recording) -> float:
        """In the recording's unit."""
        down, right = self.points[2] - self.points[1]
        return float(np.hypot(down, right * recording.sector.aspect) * recording.unit_per_pixel)


def read_labels() -> dict[str, dict[str, list[Label]]]:
    """By file name, then by phase ("ED" or "ES"): a label from each pass."""
    labels: dict[str, dict[str, list[Label]]] = {}
    for path in sorted(_FOLDER.glob("pass_*.csv")):
        for row in csv.DictReader(path.read_text().splitlines()):
            points = np.array([[row[f"{name}_row"], row[f"{name}_column"]] for name in _POINTS], float)
            labels.setdefault(row["clip"], {}).setdefault(row["phase"], []).append(
                Label(int(row["frame"]), points)
            )
    return labels


def patient_of(name: str) -> str:
    """The two Acuson clips are one patient at rest and under stress."""
    return "acuson" if name.startswith("acuson") else name
