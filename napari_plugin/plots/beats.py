"""Each beat's quantities, and their average."""

from qtpy.QtCore import Signal

from napari_plugin.plots.tables import TickTable
from workbench import Run
from workbench.echo.beat_table import QUANTITIES, BeatTable


class BeatsTab(TickTable):
    counted = Signal(int, bool)
    """A beat's end-diastolic frame, and whether it counts."""

    def __init__(self) -> None:
        super().__init__("With 90% intervals against the full scan. Untick a beat to leave it out.")
        self.setStyleSheet("font-size: 8pt")
        self._starts: list[int] = []
        self.ticked.connect(lambda row, counts: self.counted.emit(self._starts[row - 1], counts))

    def draw(self, run: Run, beats: BeatTable) -> None:
        self._starts = [int(beat.end_diastole) for beat in beats.beats]
        keys = [key for key in QUANTITIES if beats.rows and key in beats.rows[0]]
        labels = ["Average", *(f"Frames\n{ed} to {es}" for ed, es in beats.beats)]
        rows = [
            [label, *(row[key].text("\n") if key in row else "" for key in keys)]
            for label, row in zip(labels, [beats.average, *beats.rows], strict=True)
        ]
        ticks = [None, *(start not in run.excluded_beats for start in self._starts)]
        # Two lines a cell let every quantity fit without scrolling.
        heads = [QUANTITIES[key].replace(" estimate", "\nestimate") for key in keys]
        self.fill(["Beat", *heads], rows if keys else [], ticks)
        self.resizeRowsToContents()
