"""Where a polar frame lies on the screen that it was made from, for files that hold both and no geometry.

The outline of the echoes does not tell, since a converter may have sampled a wider or narrower fan than the
scan's. So the sector s maximises the correlation of polar(d, l) with screen(s.to_pixels(d, l)), by least
squares from blurred to sharp.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage, optimize

from workbench.echo.sector import DEPTHS, LINES, Sector

COMPARED = 64
"""About how many depths and lines are compared."""
BLURS = (0.02, 0.005, 0.0)
"""Standard deviations, as a share of the screen's height."""
LEAST_CORRELATION = 0.9
"""Two samplings of one picture agree better than this; a fan that is a few degrees off does not."""
TRIED_LEANS = np.radians(np.arange(15, 62, 2))


class PolarMatch:
    def __init__(self, polar: np.ndarray, screen: np.ndarray, aspect: float) -> None:
        """`polar` is (depths, lines) and `screen` (rows, columns), of the same moment."""
        self._screen, self._aspect = screen.astype(np.float32), aspect
        depths, lines = (np.arange(0, size, max(size // COMPARED, 1)) for size in polar.shape)
        self._polar = polar[np.ix_(depths, lines)].astype(np.float32)
        self._depths = (depths[:, None] + 0.5) * DEPTHS / polar.shape[0] - 0.5
        self._lines = (lines + 0.5) * LINES / polar.shape[1] - 0.5

    def holds(self, sector: Sector) -> bool:
        return bool(1 - np.sum(self._misfit(sector) ** 2) / 2 > LEAST_CORRELATION)

    def usual_start(self) -> Sector:
        """The best of the fans that hang from the middle of the top edge and reach the bottom one."""
        rows, columns = self._screen.shape
        fans: Iterable[Sector] = (
            Sector((0.0, columns / 2), (-lean, lean), (0.0, rows), self._aspect) for lean in TRIED_LEANS
        )
        return min(fans, key=lambda fan: float(np.sum(self._misfit(fan, BLURS[0]) ** 2)))

    def refined(self, start: Sector) -> Sector | None:
        """The best sector near `start`, if the frames agree there."""
        rows = len(self._screen)

        def sector(numbers: np.ndarray) -> Sector:
            row, column, left, right, near, far = numbers.tolist()
            return Sector((row, column), (left, right), (near, far), self._aspect)

        numbers = np.array([*start.apex, *start.angles, *start.radii], float)
        for blur in BLURS:
            numbers = optimize.least_squares(
                lambda numbers, blur=blur: self._misfit(sector(numbers), blur),
                numbers,
                x_scale=[rows, rows, 1, 1, rows, rows],
                max_nfev=20,
            ).x
        # A first sample at the apex itself has half its cell behind it.
        numbers[4] = max(numbers[4], 0)
        best = sector(numbers)
        is_fan = -np.pi / 2 <= best.angles[0] < best.angles[1] <= np.pi / 2 and best.radii[0] < best.radii[1]
        return best if is_fan and self.holds(best) else None

    def _misfit(self, sector: Sector, blur: float = 0.0) -> np.ndarray:
        """Residuals whose sum of squares is 2 (1 - correlation)."""
        places = sector.to_pixels(self._depths, self._lines)
        sampled = ndimage.map_coordinates(self._screen, places, float, order=1, mode="grid-constant")
        first, second = (
            _unit(ndimage.gaussian_filter(image, blur * len(image))) for image in (sampled, self._polar)
        )
        return (first - second).ravel()


def _unit(image: np.ndarray) -> np.ndarray:
    """With no mean and a norm of 1. A flat image is left as it is, far from every such image."""
    centred = image - image.mean()
    norm = np.linalg.norm(centred)
    return centred / norm if norm > 0 else np.ones_like(image)
