"""Each beat's quantities, and their average."""

from qtpy.QtCore import Signal

from napari_plugin.plots.tables import TickTable
from workbench import Run
from workbench.echo.beat_table import QUANTITIES, BeatTable, beat_notes
from workbench.echo.beats import Beat


class BeatsTab(TickTable):
    counted = Signal(object, bool)
    """A beat, and whether it counts."""

    def __init__(self) -> None:
        super().__init__("Untick a beat to leave it out.")
        self.setStyleSheet("font-size: 8pt")
        self._advice = self.toolTip()
        self._beats: list[Beat] = []
        self.ticked.connect(lambda row, counts: self.counted.emit(self._beats[row - 1], counts))

    def draw(self, run: Run, table: BeatTable) -> None:
        self._beats = table.beats
        labels = ["Average", *(f"Frames\n{ed} to {es}" for ed, es in table.beats)]
        rows = [[label, *cells] for label, cells in zip(labels, table.cells(), strict=True)]
        # Two lines a cell let every quantity fit without scrolling.
        heads = [QUANTITIES[key].replace(", ", ",\n") for key in table.keys]
        ticks = [None, *(not excluded for excluded in table.excluded)]
        self.fill(["Beat", *heads], rows if heads else [], ticks)
        self.resizeRowsToContents()
        self.setToolTip("\n".join([*beat_notes(run, table), self._advice]))
