"""Where a run keeps its images."""

import json
import math
import shutil
import weakref
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.scratch import working_folder
from workbench.core.step import Belief, LateBelief

_IMAGES = ("samples", "deviation", "saliency", "exact_mean")
_PACKED = "packed"


def _packed(images: np.ndarray) -> np.ndarray:
    """Each row's bytes less those of the row above, Huffman-coded: lossless, and far quicker than PNG."""
    rows = np.ascontiguousarray(images).reshape(-1, images.shape[-1]).view(np.uint8)
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return np.frombuffer(
        coder.compress(np.diff(rows, axis=0, prepend=np.uint8(0)).data) + coder.flush(), np.uint8
    )


def _unpacked(packed: np.ndarray, shape: list[int], kind: str) -> np.ndarray:
    steps = np.frombuffer(zlib.decompress(packed.data), np.uint8).reshape(math.prod(shape[:-1]), -1)
    return steps.cumsum(axis=0, dtype=np.uint8).view(kind).reshape(shape)


class Beliefs:
    """A file for each step's images, so that memory does not grow with a run's length."""

    def __init__(self, source: Path | None = None) -> None:
        """A private copy of the folder `source`, which later saves over it cannot disturb; or none yet."""
        self.folder = working_folder()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._writer = ThreadPoolExecutor(1, "linewise-beliefs")
        self._writing: tuple[int, Future[None]] | None = None
        if source is not None:
            shutil.copytree(source, self.folder, dirs_exist_ok=True)

    def path(self, frame: int) -> Path:
        """Once the file is written."""
        if (writing := self._writing) and writing[0] == frame:
            writing[1].result()
        return self._file(frame)

    def _file(self, frame: int) -> Path:
        return self.folder / f"{frame:06}.npz"

    def begin(self, frame: int, belief: LateBelief) -> None:
        """Draw and write it on another thread, so that the scan need not wait. `finish` the last first."""
        self._writing = frame, self._writer.submit(lambda: self.__setitem__(frame, belief()))

    def finish(self) -> None:
        """Wait for the images that were begun, and raise what went wrong with them."""
        if writing := self._writing:
            try:
                writing[1].result()
            except Exception:
                self._writing = None
                raise
            self._writing = None

    def __getitem__(self, frame: int) -> Belief:
        return self.read(frame)

    def read(self, frame: int, samples: bool = True) -> Belief:
        """Without the `samples`, which take most of the time, unless the mean has to be taken from them."""
        with np.load(self.path(frame)) as stored:
            arrays = dict(stored)
        for name, (shape, kind) in json.loads(str(arrays.pop(_PACKED, "{}"))).items():
            is_spared = name == "samples" and not samples and "exact_mean" in arrays
            arrays[name] = (
                np.empty((0, *shape[1:]), kind) if is_spared else _unpacked(arrays[name], shape, kind)
            )
        return Belief(**arrays).enlarged()

    def __setitem__(self, frame: int, belief: Belief) -> None:
        arrays: dict[str, Any] = {name: image for name, image in vars(belief).items() if image is not None}
        images = {name: arrays[name] for name in _IMAGES if name in arrays}
        arrays[_PACKED] = json.dumps(
            {name: (image.shape, image.dtype.name) for name, image in images.items()}
        )
        arrays |= {name: _packed(image) for name, image in images.items()}
        np.savez(self._file(frame), **arrays)
