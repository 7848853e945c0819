"""The controls, without their behaviour."""

from dataclasses import replace

from magicgui.widgets import ComboBox, Label, SpinBox
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from napari_plugin.forms import Form, button, column, legend, paragraph, row
from napari_plugin.layers import SALIENCY_COLOURS
from napari_plugin.masks.panel import MaskPanel
from napari_plugin.source import Source
from workbench import KSpace, Settings
from workbench.api.settings import PRESETS
from workbench.core.policies import POLICIES
from workbench.core.text_forms import format_lines
from workbench.echo.settings import SAMPLERS

_MAIN = {"lines": "Budget (lines)", "samples": "Samples", "steps": "Diffusion steps", "policy": "Policy"}
_MORE = {
    "task": "Task",
    "sampler": "Sampler",
    "prior": "Prior",
    "selection": "Line spacing",
    "saliency": "Saliency",
    "information": "GIG scores",
    "band": "Band",
    "online_prior": "Online patient prior",
    "calibration_frames": "Calibration frames",
    "target_uncertainty": "Target band, % (0: off)",
    "force": "Force lines",
    "forbid": "Forbid lines",
    "slice": "Slice",
    "seed": "Seed",
}
_ECHO_ONLY = (
    "steps",
    "task",
    "sampler",
    "prior",
    "selection",
    "saliency",
    "information",
    "band",
    "online_prior",
)


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.form, self.masks = (
            Form(
                Settings(),
                policy=ComboBox(choices=tuple(POLICIES)),
                sampler=ComboBox(choices=tuple(SAMPLERS)),
            ),
            MaskPanel(),
        )
        self.open = button("Open…", "Open a clip or a k-space file. You can also drop one on the pictures.")
        self.open_folder = button("Folder…", "Open a study, a saved run, saved masks or a folder of frames.")
        self.save = button("Save…", "Save the run in a folder, to reopen later.")
        self.export = button("Export…", "A figure, a report, a movie, a table or arrays.")
        self.run = button("Run", "Start scanning, or go on after a pause.")
        self.pause = button("Pause", "Wait after this frame.")
        self.step = button("Step", "Scan one frame.")
        self.stop = button("Stop", "End the run and keep its frames.")
        self.rerun = button(
            "Rerun from here", "Keep the frames before this one, and scan on with these settings."
        )
        self.pin = button("Pin", "Keep this run on the Compare plot.")
        self.play = button("Play", "Play the scanned frames at their true rate (P).")
        self.earlier = button("◂ ED/ES", "The previous end-diastole or end-systole (comma).")
        self.later = button("ED/ES ▸", "The next end-diastole or end-systole (full stop).")
        self.sample = SpinBox(min=0, max=64, tooltip="Which posterior sample to show ([ and ]).")

        self.place = button(
            "Place calipers", "Drag the calipers or the region on the full scan, then press Run."
        )
        self.sector = button("Sector…", "Correct the sector with handles.")
        self.calibrate = button("Scale…", "Give the scale or frame rate that a file lacks.")
        self.command = button("Copy command", "Copy the command line that repeats this run.")
        self.preset = ComboBox(choices=tuple(PRESETS), tooltip="Our defaults, or the paper's exact method.")
        self.reading, self.status = paragraph("font-size: 13pt; font-weight: bold"), paragraph()
        self.notes = paragraph("font-size: 8pt")
        scan = column(
            self.form.section(_MAIN),
            row(self.run, self.pause, self.step, self.stop),
            row(self.rerun, self.pin),
            row(self.earlier, self.play, self.later),
            row(Label(value="Sample shown (0: all)"), self.sample),
            row(self.place, self.sector, self.calibrate),
            self.reading,
            legend("Saliency: low to high", [(0, 0, 0), *SALIENCY_COLOURS[1:]]),
            legend("Uncertainty, error: 0 to 25% of white", "magma"),
        )
        more = column(row(Label(value="Preset"), self.preset), self.form.section(_MORE), self.command)
        self._pages = scan, more
        self.tabs = QTabWidget()
        for page, title in ((scan, "Scan"), (more, "More"), (self.masks.page, "Masks")):
            self.tabs.addTab(page.native, title)
        self._files = row(self.open, self.open_folder, self.save, self.export)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        for part in (
            self._files.native,
            self.tabs,
            self.form.problem.native,
            self.status.native,
            self.notes.native,
        ):
            layout.addWidget(part)
        layout.addStretch()
        self.preset.changed.connect(self._use_preset)
        self.form.controls["sampler"].changed.connect(lambda name: self.form.update(**SAMPLERS.get(name, {})))
        self._show_kind(kspace=False)

    @property
    def settings(self) -> Settings:
        return self.form.values

    @property
    def shows_masks(self) -> bool:
        return self.tabs.currentWidget() is self.masks.page.native

    def show_masks(self, shown: bool) -> None:
        self.tabs.setCurrentIndex(self.tabs.indexOf(self.masks.page.native) if shown else 0)

    def show_source(self, source: Source, settings: Settings) -> None:
        recording, kspace = source.recording, source.is_kspace
        slices = len(recording.images) if isinstance(recording, KSpace) else 1
        self.form.limit(lines=recording.line_count, slice=slices - 1)
        self.form.show(settings)
        self.notes.value = " ".join(recording.notes)
        if not kspace or source.saved:
            self.show_masks(False)
        self._show_kind(kspace)

    def rule_lines(self, rule: str, lines: range) -> None:
        """Force or forbid `lines`, or "free" them all."""
        ruled: dict[str, set[int]] = {"force": set(), "forbid": set()}
        if rule != "free":
            ruled = {name: set(getattr(self.settings, name)) - set(lines) for name in ruled}
            ruled[rule] |= set(lines)
        self.form.update(**ruled)
        force, forbid = (format_lines(each) or "none" for each in (self.settings.force, self.settings.forbid))
        self.status.value = f"From the next frame scanned, forced: {force}; forbidden: {forbid}."

    def _show_kind(self, kspace: bool) -> None:
        """Offer only what applies."""
        self.tabs.setTabVisible(self.tabs.indexOf(self.masks.page.native), kspace)
        for control in (
            *map(self.form.controls.get, _ECHO_ONLY),
            self.sector,
            self.calibrate,
            self.earlier,
            self.later,
        ):
            control.visible = not kspace  # type: ignore[union-attr]
        self.form.controls["slice"].visible, self.preset.enabled = kspace, not kspace

    def _use_preset(self, name: str) -> None:
        preset = Settings.of(name)
        names = {*PRESETS["paper"], *SAMPLERS["fast"]}
        self.form.show(replace(self.settings, **{field: getattr(preset, field) for field in names}))
