"""The dock under the pictures: the trace, and the table of beats."""

from qtpy.QtWidgets import QAbstractItemView, QTableWidget, QTableWidgetItem, QTabWidget

from napari_plugin.trace_plot import TracePlot
from workbench import Run
from workbench.echo.beat_table import QUANTITIES, BeatTable, Value


def _text(value: Value) -> str:
    digits = 2 if value.unit == "cm" else 0
    return f"{value.value:.{digits}f} {value.unit} ({value.low:.{digits}f} to {value.high:.{digits}f})"


class Results(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self.trace, self.table = TracePlot(), QTableWidget()
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setToolTip(
            "From the reliable frames of the estimate, with 90% intervals against the full scan."
        )
        self.addTab(self.trace, "Trace")
        self.addTab(self.table, "Beats")

    def show_run(self, run: Run, beats: BeatTable | None = None) -> None:
        """`beats` is left out while the run is under way."""
        beats = beats or BeatTable([], [], {})
        self.trace.draw(run, beats.beats)
        keys = [key for key in QUANTITIES if key in beats.average]
        rows = [beats.average, *beats.rows] if beats.rows else []
        self.table.setColumnCount(len(keys))
        self.table.setRowCount(len(rows))
        self.table.setHorizontalHeaderLabels([QUANTITIES[key] for key in keys])
        self.table.setVerticalHeaderLabels(["Average", *(f"Frames {ed} to {es}" for ed, es in beats.beats)])
        for row, values in enumerate(rows):
            for column, key in enumerate(keys):
                self.table.setItem(row, column, QTableWidgetItem(_text(values[key])))
        self.table.resizeColumnsToContents()
