"""A random heart in the parasternal long-axis view.

The origin is the middle of the cavity at the mitral leaflet tips at end-diastole, and x runs between the
walls toward the base. Lengths are in cm.
"""

import numpy as np

from sample_data.echo.rhythm import Phase
from sample_data.echo.shapes import Outline, Scene, Tissue, between, curve, ellipse, normals, ribbon

_LININGS = (Tissue.RV_LINING, Tissue.SEPTAL_LINING, Tissue.WALL_LINING)
_BEYOND_TIPS = 0.35
"""The guideline's level: at or just below the leaflet tips."""
_VALVE_BEHIND_AXIS = 0.18
"""In diameters, from the middle of the cavity."""


def _crossings(borders: tuple[np.ndarray, ...], point: float, axis: complex) -> np.ndarray:
    """Where the line through `point`, at right angles to the unit `axis`, crosses each border."""
    turned = [(line[6:23] - point) / axis for line in borders]
    return point + 1j * axis * np.array([np.interp(0, line.real, line.imag) for line in turned])


class LongAxisHeart:
    """Covers normal, dilated, hypertrophic, hyperdynamic and foreshortened ventricles."""

    def __init__(self, rng: np.random.Generator) -> None:
        uniform = rng.uniform
        kind = rng.choice(["usual", "small and thick", "pressed by the right"], p=[0.72, 0.22, 0.06])
        small_and_thick, pressed = kind == "small and thick", kind == "pressed by the right"
        self.diameter = float(np.clip(rng.normal(4.8, 0.8), 3, 7.2)) if kind == "usual" else uniform(2.9, 4.3)
        self.shortening = float(np.clip(rng.normal(0.34, 0.11) - 0.05 * (self.diameter - 4.8), 0.08, 0.58))
        self.septal_share = uniform(0.2, 0.55) if rng.random() < 0.9 else uniform(-0.1, 0.2)
        self.septum = float(np.clip(rng.lognormal(0.3 if small_and_thick else -0.05, 0.21), 0.5, 2.1))
        self.wall = float(np.clip(self.septum**0.5 * rng.lognormal(-0.06, 0.18), 0.5, 1.8))
        self.thickening = self.shortening * np.array([uniform(0.6, 1.8), uniform(1.0, 2.5)])
        self.thickening /= max(self.septum, 1.0) ** 0.7  # A thick wall thickens by a smaller share.
        self.annulus = uniform(1.9, 2.7)
        self.length = uniform(4.0, 7.8)
        self.descent = uniform(0.3, 1.0) * (0.4 + 2 * self.shortening)
        self.root_lift = uniform(0.2, 0.9)
        self.apex_offset = rng.normal(0, 0.6)
        self.septal_profile = np.array([uniform(0.45, 0.95), uniform(0.82, 1.12)])
        self.wall_profile = np.array([uniform(0.45, 0.85), uniform(0.8, 1.05)])
        self.apical_motion = uniform(-0.3, 1.3)
        # A sigmoid septum bulges into the outflow tract, and the cavity widens toward the apex.
        sigmoid = (rng.random() < 0.3) * uniform(0.2, 1.0)
        self.septal_profile += sigmoid * uniform(0.1, 0.6)
        # A foreshortened or obliterated cavity closes soon after the leaflet tips.
        if rng.random() < (0.5 if small_and_thick else 0.08):
            self.wall_profile *= uniform(0.2, 0.9)
            self.septal_profile *= uniform(0.3, 1.0)
        self.septal_bulge = uniform(-0.1, 0.3) + sigmoid * uniform(0.1, 0.7)
        self.septal_taper = uniform(0.75, 1.25, 5) * [0.8, 0.9, 1, 1, 0.85 + 0.45 * sigmoid]
        self.wall_taper = uniform(0.85, 1.15, 5) * [0.9, 1, 1, 1, 0.9]
        self.outflow = uniform(1.9, 2.7)
        self.root_shift = uniform(-0.2, 0.5) + uniform(0, 0.25) * (self.diameter - 3.5)
        self.root_offset = uniform(-0.6, 0.8)
        self.root_turn = -uniform(0.05, 0.75) - 0.35 * sigmoid
        # The root lies about level on the screen, so a ventricle at a sharp angle to it looks steep.
        self.lean = 0.05 + 0.12 * small_and_thick - 0.6 * self.root_turn
        self.sinus = uniform(0.25, 0.7)
        self.root_wall = uniform(0.12, 0.55, 2)
        self.hinge_inset = uniform(-0.08, 0.2) * self.diameter
        self.atrium = complex(uniform(4.0, 7.0), rng.triangular(2.2, 3.2, 5.4))
        self.atrial_turn = uniform(0.3, 1.0) * self.root_turn
        self.atrial_drop = uniform(0.0, 1.2)
        self.atrial_shoulder = uniform(0.1, 0.28)
        self.rv_height = uniform(1.0, 3.6) + (uniform(1.5, 3.0) if pressed else 0)
        self.rv_reach = uniform(0.2, 3.5) + uniform(0, 0.9) * self.rv_height
        self.rv_base = uniform(0.8, 4.0)
        self.free_wall = uniform(0.3, 0.8)
        self.pericardium = uniform(0.12, 0.7)
        self.effusion = (rng.random() < 0.13) * rng.triangular(0.1, 0.2, 1.6)
        self.pleural = (rng.random() < 0.06) * uniform(1.5, 3.5)
        self.fat = uniform(0.3, 2.0)
        self.descending = (rng.random() < 0.55) * uniform(0.7, 1.4)
        self.descending_at = uniform(0.0, 2.2)
        self.coronary_sinus = (rng.random() < 0.35) * uniform(0.2, 0.45)
        self.leaflet = rng.triangular(0.05, 0.1, 0.3)
        self.tenting = uniform(0.2, 1.2)
        self.coaptation = uniform(0.25, 0.6)
        self.septal_gap = uniform(0.2, 0.9) + max(0.0, 0.3 - self.shortening) * uniform(2, 7)
        self.leaflet_bow = uniform(-0.15, 0.3)
        self.papillary = (rng.random() < 0.55) * uniform(0.35, 1.0)
        self.papillary_tip = complex(-uniform(1.0, 3.0), -uniform(0.5, 1.3))
        self.chordae = uniform(0.04, 0.16, 3) * (rng.random(3) < [0.45, 0.45, 0.35])
        self.chorda_gap = uniform(0.4, 1.0)
        self.fragments = rng.random((rng.integers(0, 5) * (rng.random() < 0.4), 4))
        self.trabeculae = rng.random((rng.integers(0, 7), 5))
        self.lining = uniform(0.06, 0.25, 3) * (rng.random(3) < [0.65, 0.55, 0.55])
        self.groove = (rng.random() < 0.4) * uniform(0.2, 0.55, 2)
        self.stripe = (rng.random() < 0.3) * uniform(0.08, 0.25)
        self.wall_stripe = (rng.random() < 0.5) * uniform(0.12, 0.5)
        self.wall_stripe_depth = uniform(0.45, 0.8)
        self.cusp = rng.triangular(0.03, 0.06, 0.3)
        # Muscle that lies against a wall and is no part of it: each is a width, a gap and a basal end.
        self.septal_band = (rng.random() < 0.5) * uniform([0.2, 0.0, 14], [0.75, 0.3, 22])
        # By the posterior wall it is mostly papillary muscle that the slice only grazes, and so it is dim.
        self.wall_band = (rng.random() < 0.21) * uniform([0.15, 0.0, 15], [1.2, 0.35, 21])
        self.false_tendon = (rng.random() < 0.15) * uniform([0.04, 0.2, 15], [0.14, 0.6, 21])
        self.calcium = (rng.random() < 0.15) * uniform(0.2, 0.55, 2)

    @property
    def long_axis(self) -> complex:
        """The unit direction from the apex to the middle of the mitral valve, which lies behind the root."""
        toward = complex(
            self.length + self.annulus, _VALVE_BEHIND_AXIS * self.diameter - 0.5 * self.apex_offset
        )
        return toward / abs(toward)

    @property
    def anterior_extent(self) -> float:
        """From the origin to the chest wall."""
        return self.diameter / 2 + self.septum + 0.9 * self.rv_height + self.free_wall

    def scene(self, phase: Phase) -> Scene:
        squeeze = phase.contraction
        level = -0.35 * self.descent * squeeze
        base = self.annulus - self.descent * squeeze
        septum, wall = self._endocardium(squeeze, level, base)
        septum_rv = septum - normals(septum) * self._thickness(
            self.septum * (1 + self.thickening[0] * squeeze), self.septal_taper, self.root_wall[0] * 1.3
        )
        epicardium = wall + normals(wall) * self._thickness(
            self.wall * (1 + self.thickening[1] * squeeze), self.wall_taper, 0.45
        )
        along = np.exp(1j * self.root_turn)
        middle_hinge = septum[-1] + self.outflow * 1j * np.exp(0.7j * self.root_turn)
        front = self._root_wall(septum[-1], along, -1)
        back = self._root_wall(middle_hinge, along, 1)
        atrium = self._atrium(wall[-1], back, squeeze)
        right_ventricle = self._right_ventricle(septum_rv, front, squeeze)

        outlines = [
            *self._behind(epicardium, atrium),
            (Tissue.FREE_WALL, ribbon(right_ventricle, 2 * self.free_wall * (1 + 0.4 * squeeze))),
            (Tissue.VESSEL_WALL, ribbon(atrium, 0.6)),
            (Tissue.RIGHT_VENTRICLE, np.concatenate([right_ventricle, [septum[20], septum[15]]])),
            *self._trabeculae(septum_rv),
            *self._band(Tissue.SEPTAL_BAND, septum_rv, -1, self.septal_band, squeeze),
            (Tissue.ATRIUM, np.append(atrium, middle_hinge)),
            (Tissue.POSTERIOR_WALL, ellipse(wall[0], self.wall, 1.5)),
            (Tissue.POSTERIOR_WALL, between(wall, epicardium)),
            (Tissue.SEPTUM, between(septum, septum_rv)),
            (Tissue.LEFT_VENTRICLE, between(np.append(septum, middle_hinge), wall)),
            (Tissue.AORTA, between(front, back)),
            (Tissue.VESSEL_WALL, between(front, front - 1j * along * self.root_wall[0])),
            (Tissue.VESSEL_WALL, between(back, back + 1j * along * 1.4 * self.root_wall[1])),
        ]
        linings = zip((septum_rv, septum, wall), (1, -1, 1), self.lining, _LININGS, strict=True)
        for line, side, width, tissue in linings:
            if width:
                # The echo of an interface straddles it.
                outlines.append((tissue, ribbon(line + 0.2 * side * width * normals(line), width)))
        outlines += self._band(Tissue.WALL_TRABECULA, wall, -1, self.wall_band, squeeze)
        outlines += self._band(Tissue.CHORDA, septum, 1, self.false_tendon, squeeze)
        if self.stripe:
            outlines.append((Tissue.SEPTAL_STRIPE, ribbon((septum + septum_rv)[:23] / 2, self.stripe)))
        if self.wall_stripe:
            layer = (wall + self.wall_stripe_depth * (epicardium - wall))[4:23]
            outlines.append(
                (Tissue.WALL_STRIPE, ribbon(layer, self.wall_stripe * np.abs(epicardium - wall)[4:23]))
            )
        if self.groove.any():
            outlines.append((Tissue.VESSEL_WALL, ellipse(wall[-1] + 0.15j, *self.groove)))
        if self.coronary_sinus:
            size = self.coronary_sinus
            outlines.append((Tissue.FLUID, ellipse(epicardium[-1] + 0.2 + 0.6j * size, size, size)))
        outlines += self._mitral_valve(phase, middle_hinge, septum, wall, level)
        outlines += self._aortic_valve(phase, septum[-1], middle_hinge, along)
        if self.calcium.any():
            outlines.append((Tissue.LEAFLET, ellipse(wall[-1] - 0.2 - 0.2j, *self.calcium)))

        borders = (septum_rv, septum, wall, epicardium)
        landmarks = _crossings(borders, level - _BEYOND_TIPS, self.long_axis)
        anchors = [line[::3] for line in (*borders, front, back)] + [atrium[::5], right_ventricle[::5]]
        return Scene(outlines, np.concatenate(anchors), landmarks)

    def _endocardium(self, squeeze: float, level: float, base: float) -> tuple[np.ndarray, np.ndarray]:
        """The septal and posterior borders of the cavity, from apex to valve hinge."""
        radius, inward = self.diameter / 2, self.shortening * self.diameter * squeeze
        septal, posterior = inward * self.septal_share, inward * (1 - self.septal_share)
        apex = complex(-self.length, self.apex_offset)
        along = np.array([-0.8, -0.42]) * self.length + level * np.array([0.2, 0.6])
        apical = along + 1j * self.apex_offset * np.array([0.6, 0.2])
        motion = np.array([self.apical_motion, (1 + self.apical_motion) / 2])
        lift = self.root_lift * squeeze
        septum = curve(
            apex,
            *(apical - 1j * self.septal_profile * (radius - septal * motion)),
            complex(level, septal - radius),
            complex((level + base) / 2, 0.6 * septal - radius + self.septal_bulge + 0.3 * self.root_shift),
            complex(base + self.root_offset, self.root_shift - radius - 0.5 * lift),
        )
        wall = curve(
            apex,
            *(apical + 1j * self.wall_profile * (radius - posterior * motion)),
            complex(level, radius - posterior),
            complex(0.45 * level + 0.55 * base, radius - 0.85 * posterior - 0.2 * self.hinge_inset),
            complex(base, radius - self.hinge_inset - 0.35 * posterior),
        )
        return septum, wall

    @staticmethod
    def _thickness(thickness: float, taper: np.ndarray, at_hinge: float) -> np.ndarray:
        return curve(*(thickness * taper), at_hinge)

    def _root_wall(self, hinge: complex, along: complex, side: int) -> np.ndarray:
        bulge = side * self.sinus * np.array([0, 0.85, 0.9, 0.35, 0.5, 0.6])
        return curve(*(hinge + along * (np.array([0, 0.7, 1.5, 2.4, 4.2, 7.0]) + 1j * bulge)))

    def _atrium(self, hinge: complex, root: np.ndarray, squeeze: float) -> np.ndarray:
        """From the posterior hinge round the far wall to the back of the aortic root."""
        length = self.atrium.real + self.descent * squeeze
        along = np.exp(1j * self.atrial_turn)
        at_hinge = ((hinge - root[8]) / along).imag
        sag = np.clip(self.atrium.imag - at_hinge, -0.3, 1.3) + self.atrial_drop + 0.4 * squeeze
        floor = hinge + along * np.array(
            [self.atrial_shoulder * length + 0.75j * sag, 0.65 * length + 1j * sag]
        )
        end = 0.6 * floor[1] + 0.4 * root[20] + along * 0.35 * length
        return curve(hinge, *floor, end, root[19], root[8])

    def _right_ventricle(self, septum_rv: np.ndarray, root: np.ndarray, squeeze: float) -> np.ndarray:
        """The free wall, from its insertion on the septum to the aortic root."""
        reach = min(self.rv_reach, 0.8 * self.length)
        start = complex(-reach, np.interp(-reach, septum_rv.real[4:23], septum_rv.imag[4:23]))
        end = root[int(5 + 4 * self.rv_base)]
        roof = -self.diameter / 2 - self.septum - self.rv_height * (1 - 0.25 * squeeze)
        span = end.real - start.real
        return curve(
            start + 0.2j,
            complex(start.real + 0.12 * span, 0.45 * start.imag + 0.55 * roof),
            complex(start.real + 0.45 * span, roof),
            complex(start.real + 0.85 * span, min(roof - 0.2, end.imag - 0.8)),
            end + 0.3,
        )

    @staticmethod
    def _band(tissue: Tissue, wall: np.ndarray, side: int, band: np.ndarray, squeeze: float) -> list[Outline]:
        """A strand beside a wall, which it joins at its basal end. The gap narrows in systole."""
        width, gap, end = band
        if not width:
            return []
        line = wall[4 : int(end) + 1]
        taper = np.linspace(1.6, 0, len(line)) ** 0.4
        near = line + side * normals(line) * gap * (1 - 0.5 * squeeze) * taper
        return [(tissue, between(near, near + side * normals(line) * width * (1 + 0.2 * squeeze) * taper))]

    def _trabeculae(self, septum_rv: np.ndarray) -> list[Outline]:
        return [
            (
                Tissue.TRABECULA,
                ellipse(
                    septum_rv[int(7 + 12 * place)] - 1j * (0.25 + 1.5 * height),
                    0.15 + 0.9 * length**2,
                    0.07 + 0.25 * width,
                    1.2 * (turn - 0.4),
                ),
            )
            for place, height, length, width, turn in self.trabeculae
        ]

    def _behind(self, epicardium: np.ndarray, atrium: np.ndarray) -> list[Outline]:
        """Pericardium, effusions and the descending aorta."""
        outward = normals(epicardium)
        sac = epicardium + outward * self.effusion * curve(0.4, 0.7, 1, 1, 0.8, 0.05)
        sac = curve(*sac[:21:5], (sac[25] + sac[20]) / 2 + 0.5, atrium[6] + 0.4j, atrium[11] + 0.4j)
        outward = normals(sac)
        outer = sac + outward * self.pericardium * curve(0.7, 0.9, 1, 1, 1, 0.9, 0.6, 0.5)
        outlines = [(Tissue.FAT, between(sac, outer + outward * self.fat))]
        if self.pleural:
            outlines.append((Tissue.FLUID, between(sac[:22], (outer + outward * self.pleural)[:22])))
        if self.descending:
            size = self.descending
            centre = outer[26] + self.descending_at + 1j * (size + 0.35)
            outlines.append((Tissue.VESSEL_WALL, ellipse(centre, 1.15 * size + 0.2, size + 0.25)))
            outlines.append((Tissue.FLUID, ellipse(centre, 1.15 * size, size)))
        gap = Tissue.FLUID if self.effusion else Tissue.POSTERIOR_WALL
        return [*outlines, (gap, between(epicardium, sac[:27])), (Tissue.PERICARDIUM, between(sac, outer))]

    def _mitral_valve(
        self, phase: Phase, hinge: complex, septum: np.ndarray, wall: np.ndarray, level: float
    ) -> list[Outline]:
        """Leaflets, chordae and the papillary muscle."""
        opening = phase.mitral_opening
        shut = wall[-1] + self.coaptation * (hinge - wall[-1]) - self.tenting - 0.2
        wide = complex(level + 0.15, min(septum[15].imag + self.septal_gap, hinge.imag + 0.8))
        front_tip = shut + opening * (wide - shut) - 0.9 * opening * (1 - opening)
        back_tip = shut + opening * (wall[18] - 0.55j - shut)
        bow = 1j * (front_tip - hinge) * 0.4 * self.leaflet_bow * (2 * opening - 1)
        front = curve(hinge + 0.2, (hinge + front_tip) / 2 + bow, front_tip)
        back = curve(wall[-1], (wall[-1] + back_tip) / 2 + 0.1 - 0.1j, back_tip)

        foot = self.papillary_tip.real + level
        tip = complex(foot, np.interp(foot, wall.real, wall.imag) + self.papillary_tip.imag)
        outlines = []
        if self.papillary:
            muscle = curve(wall[4], (wall[7] + tip - 0.8) / 2 - 0.2j, tip)
            width = self.papillary * (1 + 0.3 * phase.contraction) * curve(1.3, 1.2, 0.4)
            outlines.append((Tissue.PAPILLARY, ribbon(muscle, width)))

        def off_the_wall(points: np.ndarray) -> np.ndarray:
            """Blood lies between a chorda and the wall. Without it, no reader could tell them apart."""
            lowest = np.interp(points.real, wall.real, wall.imag) - self.chorda_gap
            return points.real + 1j * np.minimum(points.imag, lowest)

        for end, width in zip((front_tip, back_tip, wall[19]), self.chordae, strict=True):
            if width:
                chorda = off_the_wall(curve(tip, (tip + end) / 2 + 0.12j, end))
                outlines.append((Tissue.CHORDA, ribbon(chorda, width)))
        # Other chordae cross the scan plane, and show as short dashes.
        for along, height, length, turn in self.fragments:
            place = tip + (1.3 * along - 0.3) * (shut - tip) - 0.9j * height * (1 - 0.5 * phase.contraction)
            outlines.append(
                (
                    Tissue.CHORDA,
                    ellipse(complex(off_the_wall(np.array(place))), 0.15 + 0.5 * length, 0.06, turn - 0.5),
                )
            )
        thickness = self.leaflet * curve(1.2, 0.8, 1.2)
        return [*outlines, *((Tissue.LEAFLET, ribbon(leaflet, thickness)) for leaflet in (front, back))]

    def _aortic_valve(self, phase: Phase, front: complex, back: complex, along: complex) -> list[Outline]:
        middle = (front + back) / 2
        outlines = []
        for hinge in (front, back):
            tip = middle + 1.2 * along + 0.85 * phase.aortic_opening * (hinge - middle)
            belly = hinge + 0.45 * along + 0.75 * (1 - phase.aortic_opening) * (middle - hinge)
            outlines.append((Tissue.CUSP, ribbon(curve(hinge, belly, tip), self.cusp)))
        return outlines
