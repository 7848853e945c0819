"""Correcting the sector with handles."""

from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QWidget

from napari_plugin.echo.screen_dialog import ScreenDialog
from napari_plugin.layers import HANDLE_COLOUR
from workbench.echo.sector import DEPTHS, LINES, Sector

_EDGES = {"left": (0.6, 0), "right": (0.6, 1), "near": (0, 0.8), "far": (1, 0.5)}
"""Where each handle sits, in shares of the depth and of the width."""
_NARROWEST = 0.1


class SectorDialog(ScreenDialog):
    def __init__(self, screen: np.ndarray, sector: Sector, parent: QWidget) -> None:
        advice = "Drag the apex and the four edges until the outline follows the scan."
        super().__init__("Sector", advice, screen, sector.aspect, parent)
        self.sector, self._outline = sector, pg.PlotCurveItem(pen=pg.mkPen(HANDLE_COLOUR, width=1.5))
        self.view.addItem(self._outline, ignoreBounds=True)
        self.handles = {
            name: pg.TargetItem(size=14, symbol="o", pen=HANDLE_COLOUR, label=name)
            for name in ("apex", *_EDGES)
        }
        for name, handle in self.handles.items():
            self.view.addItem(handle, ignoreBounds=True)
            handle.sigPositionChanged.connect(lambda _, name=name: self._dragged(name))
        self._draw()
        # Handles may lie off the screen, but a linear probe's apex is too distant to show.
        places = np.array(
            [(0, 0), screen.shape[1::-1], *(tuple(handle.pos()) for handle in self.handles.values())]
        )
        places = places[np.abs(places).max(axis=1) < 3 * max(screen.shape)]
        across, down = zip(places.min(axis=0), places.max(axis=0), strict=True)
        self.view.setRange(xRange=across, yRange=down, padding=0.05)

    def _dragged(self, name: str) -> None:
        sector, place = self.sector, self.handles[name].pos()
        row, column = place.y() - 0.5, place.x() - 0.5
        down, right = row - sector.apex[0], (column - sector.apex[1]) * sector.aspect
        angle, radius = (
            float(np.clip(np.arctan2(right, down), -np.pi / 2, np.pi / 2)),
            float(np.hypot(down, right)),
        )
        (left, wide), (near, far) = sector.angles, sector.radii
        turn, depth = _NARROWEST * (wide - left), _NARROWEST * (far - near)
        self.sector = {
            "apex": replace(sector, apex=(row, column)),
            "left": replace(sector, angles=(min(angle, wide - turn), wide)),
            "right": replace(sector, angles=(left, max(angle, left + turn))),
            "near": replace(sector, radii=(min(radius, far - depth), far)),
            "far": replace(sector, radii=(near, max(radius, near + depth))),
        }[name]
        self._draw()

    def _on_screen(
        self, deep: np.ndarray | float, across: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        row, column = self.sector.to_pixels(deep * DEPTHS - 0.5, across * LINES - 0.5)
        return column + 0.5, row + 0.5

    def _draw(self) -> None:
        arc = np.linspace(0, 1, 40)
        self._outline.setData(*self._on_screen(np.r_[0 * arc, 0 * arc + 1, 0], np.r_[arc, arc[::-1], 0]))
        places = {name: self._on_screen(*shares) for name, shares in _EDGES.items()}
        for name, place in (places | {"apex": np.add(self.sector.apex[::-1], 0.5)}).items():
            with QSignalBlocker(self.handles[name]):
                self.handles[name].setPos(*map(float, place))
