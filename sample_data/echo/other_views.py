"""Views in which LVID must not be reported. They teach the models what the long axis is not."""

import numpy as np

from sample_data.echo.long_axis import LongAxisHeart
from sample_data.echo.rhythm import Phase
from sample_data.echo.shapes import Outline, Scene, Tissue, curve, ellipse, ribbon


def _scene(outlines: list[Outline]) -> Scene:
    anchors = np.concatenate([points[::6] for _, points in outlines])
    return Scene(outlines, anchors, np.full(4, complex(np.nan, np.nan)))


class ShortAxisHeart:
    """A ring of muscle, at the level of the papillary muscles or of the mitral valve."""

    lean = 0.2

    def __init__(self, rng: np.random.Generator) -> None:
        self.radius = rng.uniform(1.6, 3.3)
        self.wall = rng.uniform(0.7, 1.5)
        self.shortening = rng.uniform(0.1, 0.45)
        self.oval = rng.uniform(0.88, 1.15)
        self.rv = rng.uniform(0.8, 2.4) * np.exp(-1j * rng.uniform(1.7, 2.9))
        self.papillaries = np.exp(1j * (np.array([0.35, 2.0]) + rng.normal(0, 0.25, 2)))
        self.papillary = rng.uniform(0.2, 0.7)
        self.at_valve = rng.random() < 0.35
        self.anterior_extent = self.radius + self.wall + rng.uniform(0.3, 1.8)

    def scene(self, phase: Phase) -> Scene:
        inner = self.radius * (1 - self.shortening * phase.contraction)
        outer = inner + self.wall * (1 + 1.3 * self.shortening * phase.contraction)

        def disc(centre: complex, radius: float) -> np.ndarray:
            return ellipse(centre, radius * self.oval, radius)

        outlines = [
            (Tissue.FAT, disc(0.9j, outer + 0.4)),
            (Tissue.PERICARDIUM, disc(0.3j, outer + 0.1)),
            (Tissue.FREE_WALL, disc(self.rv, outer + 0.3)),
            (Tissue.RIGHT_VENTRICLE, disc(self.rv, outer - 0.2)),
            (Tissue.SEPTUM, disc(0, outer)),
            (Tissue.POSTERIOR_WALL, disc(0.3j * outer, 0.7 * outer)),
            (Tissue.LEFT_VENTRICLE, disc(0, inner)),
        ]
        if self.at_valve:
            for gape in (-1.5 * phase.mitral_opening + 0.5, 0.6 + 0.5 * phase.mitral_opening):
                lip = curve(-0.7 * inner + 0.2j, 1j * gape, 0.7 * inner + 0.2j)
                outlines.append((Tissue.LEAFLET, ribbon(lip, 0.22)))
        else:
            outlines += [
                (Tissue.PAPILLARY, disc(0.78 * inner * at, self.papillary)) for at in self.papillaries
            ]
        return _scene(outlines)


class ApicalHeart:
    """Two or four chambers, with the apex toward the probe."""

    lean = 0.0

    def __init__(self, rng: np.random.Generator) -> None:
        self.radius = rng.uniform(1.7, 3.0)
        self.length = rng.uniform(6.5, 9.5)
        self.wall = rng.uniform(0.7, 1.4)
        self.shortening = rng.uniform(0.1, 0.4)
        self.atrium = rng.uniform(1.8, 2.9)
        self.right_size = (rng.random() < 0.75) * rng.uniform(0.6, 0.95)
        self.anterior_extent = 0.55 * self.length + rng.uniform(-0.3, 0.6)

    def scene(self, phase: Phase) -> Scene:
        radius = self.radius * (1 - self.shortening * phase.contraction)
        base = 0.45 * self.length - 3 * self.shortening * phase.contraction
        sides = [(0.6, 1.0, Tissue.LEFT_VENTRICLE)]
        if self.right_size:
            offset = 0.6 - radius * (1 + self.right_size) - self.wall
            sides.insert(0, (offset, self.right_size, Tissue.RIGHT_VENTRICLE))
        outlines: list[Outline] = []
        for x, size, blood in sides:
            width, top = radius * size, base - (base + 0.55 * self.length) * size
            right = np.array([0.75 * width + 1j * (0.7 * top + 0.3 * base), width + 0.4j * base])
            right = np.append(right, 0.75 * width + 1j * base)
            cavity = x + curve(1j * top - 0.3 * x, *right, *(-right[::-1].conj()), closed=True)
            atrium = 0.85 * x + 1j * (base + 0.85 * self.atrium)
            outlines += [
                (Tissue.VESSEL_WALL, ellipse(atrium, 0.9 * self.radius * size + 0.3, self.atrium + 0.4)),
                (Tissue.SEPTUM, ribbon(cavity, 2 * self.wall * size)),
                (blood, cavity),
                (Tissue.ATRIUM, ellipse(atrium, 0.9 * self.radius * size, self.atrium)),
            ]
            for side in (-1, 1):
                hinge = x + side * 0.75 * width + 1j * base
                reach = -side * 0.75 * width * np.exp(1j * side * (0.3 + 1.1 * phase.mitral_opening))
                outlines.append((Tissue.LEAFLET, ribbon(curve(hinge, hinge + reach), 0.2)))
        return _scene(outlines)


class HiddenVentricle(LongAxisHeart):
    """The long axis, with lung drawn over the ventricle as in a deep breath."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.lung_edge = rng.uniform(1.5, 5)

    def scene(self, phase: Phase) -> Scene:
        top = -1j * self.anterior_extent
        curtain = curve(
            top + 1, self.lung_edge, 1.5 * self.lung_edge + 12j, 14j - 8, -12, top - 5, closed=True
        )
        return _scene([*super().scene(phase).outlines, (Tissue.LUNG, curtain)])


class NoHeart:
    """Organs, vessels and interfaces at random, as when the probe has slipped off the window."""

    lean = 0.2

    def __init__(self, rng: np.random.Generator) -> None:
        count = rng.integers(2, 9)
        self.tissues = [Tissue(index) for index in rng.integers(0, len(Tissue), count)]
        self.centres = rng.normal(0, 2.5, count) + 1j * rng.normal(0, 2.8, count)
        self.sizes = np.exp(rng.uniform([-0.5, -2], [1.6, 1], (count, 2)))
        self.turns = rng.normal(0, 0.5, count)
        self.pulse = rng.uniform(0, 0.4) * np.exp(2j * np.pi * rng.random(count))
        self.anterior_extent = rng.uniform(3, 6)

    def scene(self, phase: Phase) -> Scene:
        centres = self.centres + self.pulse * phase.contraction
        blobs = zip(self.tissues, centres, self.sizes, self.turns, strict=True)
        return _scene([(tissue, ellipse(at, size[0], size[1], turn)) for tissue, at, size, turn in blobs])
