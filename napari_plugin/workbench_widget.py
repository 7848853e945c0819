"""The docked workbench: builds the parts, wires them together, and polls them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import napari
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QFileDialog, QScrollArea

from napari_plugin.buttons import update_buttons
from napari_plugin.controller import Controller
from napari_plugin.echo.correcting import Correcting
from napari_plugin.echo.dragging import Dragging
from napari_plugin.echo.file_pixels import FilePixels
from napari_plugin.echo.geometry_actions import GeometryActions
from napari_plugin.echo.learning import LearningFromCorrections
from napari_plugin.file_actions import FileActions
from napari_plugin.kspace.controller import MaskController
from napari_plugin.kspace.files import is_saved_masks
from napari_plugin.layers import text_colour
from napari_plugin.panel import Panel
from napari_plugin.poller import Poller
from napari_plugin.results import Results
from napari_plugin.sweeping import Sweeping
from workbench.cohort.sweep import is_cohort

_TALLER_THAN_ANY_SCREEN = 4000


class Workbench(QScrollArea):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer, self._theme = napari_viewer, ""
        self.panel, self.results = Panel(), Results()
        self.controller = Controller(napari_viewer, self.panel, self.results)
        self.masks = MaskController(napari_viewer, self.panel, self.results)
        self.files = FileActions(self.controller, self.panel, self.results)
        self.geometry_actions = GeometryActions(self.controller, self.panel, self.files)
        self.sweeping = Sweeping(self.controller, self.panel, self.results, self.files.jobs)
        self.correcting = Correcting(self.controller, self.panel)
        self.learning = LearningFromCorrections(self.controller, self.panel, self.results)
        self._dragging = Dragging(napari_viewer, self.controller.view, self.correcting)
        self._file_pixels = FilePixels(self.controller.view, self.files.jobs)
        self.setWidget(self.panel)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(340)
        napari_viewer.window.add_dock_widget(self.results, name="Linewise results", area="bottom")
        self._connect()
        keys = self._bind_keys()

        # A docked widget gets no close event. The timer dies with it, and `destroyed` ends the rest.
        parts, results = (
            (self.controller, self.masks.learning, self.sweeping, self.learning, self._dragging),
            self.results,
        )

        def end() -> None:
            for part in parts:
                part.close()
            for key in keys:
                napari_viewer.bind_key(key, None, overwrite=True)
            QTimer.singleShot(0, remove_results)

        def remove_results() -> None:
            # If the whole window was closed, the dock is gone already.
            with suppress(RuntimeError, LookupError, AttributeError):
                napari_viewer.window.remove_dock_widget(results)

        self.destroyed.connect(lambda: end())
        Poller(self, self.catch_up, lambda: self._shares_the_lock)

    def _connect(self) -> None:
        panel, controller, files, results = self.panel, self.controller, self.files, self.results
        for control, action in (
            (panel.run, controller.start),
            (panel.step, controller.step),
            (panel.pause, controller.pause),
            (panel.stop, controller.stop),
            (panel.rerun, controller.rerun),
            (panel.pin, controller.pin),
            (panel.pin, lambda: results.setCurrentWidget(results.runs)),
            (panel.play, controller.toggle_play),
            (panel.earlier, lambda: controller.view.navigator.jump(-1)),
            (panel.later, lambda: controller.view.navigator.jump(1)),
            (panel.place, controller.toggle_editor),
            (panel.open, files.ask_to_open),
            (panel.open_folder, self._ask_for_folder),
            (panel.save, files.ask_to_save),
            (panel.export, files.offer_exports),
            (panel.corrections.report, lambda: files.ask_to_export("report")),
            (panel.read_as, files.ask_how_to_read),
            (panel.scanner, files.ask_for_scanner),
            (panel.command, files.copy_command),
        ):
            control.clicked.connect(action)
        controller.on_clear = self.masks.display.clear
        panel.form.on_change = controller.setting_edited
        panel.tabs.currentChanged.connect(lambda _: controller.follow_tab())
        results.frame_chosen.connect(controller.view.navigator.go_to)
        results.table.counted.connect(controller.view.count_beat)
        results.lines.ruled.connect(panel.rule_lines)
        results.runs.reopened.connect(
            lambda kept: controller.open(replace(kept.case, saved=kept.run, pinned=()))
        )

    def _bind_keys(self) -> list[str]:
        navigator, panel = self.controller.view.navigator, self.panel

        def flip(by: int) -> None:
            panel.view.sample.value = (panel.view.sample.value + by) % (panel.settings.samples + 1)

        actions: dict[str, Callable[[], None]] = {
            "Left": lambda: navigator.go_to(navigator.frame - 1),
            "Right": lambda: navigator.go_to(navigator.frame + 1),
            ",": lambda: navigator.jump(-1),
            ".": lambda: navigator.jump(1),
            "[": lambda: flip(-1),
            "]": lambda: flip(1),
            "L": lambda: setattr(panel.view.layout, "value", panel.view.layout.value.following),
            "P": self.controller.toggle_play,
            **self.correcting.keys,
        }
        for key, action in actions.items():
            self._viewer.bind_key(key, lambda _viewer, action=action: action(), overwrite=True)
        return list(actions)

    def sizeHint(self) -> QSize:
        """napari lets a dock grow only to this, and messages of any length need the room."""
        return QSize(self.minimumWidth(), _TALLER_THAN_ANY_SCREEN)

    @property
    def busy(self) -> bool:
        return self.controller.scanning or self._shares_the_lock

    @property
    def _shares_the_lock(self) -> bool:
        """Whether work is under way in this process, which drawing would slow."""
        return (
            self.files.jobs.busy
            or self.controller.scanning_here
            or self.masks.busy
            or bool(self.sweeping.worker or self.learning.worker)
        )

    def open(self, path: Path) -> None:
        """Any input, a study, a saved run, saved masks or a cohort."""
        if is_saved_masks(path):
            self.masks.files.open(path)
        elif is_cohort(path):
            self.sweeping.open_cohort(path)
        else:
            self.files.open(path)

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(
            self, "Open a study, a saved run, saved masks or a cohort"
        ):
            self.open(Path(name))

    def catch_up(self, draw: bool = True) -> None:
        """Without `draw`, work under way stays undrawn; work that has ended is always shown."""
        self.files.jobs.poll()
        self.controller.poll(draw)
        if (overlays := self.controller.view.overlays) and not self.controller.scanning:
            overlays.add_remaining_layers()
        self._file_pixels.poll()
        self.correcting.poll()
        self.learning.poll()
        self.sweeping.poll()
        update_buttons(self.panel, self.controller)
        self.masks.poll(self.controller.case if self.panel.shows_masks else None, draw)
        if self._viewer.theme != self._theme:
            self._theme = self._viewer.theme
            self.results.use_ink(text_colour(self._viewer))
            for panes in filter(None, (self.controller.view.overlays, self.masks.display.panes)):
                panes.follow_theme()
