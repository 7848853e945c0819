"""An array as a file holds it, with what the file says about its axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.core.errors import InputError
from workbench.io.hints import Ambiguous, Hints

SMALLEST_SIDE = 4
# Taken without a question where a file holds several arrays, in this order.
USUAL_NAMES = ("cine", "kspace", "kdata", "ksp", "frames", "data")


@dataclass(frozen=True, eq=False)
class Stored:
    values: np.ndarray
    image_axes: tuple[int, int] | None = None
    """The axes of rows and columns, where the format fixes them."""
    other_axes: tuple[str, ...] | None = None
    """The names of the remaining axes in stored order, where the format fixes them."""
    is_column_major: bool = False
    """Whether the format's users put the image axes first, as in MATLAB."""
    may_be_upside_down: bool = False
    """Whether some of the format's writers put the bottom row first."""
    is_mri: bool = False
    step_mm: Mapping[int, float] = field(default_factory=dict)
    """Pixel spacing by axis."""
    times_s: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.values.dtype.kind not in "biufc":
            raise InputError("the array does not hold numbers")
        if not could_be_image(self.values.shape):
            raise InputError(f"the array's shape, {self.values.shape}, is not that of an image")

    def likely_image_axes(self) -> tuple[int, int]:
        """The first two axes or the last two: the plainly larger pair, else a square one, else the custom."""
        if self.image_axes:
            return self.image_axes
        shape = self.values.shape
        long = [axis for axis, size in enumerate(shape) if size >= SMALLEST_SIDE]
        usual, other = (long[-2], long[-1]), (long[0], long[1])
        if self.is_column_major:
            usual, other = other, usual
        (small, large), (other_small, other_large) = (
            sorted(shape[i] for i in pair) for pair in (usual, other)
        )
        is_square_instead = small != large and other_small == other_large >= small
        return other if other_small > 1.5 * small or is_square_instead else usual

    def hinted_axes(self, hints: Hints) -> dict[str, int]:
        """Axis by name. The hint may leave out the axes of length 1."""
        names, shape = hints.axis_names, self.values.shape
        axes = [axis for axis, size in enumerate(shape) if size > 1 or len(names) == len(shape)]
        if len(names) != len(axes):
            raise InputError(f"`axes` names {len(names)} axes, but the array's shape is {shape}")
        return dict(zip(names, axes, strict=True))

    def arranged(self, axes: Mapping[str, int], order: Sequence[str]) -> np.ndarray:
        """A view with the axes of `order`, of length 1 where `axes` lacks one."""
        present = [axes[name] for name in order if name in axes]
        values = np.moveaxis(self.values, present, range(len(present)))
        return values.reshape([self.values.shape[axes[name]] if name in axes else 1 for name in order])

    def cm_per_pixel(self, axes: Mapping[str, int]) -> tuple[float, float] | None:
        height, width = (float(self.step_mm.get(axes[name], np.nan)) for name in "yx")
        return (height / 10, width / 10) if 0 < height < np.inf and 0 < width < np.inf else None

    def times_of(self, count: int) -> np.ndarray | None:
        """(count,) seconds from the first frame, if the file's times fit that many frames."""
        times = self.times_s
        if times is None or times.shape != (count,) or count < 2 or not np.all(np.diff(times) > 0):
            return None
        return times - times[0]


def could_be_image(shape: Sequence[int]) -> bool:
    return sum(size >= SMALLEST_SIDE for size in shape) >= 2 and 0 not in shape


def declared_steps(steps_mm: Sequence[float]) -> dict[int, float]:
    """Spacing by axis from a header's list. Converters fill in 1 mm when they know nothing."""
    return {} if tuple(steps_mm[:2]) == (1, 1) else dict(enumerate(steps_mm))


def choose_variable(shapes: Mapping[str, Sequence[int]], wanted: str | None) -> str:
    """The name of the array to read, given the shapes of all that a file holds."""
    names = sorted(
        (name for name in shapes if could_be_image(shapes[name])), key=lambda n: -np.prod(shapes[n])
    )
    if not names:
        raise InputError("holds no array that could be an image or k-space")
    if wanted is not None:
        if wanted.strip("/") not in names:
            raise Ambiguous.asking(f"holds no image array named {wanted!r}", "variable", tuple(names))
        return wanted.strip("/")
    usual = [name for usual_name in USUAL_NAMES for name in names if name.lower() == usual_name]
    if usual or len(names) == 1:
        return (usual or names)[0]
    raise Ambiguous.asking("holds several arrays", "variable", tuple(names))
