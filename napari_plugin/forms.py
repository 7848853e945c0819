"""Controls made from a settings dataclass, and the small widgets around them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, fields, replace
from typing import Any, cast, get_args

import numpy as np
from magicgui.widgets import (
    CheckBox,
    ComboBox,
    Container,
    Label,
    ProgressBar,
    PushButton,
    SpinBox,
    create_widget,
)
from magicgui.widgets.bases import ValueWidget, Widget
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QLabel, QSizePolicy

from napari_plugin.labels import with_labels
from workbench import InputError
from workbench.core.fields import as_text

_LABEL_WIDTH = 125


def show_progress(bar: ProgressBar, done: int, total: int) -> None:
    """magicgui's own setter runs the event loop, which may close the window under the caller."""
    bar.native.setMaximum(total)
    bar.native.setValue(done)


def row(*widgets: Widget) -> Container:
    container = Container(widgets=widgets, layout="horizontal", labels=False)
    container.margins = (0, 0, 0, 0)
    return container


def column(*widgets: Widget) -> Container:
    container = Container(widgets=widgets, labels=False)
    container.margins = (4, 6, 4, 0)
    container.native.layout().addStretch()
    return container


def button(text: str, tooltip: str) -> PushButton:
    return PushButton(text=text, tooltip=tooltip)


def paragraph(style: str = "") -> Label:
    label = Label()
    label.native.setWordWrap(True)
    label.native.setStyleSheet(style)
    # File names appear in messages, and must never be taken for markup.
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def legend(text: str, colours: str | Sequence[Sequence[float]]) -> Label:
    """A colour map, by its name or its RGB stops in 0..1, with its meaning written on it."""
    stops = ensure_colormap(colours).map(np.linspace(0, 1, 5)) if isinstance(colours, str) else colours
    gradient = ", ".join(
        f"stop:{index / (len(stops) - 1)} {QColor.fromRgbF(*map(float, stop[:3])).name()}"
        for index, stop in enumerate(stops)
    )
    label = paragraph(
        f"font-size: 8pt; color: white; padding: 1px; background: qlineargradient(x1:0, x2:1, {gradient})"
    )
    label.value = text
    return label


def _blank(field: Field) -> Any:
    """What a control shows for None: the number just under its range, or no text."""
    if type(None) not in get_args(field.type):
        return None
    if "min" not in field.metadata:
        return ""
    return 0 if field.metadata["min"] > 0 else -1


def _control(field: Field) -> ValueWidget:
    traits, blank = field.metadata, _blank(field)
    kind = str if "text" in traits else (get_args(field.type) or (field.type,))[0]
    options = {name: traits[name] for name in ("min", "max", "choices") if name in traits}
    if blank is not None and "choices" in options:
        options["choices"] = (blank, *options["choices"])
    if "min" in options:
        options["min"] = options["value"] = options["min"] if blank is None else blank
    return cast(ValueWidget, create_widget(annotation=kind, options=options))


def open_choice(choices: Iterable[str]) -> ComboBox:
    """A list that also takes whatever is typed into it, such as an import path."""
    box = ComboBox(choices=tuple(choices))
    box.native.setEditable(True)
    box.native.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    box.native.setCompleter(None)

    def take() -> None:
        if (typed := box.native.currentText().strip()) and typed not in box.choices:
            with box.changed.blocked():
                box.choices = (*box.choices, typed)
        box.value = typed or box.value

    box.native.lineEdit().editingFinished.connect(take)
    return box


class Form[Values]:
    """`values` is always valid: while the controls are not, it stays as it was and `problem` says why."""

    def __init__(self, values: Values, **special: ValueWidget) -> None:
        """`special` controls replace the ones that fields would get."""
        self.values, self._special, self.problem = values, special, paragraph("color: #e69f00")
        self.problem.visible, self.is_valid = False, True
        self.controls: dict[str, ValueWidget] = {}
        self.on_change: Callable[[str], None] = lambda name: None
        self._fields = {field.name: field for field in fields(values)}  # type: ignore[arg-type]

    def section(self, labels: Mapping[str, str]) -> Container:
        for name, label in labels.items():
            control = self._special[name] if name in self._special else _control(self._fields[name])
            control.label, control.tooltip = label, self._fields[name].metadata["help"]
            if isinstance(control, CheckBox):
                control.text = label
            control.min_height, control.min_width = 22, 110
            control.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            if isinstance(control.native, QAbstractSpinBox):
                # Otherwise each digit is clamped as it is typed, and 184 becomes 8, 88 and then 512.
                control.native.setKeyboardTracking(False)
            control.changed.connect(lambda _, name=name: self._edited(name))
            self.controls[name] = control
        self.show(self.values)
        section = Container(widgets=[self.controls[name] for name in labels])
        section.margins = (0, 0, 0, 0)
        for caption in section.native.findChildren(QLabel):
            if caption.text() in labels.values():
                caption.setMinimumWidth(_LABEL_WIDTH)
        return section

    def show(self, values: Values) -> None:
        """Also keeps the fields that have no control."""
        self.values, self.problem.visible, self.is_valid = values, False, True
        for name, control in self.controls.items():
            value = as_text(self._fields[name], getattr(values, name))
            with control.changed.blocked():
                if isinstance(control, ComboBox) and value not in control.choices:
                    control.choices = (*control.choices, value)
                if isinstance(control, SpinBox) and value is not None:
                    control.max = max(control.max, value)
                control.value = _blank(self._fields[name]) if value is None else value

    def limit(self, **highest: int) -> None:
        for name, value in highest.items():
            with self.controls[name].changed.blocked():
                self.controls[name].max = value  # type: ignore[attr-defined]

    def update(self, **changes: Any) -> None:
        self.show(replace(self.values, **changes))  # type: ignore[type-var]

    def _edited(self, name: str) -> None:
        shown = {
            key: None if each.value == _blank(self._fields[key]) else each.value
            for key, each in self.controls.items()
        }
        try:
            self.values = replace(self.values, **shown)  # type: ignore[type-var]
        except InputError as error:
            self.problem.value, self.problem.visible, self.is_valid = with_labels(str(error)), True, False
            return
        self.problem.visible, self.is_valid = False, True
        self.on_change(name)
