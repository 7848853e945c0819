"""Where a run keeps its images."""

import shutil
import weakref
from pathlib import Path

import numpy as np

from workbench.core.scratch import working_folder
from workbench.core.step import Belief


class Beliefs:
    """A file for each step's images, so that memory does not grow with a run's length."""

    def __init__(self, source: Path | None = None) -> None:
        """A private copy of the folder `source`, which later saves over it cannot disturb; or none yet."""
        self.folder = working_folder()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if source is not None:
            shutil.copytree(source, self.folder, dirs_exist_ok=True)

    def path(self, frame: int) -> Path:
        return self.folder / f"{frame:06}.npz"

    def __getitem__(self, frame: int) -> Belief:
        with np.load(self.path(frame)) as stored:
            return Belief(**stored)

    def __setitem__(self, frame: int, belief: Belief) -> None:
        np.savez(
            self.path(frame), **{name: image for name, image in vars(belief).items() if image is not None}
        )
