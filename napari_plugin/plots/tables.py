"""A table whose rows can be ticked."""

from collections.abc import Sequence

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QTableWidget, QTableWidgetItem


class TickTable(QTableWidget):
    ticked = Signal(int, bool)
    """A row, and whether the user has ticked or unticked it."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.setToolTip(tooltip)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()  # type: ignore[union-attr]
        self.itemChanged.connect(
            lambda item: self.ticked.emit(item.row(), item.checkState() == Qt.CheckState.Checked)
        )

    def fill(
        self, heads: Sequence[str], rows: Sequence[Sequence[str]], ticks: Sequence[bool | None] = ()
    ) -> None:
        """A row whose tick is None, or missing, has no box."""
        with QSignalBlocker(self):
            self.setColumnCount(len(heads))
            self.setRowCount(len(rows))
            self.setHorizontalHeaderLabels(heads)
            for row, cells in enumerate(rows):
                items = list(map(QTableWidgetItem, cells))
                if row < len(ticks) and ticks[row] is not None:
                    items[0].setCheckState(Qt.CheckState.Checked if ticks[row] else Qt.CheckState.Unchecked)
                for column, item in enumerate(items):
                    self.setItem(row, column, item)
        self.resizeColumnsToContents()
