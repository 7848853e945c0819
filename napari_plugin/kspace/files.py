"""Opening, saving and exporting masks. What needs torch is imported late, since that import is slow."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_plugin.dialogs.files import ask_for_file, ask_for_folder
from napari_plugin.jobs import Jobs
from napari_plugin.kspace.display import MaskDisplay
from napari_plugin.kspace.learning import Learning
from napari_plugin.panel import Panel
from workbench.export.mask_files import MASK_SUFFIXES, export_mask
from workbench.export.pulseq import CineSequence, export_order, export_sequence
from workbench.mri.mask_settings import INDEX
from workbench.mri.protocol import Protocol

if TYPE_CHECKING:
    from workbench.mri.masks.model import MaskModel


def is_saved_masks(folder: Path) -> bool:
    return (folder / INDEX).is_file()


class MaskFiles:
    def __init__(
        self, panel: Panel, jobs: Jobs, learning: Learning, display: MaskDisplay, opened: Callable[[], None]
    ) -> None:
        self._panel, self._jobs, self._learning, self._display = panel, jobs, learning, display
        self._opened = opened

    def open(self, folder: Path) -> None:
        """Saved masks, to apply to the scan on show."""

        def read() -> "MaskModel":
            from workbench.export.saved_masks import load_masks

            return load_masks(folder)

        def adopt(model: "MaskModel") -> None:
            self._learning.abandon()
            self._learning.model = model
            self._panel.masks.form.show(replace(model.settings, device="auto"))
            self._panel.status.value = (
                "These masks apply to the k-space scan that is open, or to the next one."
            )
            self._opened()

        self._jobs.submit(read, adopt)

    def ask_to_save(self) -> None:
        if (model := self._learning.model) and (
            answer := ask_for_folder(self._panel, "masks", is_saved_masks)
        ):
            from workbench.export.saved_masks import save_masks

            folder, overwrite = answer
            self._jobs.write(lambda: save_masks(model, folder, overwrite), folder)

    def ask_to_export(self) -> None:
        kinds = dict.fromkeys(("mask", "probabilities"), MASK_SUFFIXES)
        if (view := self._display.view) and view.lines:
            kinds |= {"sequence": (".seq",), "order": (".csv",)}  # type: ignore[dict-item]
        if view and (answer := ask_for_file(self._panel, kinds)):
            path, what, overwrite = answer

            def write() -> None:
                if what in ("mask", "probabilities"):
                    export_mask(getattr(view, what), view.lines, path, overwrite, view.bart_dimensions)
                else:
                    sequence = CineSequence(view.mask, Protocol(), view.reference.shape[-1], view.field_cm)
                    (export_sequence if what == "sequence" else export_order)(sequence, path, overwrite)

            self._jobs.write(write, path)
