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
        self._beats: dict[int, Beat] = {}
        self.ticked.connect(lambda row, counts: self.counted.emit(self._beats[row], counts))

    def draw(self, run: Run, tables: dict[str, BeatTable]) -> None:
        """The average of each table, and then the single beats of the first."""
        best = next(iter(tables.values()), BeatTable([], [], {}))
        rows = [[f"{name},\naverage", *table.cells(best.keys)[0]] for name, table in tables.items()]
        ticks = [*(None for _ in rows), *(not excluded for excluded in best.excluded)]
        self._beats = dict(enumerate(best.beats, start=len(rows)))
        for (ed, es), cells in zip(best.beats, best.cells(best.keys)[1:], strict=True):
            rows.append([f"Frames\n{ed} to {es}", *cells])
        # Two lines a cell let every quantity fit without scrolling.
        self.fill(["", *(QUANTITIES[key].replace(", ", ",\n") for key in best.keys)], rows, ticks)
        self.resizeRowsToContents()
        self.setToolTip("\n".join([*beat_notes(run, *tables.values()), self._advice]))
