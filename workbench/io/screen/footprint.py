"""Which part of a scanner's screen shows echoes, as opposed to background, text and bars."""

from dataclasses import dataclass

import numpy as np
import scipy
from PIL import Image, ImageDraw

from workbench.core.errors import InputError

# Every screen is brought to square cells and this mean side, so the sizes below suit any resolution.
SIDE = 300
STROKE = np.hypot(*np.ogrid[-3:4, -3:4]) <= 3
"""Text, ticks and traces are thinner than this."""
DIMMEST_BAR = 0.1
"""Of the brightest tissue. A noise floor can be as even as a bar, but is dimmer."""


class NoSector(InputError):
    """The frames can be decoded, but show no scan."""

    def __init__(self, cause: str = "no ultrasound sector was found in the image") -> None:
        super().__init__(cause)


@dataclass(frozen=True, eq=False)
class Footprint:
    """Maps on a grid of square cells that covers the frame."""

    echoes: np.ndarray
    """bool: the scan's main body, and the separate parts that move with it."""
    patches: np.ndarray
    """bool: everything that is thick and textured like tissue, even if it stands still and apart."""
    lively: np.ndarray
    """bool: the patches that move or, in a still, are speckled."""
    brightness: np.ndarray
    """How bright each cell gets, from 0 for the background to 1 for the brightest tissue."""
    frames: np.ndarray
    """A few frames in grey levels, the clip's middle one first."""
    black: float
    """Grey level of the background."""
    cell: tuple[float, float]
    """Height and width of a cell in pixels of the frame."""
    aspect: float
    has_background: bool
    """False where the picture fills the frame, or nothing round it is dark: its outline then means little."""

    def hull(self, shape: tuple[int, ...]) -> np.ndarray:
        """bool `shape`, that of the frame: the echoes and the dark places between them."""
        labels = scipy.ndimage.label(self.echoes)[0]
        areas = np.bincount(labels[self.echoes])
        # In a still, a logo or bold text can pass for a speck of tissue.
        body = (areas > 0.05 * areas.max())[labels]
        rim = np.argwhere(body & ~scipy.ndimage.binary_erosion(body))
        corners = [tuple(self.to_pixels(*cell)[::-1]) for cell in rim[scipy.spatial.ConvexHull(rim).vertices]]
        image = Image.new("1", (shape[1], shape[0]))
        ImageDraw.Draw(image).polygon(corners, 1)
        return np.asarray(image)

    def to_cells(self, row: float, column: float) -> np.ndarray:
        return np.array([(row + 0.5) / self.cell[0] - 0.5, (column + 0.5) / self.cell[1] - 0.5])

    def to_pixels(self, row: float, column: float) -> np.ndarray:
        return np.array([(row + 0.5) * self.cell[0] - 0.5, (column + 0.5) * self.cell[1] - 0.5])


def find_footprint(frames: np.ndarray, aspect: float = 1.0) -> Footprint:
    """`frames`: uint8 (frames, rows, columns), spread over the clip. `aspect`: pixel width over height."""
    rows, columns = frames.shape[1:]
    zoom = SIDE / np.sqrt(rows * columns * aspect)
    size = round(columns * aspect * zoom), round(rows * zoom)
    small = np.array(
        [Image.fromarray(frame).convert("F").resize(size, Image.Resampling.BILINEAR) for frame in frames]
    )
    some_frames = np.roll(small, -(len(small) // 2), axis=0)[:: -(-len(small) // 5)].copy()
    # Leaving out the extremes drops what only passes by, such as an ECG's cursor.
    small.sort(axis=0)
    spare = len(small) // 8
    high, low = small[-1 - spare], small[spare]
    if np.ptp(high) < 8:
        raise NoSector("the image is blank")

    motion = high - low
    texture = scipy.ndimage.morphological_gradient(high, size=3)
    thick_motion = scipy.ndimage.grey_opening(motion, size=5)
    is_still = np.percentile(thick_motion, 99) < 2
    liveliness = scipy.ndimage.grey_opening(texture, size=7) if is_still else thick_motion
    core = liveliness > 0.25 * np.percentile(liveliness, 99)
    if not core.any():
        raise NoSector
    white = np.percentile(high[core], 95)
    black, noise = _background(high, liveliness, core)
    has_background = bool(black <= 0.5 * white)
    if not has_background:
        black, noise = 0.0, 0.0

    faint = max(0.015 * (white - black), 3 * noise, 1.5)
    brightness = (high - black) / (white - black)
    # Bars and letterboxes are lit too, but flat and still. So is saturated tissue, which is far brighter.
    is_varied = scipy.ndimage.binary_closing(np.pad(np.maximum(motion, texture) > faint, 1, mode="edge"))[
        1:-1, 1:-1
    ]
    # Compression spreads a dim halo round bright text and traces, which would make them look thick.
    is_lit = (high > black + faint) & (brightness > 0.12 * scipy.ndimage.maximum_filter(brightness, 5))
    patches = scipy.ndimage.binary_opening(is_lit & (is_varied | (brightness > 0.8)), STROKE)
    if is_still:
        patches[_bar_rows(high, brightness, faint)] = False
    echoes = _main_parts(patches, core)
    return Footprint(
        echoes,
        patches,
        patches & core,
        brightness,
        some_frames,
        black,
        (rows / size[1], columns / size[0]),
        aspect,
        has_background,
    )


def _background(high: np.ndarray, liveliness: np.ndarray, core: np.ndarray) -> tuple[float, float]:
    """Level and noise of the quiet cells around the scan; a letterbox further out may have another level."""
    around = scipy.ndimage.maximum_filter(core, size=SIDE // 6) & ~core
    if not around.any():
        return np.inf, 0.0
    levels = high[around & (liveliness <= np.percentile(liveliness[around], 5) + 0.5)]
    lower, middle = np.percentile(levels, [16, 50])
    return float(middle), float(min(middle - lower, 2))


def _bar_rows(high: np.ndarray, brightness: np.ndarray, faint: float) -> np.ndarray:
    """bool (rows,): lit evenly across the screen. In a still, a header's lettering would pass for speckle."""
    is_even = np.abs(high - np.median(high, axis=1, keepdims=True)) <= faint
    is_bar = (is_even & (brightness > DIMMEST_BAR)).mean(axis=1) > 0.5
    return scipy.ndimage.maximum_filter1d(is_bar, len(STROKE))


def _main_parts(patches: np.ndarray, core: np.ndarray) -> np.ndarray:
    labels, count = scipy.ndimage.label(patches)
    lively_area = np.bincount(labels[core & patches], minlength=count + 1)
    if lively_area.max() < 0.005 * patches.size:
        raise NoSector
    main = labels == lively_area.argmax()
    # A dark cavity can part the walls above it from those below; a picture to one side is something else.
    left, right = np.percentile(np.nonzero(main)[1], [5, 95]).astype(int)
    overlaps = np.bincount(labels[:, left:right].ravel(), minlength=count + 1) > 0
    return (overlaps & (lively_area > 0.01 * lively_area.max()))[labels]
