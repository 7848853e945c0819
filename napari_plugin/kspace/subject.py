"""What masks are shown and learned for."""

from typing import NamedTuple

from workbench import KSpace
from workbench.mri.mask_settings import MaskSettings


class Subject(NamedTuple):
    """One slice of a scan, under some settings."""

    scan: KSpace
    slice: int | None
    settings: MaskSettings

    @property
    def scans(self) -> dict[str, KSpace]:
        """As an experiment takes them, by a name that cannot identify anyone."""
        return {"this scan": self.scan}
