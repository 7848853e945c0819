"""An array that a program hands over: anything that NumPy can convert, a torch tensor or a Pillow image."""

from typing import Any

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored
from workbench.io.pictures import values_of


def load_memory(frames: Any) -> Stored:
    try:
        return Stored(_values(frames))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError("is neither a path nor frames of numbers that are all of one size") from error


def _values(frames: Any) -> np.ndarray:
    if isinstance(frames, Image.Image):
        return values_of(frames)
    if isinstance(frames, list | tuple) and frames and not np.isscalar(frames[0]):
        return np.stack([_values(frame) for frame in frames])
    # A tensor may be on a GPU or in a graph. It is known by its methods, since this package imports no torch.
    return np.asarray(frames.detach().cpu() if hasattr(frames, "detach") else frames)
