"""Lines of text in a picture, by PaddleOCR's networks as RapidOCR's wheel ships them.

The detector gives each pixel's probability of lying on the core of a line of text, and the core is then grown
to the whole line (Liao et al., "Real-time scene text detection with differentiable binarization", AAAI 2020).
The recogniser only counts letters, so no name is ever held as a string.
"""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import scipy
from PIL import Image

DETECTOR, RECOGNISER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
STRIDE = 32
"""The network takes sides that are multiples of this."""
CORE = 0.2
"""The probability at the edge of a core."""
LEAST_CONFIDENCE = 0.5
"""The mean probability in a core, as in RapidOCR."""
SMALLEST_CORE = (3, 22)
"""Thickness and length in the detector's pixels: three of the smallest letters that the grid can show."""
CONTRAST_WINDOW = 15
FLAT = 4
"""Grey levels of local deviation that are noise, and are not amplified."""
LINE_HEIGHT = 48
"""The rows that the recogniser takes."""
LEGIBLE = 0.8
"""The probability of a letter that is read, not guessed."""

_running = Lock()


@dataclass(frozen=True, eq=False)
class Core:
    """The middle of a line of text."""

    pixels: np.ndarray
    """bool (rows, columns)."""
    margin: float
    """Pixels from its edge to that of the line: 1.5 times its area over its perimeter, as in the paper."""


def is_installed() -> bool:
    return bool(find_spec("cv2") and find_spec("rapidocr"))


def find_cores(picture: np.ndarray, zoom: float, equalise: bool) -> list[Core]:
    """`picture`: (rows, columns) in grey levels, which the detector sees enlarged by `zoom`.

    `equalise` brings out faint thin letters, and hollows out bold ones.
    """
    if not is_installed():
        return []
    size = picture.shape[1], len(picture)
    seen = _resized(picture, (max(round(size[0] * zoom), 1), max(round(size[1] * zoom), 1)))
    rows, columns = seen.shape
    seen = _equalised(seen) if equalise else _stretched(seen)
    padded = np.pad(seen, ((0, -rows % STRIDE), (0, -columns % STRIDE)))
    probability = _run(DETECTOR, padded)[0, :rows, :columns]
    labels, _ = scipy.ndimage.label(probability > CORE)
    cores = []
    for label, box in enumerate(scipy.ndimage.find_objects(labels), 1):
        pixels = labels[box] == label
        length = max(pixels.shape)
        thickness = pixels.sum() / length
        is_large = thickness >= SMALLEST_CORE[0] and length >= SMALLEST_CORE[1]
        if is_large and probability[box][pixels].mean() > LEAST_CONFIDENCE:
            margin = 1.5 * pixels.sum() / (2 * (length + thickness))
            cores.append(Core(_resized(labels == label, size) > 0.4, margin / zoom))
    return cores


def count_letters(line: np.ndarray) -> int:
    """How many can be read in `line`, (rows, columns) in grey levels, which one level line of text fills."""
    seen = _resized(line, (max(round(line.shape[1] * LINE_HEIGHT / len(line)), LINE_HEIGHT), LINE_HEIGHT))
    probabilities = _run(RECOGNISER, _stretched(seen))
    # The first class is no letter and the last is a space. One letter may span several places.
    classes = np.where(probabilities.max(axis=1) > LEGIBLE, probabilities.argmax(axis=1), 0)
    is_letter = (classes > 0) & (classes < probabilities.shape[1] - 1) & (np.diff(classes, prepend=0) != 0)
    return int(is_letter.sum())


def _stretched(picture: np.ndarray) -> np.ndarray:
    """From -1 to 1. The square root parts black letters from dark tissue."""
    roots = np.sqrt(picture)
    return 2 * (roots - roots.min()) / (np.ptp(roots) + 1) - 1


def _resized(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(picture.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


def _equalised(picture: np.ndarray) -> np.ndarray:
    """From -1 to 1, with the same contrast everywhere: black letters in a dark cavity become plain."""
    detail = picture - scipy.ndimage.uniform_filter(picture, CONTRAST_WINDOW)
    deviation = np.sqrt(scipy.ndimage.uniform_filter(detail**2, CONTRAST_WINDOW).clip(0))
    return (detail / (2.5 * (deviation + FLAT))).clip(-1, 1)


def _run(name: str, picture: np.ndarray) -> np.ndarray:
    """The output of a network for (rows, columns) from -1 to 1."""
    with _running:
        network = _network(name)
        network.setInput(np.tile(picture, (1, 3, 1, 1)))
        return network.forward()[0].copy()


@cache
def _network(name: str) -> Any:
    """OpenCV runs it: RapidOCR's own engine, ONNX Runtime, reports to its maker unless told not to."""
    import cv2

    package = find_spec("rapidocr")
    assert package and package.origin
    model = Path(package.origin).parent / "models" / name
    # From bytes, since OpenCV cannot open every path that Windows allows.
    return cv2.dnn.readNetFromONNX(np.fromfile(model, np.uint8))
