"""Controls made from a settings dataclass, and the small widgets around them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, fields, replace
from typing import Any, Generic, TypeVar, get_args

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox, Label, LineEdit, PushButton, SpinBox
from magicgui.widgets.bases import ValueWidget, Widget
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QLabel, QSizePolicy

from workbench import InputError
from workbench.core.fields import as_text

Values = TypeVar("Values")
_LABEL_WIDTH = 125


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
    limits, kind = field.metadata, (get_args(field.type) or (field.type,))[0]
    if "choices" in limits:
        return ComboBox(choices=limits["choices"])
    if kind in (bool, str) or "text" in limits:
        return CheckBox() if kind is bool else LineEdit()
    lowest = limits["min"] if _blank(field) is None else _blank(field)
    return (SpinBox if kind is int else FloatSpinBox)(value=lowest, min=lowest, max=limits["max"])


class Form(Generic[Values]):
    """`values` is always valid: while the controls are not, it stays as it was and `problem` says why."""

    def __init__(self, values: Values, **special: ValueWidget) -> None:
        """`special` controls replace the ones that fields would get."""
        self.values, self._special, self.problem = values, special, paragraph("color: #e69f00")
        self.problem.visible = False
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
        self.values, self.problem.visible = values, False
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
            self.problem.value, self.problem.visible = str(error), True
            return
        self.problem.visible = False
        self.on_change(name)
