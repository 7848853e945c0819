"""Asking where to write. Each asks before anything is replaced."""

from collections.abc import Callable, Mapping
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from napari_plugin.messages import literal


def _confirmed(parent: QWidget, question: str) -> bool:
    return QMessageBox.question(parent, "Replace", literal(question)) == QMessageBox.StandardButton.Yes


def ask_for_folder(parent: QWidget, what: str, is_taken: Callable[[Path], bool]) -> tuple[Path, bool] | None:
    """The folder, and whether the user agreed to replace the `what` in it."""
    if not (name := QFileDialog.getExistingDirectory(parent, f"Choose or make a folder for the {what}")):
        return None
    taken = is_taken(Path(name))
    return (
        (Path(name), taken)
        if not taken or _confirmed(parent, f"Replace the {what} in this folder?")
        else None
    )


def ask_for_file(parent: QWidget, kinds: Mapping[str, tuple[str, ...]]) -> tuple[Path, str, bool] | None:
    """The file, which of the `kinds` it is to be, and whether the user agreed to replace it."""
    filters = {f"{kind.capitalize()} (*{suffix})": (kind, suffix) for kind in kinds for suffix in kinds[kind]}
    unasked = QFileDialog.Option.DontConfirmOverwrite
    name, chosen = QFileDialog.getSaveFileName(parent, "Export", "", ";;".join(filters), options=unasked)
    if not name:
        return None
    kind, suffix = filters[chosen]
    path = Path(name if Path(name).suffix.lower() in kinds[kind] else name + suffix)
    taken = path.exists()
    return (path, kind, taken) if not taken or _confirmed(parent, f"Replace {path.name}?") else None
