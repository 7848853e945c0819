"""The controls, without their behaviour."""

from dataclasses import fields, replace

from magicgui.widgets import ComboBox, Container, Label, PushButton, SpinBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from workbench import Settings

_LABELS = {
    "lines": "Budget (lines)",
    "samples": "Samples",
    "steps": "Diffusion steps",
    "policy": "Policy",
    "seed": "Seed",
}


def _row(*buttons: PushButton) -> Container:
    row = Container(widgets=buttons, layout="horizontal", labels=False)
    row.margins = (0, 0, 0, 0)
    return row


def _paragraph() -> Label:
    label = Label()
    label.native.setWordWrap(True)
    # File names appear in messages, and must never be taken for markup.
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


class Panel:
    def __init__(self) -> None:
        self.form: Container = Container()
        self.form.margins = (0, 0, 0, 0)
        described = {field.name: field.metadata for field in fields(Settings)}
        for name, label in _LABELS.items():
            limits = {key: value for key, value in described[name].items() if key != "help"}
            widget = ComboBox if "choices" in limits else SpinBox
            self.form.append(widget(name=name, label=label, tooltip=described[name]["help"], **limits))
        self.show_settings(Settings())
        for control in self.form:
            control.min_height = 24
            control.max_width = 120

        self.open = PushButton(
            text="Open…", tooltip="Open a DICOM file or a video. You can also drop one on the pictures."
        )
        self.save = PushButton(
            text="Save run…", tooltip="Save the trace, lines, beats and figure in a folder."
        )
        self.run = PushButton(text="Run", tooltip="Start scanning, or go on after a pause.")
        self.pause = PushButton(text="Pause", tooltip="Wait after this frame.")
        self.step = PushButton(text="Step", tooltip="Scan one frame.")
        self.stop = PushButton(text="Stop", tooltip="End the run and keep its frames.")
        self.calipers = PushButton(
            text="Place calipers", tooltip="Drag the calipers on this frame, then press Run."
        )
        self.calibrate = PushButton(
            text="Scale and rate…", tooltip="Give the scale or frame rate that a file lacks."
        )
        self.reading, self.status, self.notes = _paragraph(), _paragraph(), _paragraph()
        self.reading.native.setStyleSheet("font-size: 13pt; font-weight: bold")
        self.notes.native.setStyleSheet("font-size: 8pt")
        self.container = Container(
            widgets=[
                _row(self.open, self.save),
                self.form,
                _row(self.run, self.pause, self.step, self.stop),
                _row(self.calipers, self.calibrate),
                self.reading,
                self.status,
                self.notes,
            ],
            labels=False,
        )
        self.container.native.layout().addStretch()

    def show_settings(self, settings: Settings) -> None:
        """Also keeps the fields that have no control."""
        self._base = settings
        self.form.update({name: getattr(settings, name) for name in _LABELS})

    @property
    def settings(self) -> Settings:
        return replace(self._base, **self.form.asdict())
