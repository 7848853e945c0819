"""The window's half for each modality."""

from napari_plugin.echo.half import EchoHalf
from napari_plugin.half import Half
from napari_plugin.kspace.half import KSpaceHalf
from workbench.core.modality import Modality, Scan
from workbench.echo.modality import ECHO
from workbench.mri.modality import MRI

_HALVES: dict[Modality, Half] = {ECHO: EchoHalf(), MRI: KSpaceHalf()}


def half_of(recording: Scan | None) -> Half:
    """With nothing open, the window offers echo's controls."""
    return _HALVES[recording.modality if recording else ECHO]
