"""The controls, without their behaviour."""

from dataclasses import fields, replace

from magicgui.widgets import ComboBox, Label
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from napari_plugin.case import Case
from napari_plugin.echo.panel import CorrectionPanel
from napari_plugin.forms import Form, button, column, legend, open_choice, paragraph, row
from napari_plugin.halves import half_of
from napari_plugin.kspace.panel import MaskPanel
from napari_plugin.labels import MAIN, MORE, with_labels
from napari_plugin.layers import SALIENCY_COLOURS
from napari_plugin.layouts import MEAN, SCREEN, Subjects
from napari_plugin.view_controls import ViewControls
from workbench import Settings
from workbench.api.settings import PRESETS
from workbench.core.policies import POLICIES
from workbench.core.settings import LoopSettings
from workbench.core.text_forms import format_lines
from workbench.echo.settings import MEASURES, SAMPLERS, EchoSettings

_TASKS = (*MEASURES, ",".join(MEASURES))


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        choices = {"policy": tuple(POLICIES), "sampler": tuple(SAMPLERS), "task": _TASKS}
        self.form = Form(Settings(), **{name: open_choice(names) for name, names in choices.items()})
        self.masks, self.corrections, self.view = MaskPanel(), CorrectionPanel(), ViewControls()
        self.open = button("Open…", "Open a clip or a k-space file. You can also drop one on the pictures.")
        self.open_folder = button("Folder…", "Open a study, a saved run, saved masks or a folder of frames.")
        self.save = button("Save…", "Save the run in a folder, to reopen later.")
        self.export = button("Export…", "A figure, a report, a movie, a table or arrays.")
        self.run = button("Run", "Start scanning, or continue after a pause.")
        self.pause = button("Pause", "Wait after this frame.")
        self.step = button("Step", "Scan one frame.")
        self.stop = button("Stop", "End the run and keep its frames.")
        self.rerun = button(
            "Rerun from here", "Keep the frames before this one, and continue with these settings."
        )
        self.pin = button("Pin", "Keep this run on the Compare plot.")
        self.play = button("Play", "Play the scanned frames at their true rate (P).")
        self.earlier = button("◂ ED/ES", "The previous end-diastole or end-systole (comma).")
        self.later = button("ED/ES ▸", "The next end-diastole or end-systole (full stop).")

        self.place = button(
            "Place calipers", "Drag the calipers or the region on the full scan, then press Run."
        )
        self.sector = button("Sector…", "Correct the sector with handles.")
        self.calibrate = button("Scale…", "Give the scale or frame rate that a file lacks.")
        self.read_as = button("Read as…", "Say how to read a file that lacks the metadata.")
        self.scanner = button("Live scanner…", "Scan from a live source, given by its import path.")
        self.command = button("Copy command", "Copy the command line that repeats this run.")
        self.preset = ComboBox(choices=tuple(PRESETS), tooltip="Our defaults, or the paper's exact method.")
        self.reading, self.status = paragraph("font-size: 13pt; font-weight: bold"), paragraph()
        self.notes = paragraph("font-size: 8pt")
        scan = column(
            self.form.section(MAIN),
            row(self.run, self.pause, self.step, self.stop),
            row(self.rerun, self.pin),
            row(self.earlier, self.play, self.later),
            *self.view.rows,
            row(Label(value="Sample shown (0: all)"), self.view.sample),
            row(self.place, self.sector, self.calibrate),
            legend("Saliency: low to high", [(0, 0, 0), *SALIENCY_COLOURS[1:]]),
            legend("Uncertainty, error: 0 to 25% of white", "magma"),
        )
        more = column(
            row(Label(value="Preset"), self.preset),
            self.form.section(MORE),
            row(self.read_as, self.scanner, self.command),
        )
        self._pages = scan, more
        self.tabs = QTabWidget()
        for page, title in (
            (scan, "Scan"),
            (self.corrections.page, "Correct"),
            (more, "More"),
            (self.masks.page, "Masks"),
        ):
            self.tabs.addTab(page.native, title)
        self._files = row(self.open, self.open_folder, self.save, self.export)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        for part in (
            self._files.native,
            self.tabs,
            self.form.problem.native,
            self.reading.native,
            self.status.native,
            self.notes.native,
        ):
            layout.addWidget(part)
        layout.addStretch()
        self.preset.changed.connect(self._use_preset)
        self.form.controls["sampler"].changed.connect(self._use_sampler)
        self._half = half_of(None)
        self._offer(EchoSettings)

    @property
    def settings(self) -> Settings:
        return self.form.values

    @property
    def shows_masks(self) -> bool:
        return self.tabs.currentWidget() is self.masks.page.native

    def offers(self, setting: str) -> bool:
        """Whether it applies to what is open."""
        return setting in self._applying

    def show_masks(self, shown: bool) -> None:
        self.tabs.setCurrentIndex(self.tabs.indexOf(self.masks.page.native) if shown else 0)

    def show_case(self, case: Case, settings: Settings) -> None:
        recording, half = case.recording, half_of(case.recording)
        self.form.limit(**half.limits(case))
        self.form.show(settings)
        self.notes.value = with_labels(" ".join(recording.notes))
        if not (half.has_masks and recording.frame_count) or case.saved:
            self.show_masks(False)
        pictures = case.pictures
        subjects = Subjects(
            not recording.frame_count, False, pictures.acquired_title, pictures.lines_cross_image
        )
        shown = {
            name: pane for name, pane in subjects.pictures().items() if not (subjects.live and name == MEAN)
        }
        offered = [(pane.title.partition(",")[0], name) for name, pane in shown.items()]
        self.view.offer(offered + [(SCREEN, SCREEN)] * bool(half.screen_file(case)), pictures.marks_title)
        if half is not self._half:
            self.view.layout.value = half.first_layout
        self._half = half
        self._offer(recording.modality.settings_type, bool(recording.frame_count))

    def rule_lines(self, rule: str, lines: range) -> None:
        """Force or forbid `lines`, or "free" them all."""
        ruled: dict[str, set[int]] = {"force": set(), "forbid": set()}
        if rule != "free":
            ruled = {name: set(getattr(self.settings, name)) - set(lines) for name in ruled}
            ruled[rule] |= set(lines)
        self.form.update(**ruled)
        force, forbid = (format_lines(each) or "none" for each in (self.settings.force, self.settings.forbid))
        self.status.value = f"From the next frame scanned, forced: {force}; forbidden: {forbid}."

    def _offer(self, settings_type: type[LoopSettings], has_frames: bool = True) -> None:
        """Only what applies."""
        self._applying = applying = {each.name for each in fields(settings_type)}
        for name, control in self.form.controls.items():
            control.visible = name in applying
        self.preset.enabled = PRESETS["paper"].keys() <= applying
        self.tabs.setTabVisible(
            self.tabs.indexOf(self.masks.page.native), self._half.has_masks and has_frames
        )
        self.tabs.setTabVisible(self.tabs.indexOf(self.corrections.page.native), self._half.has_beats)
        for control in (self.sector, self.calibrate, self.earlier, self.later):
            control.visible = self._half.has_beats

    def _use_sampler(self, name: str) -> None:
        if self.settings.sampler == name:
            self.form.update(steps=None, prior=None)

    def _use_preset(self, name: str) -> None:
        preset = Settings.of(name)
        names = {*PRESETS["paper"], *SAMPLERS["fast"]}
        self.form.show(replace(self.settings, **{field: getattr(preset, field) for field in names}))
