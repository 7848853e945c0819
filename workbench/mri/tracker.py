"""A Gaussian posterior over the current frame of a cine: a Kalman filter that learns where the image moves.

Lines leave the readout alone, so the filter works on each column's spectrum x along ky:

    x_t = x_(t-1) + w_t,    w_t ~ CN(0, Q),    Q = A F diag(motion) F^H A,    y_t = x_t[lines]

F is the Fourier transform along rows, and the diagonal A makes steps smooth. The filter gives the mean and
the covariance P of x_t given y_1..t (Kalman 1960, J Basic Eng 82:35; for dynamic MRI, Sümbül, Santos and
Pauly 2009, IEEE TMI 28:1093). Neighbouring columns form a band that shares one P. `motion` differs from row
to row of each band, and climbs the likelihood of the lines as they arrive.

A pure random walk would carry lines that are never acquired ever further off, though a heart comes back.
So a line that has long been left relaxes to its last known value, and its variance has a ceiling.

Lines that lie far apart are nearly independent. So P is kept only within blocks of neighbouring lines, which
makes a frame's cost grow with the number of lines rather than with its cube.
"""

import math
from itertools import pairwise

import numpy as np
import torch

from workbench.core.filters import blur_matrix
from workbench.mri.axes import frequencies
from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.line_block import Design, LineBlock, finite

ALONG_ROWS = (-2,)
_BLOCK = 72
"""The lines in the central block, and the most in any other."""
_COVARIANCE_CELLS = 2**18
"""Bands are as many as keep all their covariances within this size."""
_DECAY = 0.55
"""Amplitude falls as (1 + (ky / knee)^2) ^ -_DECAY."""
_STILL_KNEE, _MOTION_KNEE = 1.0, 18.0
"""In cycles across the field of view: what moves is much smaller than the body."""
_BAND_SIGMA, _ROW_SIGMA = 0.7, 1 / 50
"""Statistics are pooled over this many bands, and this share of the rows."""
_FIRST_MOTION = 1e-3
"""The first guess of a step's power, as a share of the image's."""
_LEAST_MOTION = 1e-8
"""The same share at its lowest. On a still object the fit would otherwise shrink until it underflows."""
_DARKEST_BAND = 1e-3
"""The least share of the mean power that a band is given, so that an empty one still has a covariance."""
_BACKGROUND = 0.4
"""The share of the first covariance that is spread evenly, and not by brightness."""
_CALMEST = 0.1
"""No row is taken to move less than this share of its band, or a missed motion would be blown up."""
_DOUBT = 0.1
"""Rows that the lines say little about keep their motion: this share of the evidence is for no change."""
_MOTION_RATIOS, _MOTION_STEP = (0.4, 6.0), 0.7
"""The limits and exponent of one frame's change of motion. It rises faster, as a heart moves in bursts."""
_MEMORY_FRAMES = 25
"""About a beat. After this many frames, and over as many, what its neighbours imply about a line fades."""
_TIE_BREAK = 1e-3
"""Opposite lines often tie, and rounding must not decide between them."""
_TINY = torch.finfo(torch.float32).tiny


def _amplitude(rows: int, knee: float) -> torch.Tensor:
    """(rows,) of mean square one."""
    amplitude = (1 + (frequencies(rows) / knee) ** 2) ** -_DECAY
    return amplitude / amplitude.square().mean().sqrt()


def _power(values: torch.Tensor) -> torch.Tensor:
    return values.real.square() + values.imag.square()


def _spans(rows: int) -> list[slice]:
    """The strong lines at the centre of k-space form one block, and each side is cut into equal ones."""
    if (side := (rows - _BLOCK) // 2) < _BLOCK / 4:
        return [slice(0, rows)]
    count = -(-side // _BLOCK)
    ends = [side * turn // count for turn in range(count + 1)]
    return [slice(*pair) for pair in pairwise(ends + [rows - end for end in reversed(ends)])]


class CineTracker:
    """Spectra are complex (ky, columns), in any unit, and are held as (bands, ky, columns of a band).

    Every method raises FloatingPointError sooner than give a result from a state that is not finite, not
    positive definite or at odds with the lines. The tracker is then spent: start another.
    """

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        rows, self._columns = shape
        spans = _spans(rows)
        cells = sum((span.stop - span.start) ** 2 for span in spans)
        self._width = -(-self._columns // max(1, min(self._columns, _COVARIANCE_CELLS // cells)))
        bands = -(-self._columns // self._width)
        self._still, self._moving = (
            _amplitude(rows, knee).to(device) for knee in (_STILL_KNEE, _MOTION_KNEE)
        )
        self._dft = to_spectrum(torch.eye(rows, dtype=torch.complex64), ALONG_ROWS).to(device)
        self._over_bands = blur_matrix(bands, _BAND_SIGMA).to(device)
        self._over_rows = blur_matrix(rows, rows * _ROW_SIGMA).to(device).T
        self._mean = torch.zeros(bands, rows, self._width, dtype=torch.complex64, device=device)
        self._blocks = [LineBlock(span, self._still.square(), bands) for span in spans]
        self._motion: torch.Tensor | None = None
        """(bands, rows) variance of a step; None until the first lines have given the scale."""
        self._last_known = torch.zeros_like(self._mean)
        """Each line as it was last acquired, or else as it was first estimated."""
        self._age = torch.zeros(rows, dtype=torch.long, device=device)
        self._prior_variances = self._line_variances()
        self._unit = 1.0
        """The state's unit, in the caller's. It keeps fourth powers within single precision."""

    def _line_variances(self) -> torch.Tensor:
        """(bands, ky): the diagonal of P."""
        return torch.cat([block.variances for block in self._blocks], dim=1)

    def _banded(self, array: torch.Tensor) -> torch.Tensor:
        missing = len(self._mean) * self._width - self._columns
        padded = torch.cat([array, array[..., -1:].expand(*array.shape[:-1], missing)], dim=-1)
        return padded.unflatten(-1, (-1, self._width)).movedim(-2, -3)

    def _unbanded(self, array: torch.Tensor) -> torch.Tensor:
        return array.movedim(-3, -2).flatten(-2)[..., : self._columns]

    def _stationary(self, profiles: torch.Tensor) -> torch.Tensor:
        """(bands, n, n): F diag(`profiles`) F^H for `profiles` (bands, rows), within any block."""
        rows, size = profiles.shape[1], max(block.size for block in self._blocks)
        # The matrix is circulant. Its entries by falling lag, as sliding windows, are its rows.
        by_lag = to_spectrum(profiles.to(torch.complex64), (-1,)) / rows**0.5
        lags = (size - 1 + rows // 2 - torch.arange(2 * size - 1, device=profiles.device)) % rows
        return by_lag[:, lags].unfold(1, size, 1).flip(1)

    def _times_covariance(self, spectra: torch.Tensor) -> torch.Tensor:
        """P `spectra` (..., bands, ky, columns of a band)."""
        return torch.cat([block.covariance @ spectra[..., block.span, :] for block in self._blocks], dim=-2)

    def advance(self) -> None:
        """Predict the next frame."""
        if self._motion is None:
            return
        self._age += 1
        self._mean += (self._age[:, None] > _MEMORY_FRAMES) / _MEMORY_FRAMES * (self._last_known - self._mean)
        step_variances = self._motion.mean(dim=1, keepdim=True) * self._moving.square()
        ceiling = self._prior_variances + _MEMORY_FRAMES * step_variances
        stationary = self._stationary(self._motion)
        for block in self._blocks:
            block.limit(ceiling[:, block.span])
            block.add(stationary, self._moving)

    def observe(
        self, lines: torch.Tensor, values: torch.Tensor, spectrum: torch.Tensor | None = None
    ) -> None:
        """Condition on the distinct (lines,) indices' `values` (lines, columns).

        A `spectrum` takes the place of the new mean, for a caller who has measured more than these lines.
        """
        if not len(lines):
            return
        peak = float(finite(values.abs().max(), "the acquired lines are"))
        if self._motion is None:
            if not peak:
                return
            # A power of two changes no digit of any estimate.
            self._unit = 2.0 ** math.frexp(peak)[1]
        values = self._banded(values / self._unit)
        motion = self._start(lines, values) if self._motion is None else self._motion

        surprise, steps = values - self._mean[:, lines], self._moving[lines, None] * self._dft[lines]
        white_steps, white_surprise = [], []
        for block in self._blocks:
            if len(own := ((lines >= block.span.start) & (lines < block.span.stop)).nonzero()[:, 0]):
                correction, whitener = block.observe(lines[own] - block.span.start, surprise[:, own])
                self._mean[:, block.span] += correction
                white_steps.append(whitener @ steps[own])
                white_surprise.append(whitener @ surprise[:, own])
        if spectrum is not None:
            self._mean = self._banded(spectrum / self._unit)
        self._mean[:, lines] = self._last_known[:, lines] = values
        self._age[lines] = 0
        if self._motion is None:
            self._last_known.copy_(self._mean)
        self._motion = self._refitted(motion, torch.cat(white_steps, dim=1), torch.cat(white_surprise, dim=1))

    def _start(self, lines: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        """Scale the prior to the first lines' banded `values`, and return the first guess of the motion."""
        power = (_power(values) / self._still[lines, None].square()).mean(dim=(1, 2))
        power = self._over_bands @ power + _DARKEST_BAND * power.mean()
        # Detail is likelier where the first, blurred image is bright.
        glow = _power(self._dft[lines].mH @ values).mean(dim=-1) @ self._over_rows
        glow = glow / (glow.mean(dim=1, keepdim=True) + _TINY)
        stationary = self._stationary(power[:, None] * (_BACKGROUND + (1 - _BACKGROUND) * glow))
        for block in self._blocks:
            block.covariance.zero_()
            block.add(stationary, self._still)
        self._prior_variances = self._line_variances()
        return _FIRST_MOTION * (power + power.mean())[:, None].expand_as(glow)

    def _refitted(self, motion: torch.Tensor, steps: torch.Tensor, surprise: torch.Tensor) -> torch.Tensor:
        """A fixed-point step on the lines' likelihood: the power seen at each row over the power expected.

        `steps` (bands, lines, rows) is what a step at each row does to the lines, and `surprise` (bands,
        lines, columns of a band) what they did. Both are whitened.
        """
        seen, expected = (
            self._over_bands @ (motion * part) @ self._over_rows
            for part in (_power(steps.mH @ surprise).mean(dim=-1), _power(steps).sum(dim=1))
        )
        doubt = _DOUBT * steps.shape[1] / steps.shape[2]
        motion = motion * ((seen + doubt) / (expected + doubt)).clamp(*_MOTION_RATIOS) ** _MOTION_STEP
        floor = _CALMEST * (motion.mean(dim=1, keepdim=True) + _CALMEST * motion.mean())
        floor = floor + _LEAST_MOTION * self._prior_variances.mean()
        return finite(motion.maximum(floor), "the fitted motion is")

    @property
    def image(self) -> torch.Tensor:
        """complex (rows, columns): the posterior mean."""
        return finite(self._unit * to_images(self._unbanded(self._mean), ALONG_ROWS), "the estimate is")

    @property
    def variance(self) -> torch.Tensor:
        """(rows, columns): the diagonal of F^H P F."""
        by_lag = torch.zeros_like(self._mean[..., 0])
        for block in self._blocks:
            by_lag[:, : block.size] += block.by_lag()
        # The diagonals below the main one are the conjugates of those above.
        twice = 2 * torch.fft.fftshift(torch.fft.fft(by_lag), 1).real
        by_row = (twice - by_lag[:, :1].real).clamp(min=0) / by_lag.shape[1]
        by_row = finite(by_row * self._unit * self._unit, "the variance is")
        return self._unbanded(by_row[..., None].expand_as(self._mean))

    def samples(self, noise: torch.Tensor) -> torch.Tensor:
        """Images (samples, rows, columns) from unit complex `noise` of that shape."""
        draws = self._banded(noise).movedim(0, 2)
        parts = [block.root() @ draws[:, block.span].flatten(2) for block in self._blocks]
        deviations = torch.cat(parts, dim=1).view(draws.shape).movedim(2, 0)
        images = to_images(self._unbanded(self._mean + deviations), ALONG_ROWS)
        return finite(self._unit * images, "the samples are")

    def spread(self, images: torch.Tensor) -> torch.Tensor:
        """F^H P F `images` (..., rows, columns), with P scaled to a mean variance of one."""
        linked = self._times_covariance(self._banded(to_spectrum(images, ALONG_ROWS)))
        return to_images(self._unbanded(linked), ALONG_ROWS) / (self._line_variances().mean() + _TINY)

    def column_deviations(self, weights: torch.Tensor) -> torch.Tensor:
        """(columns,) standard deviation of the real part of each column's sum of conj(`weights`) x image."""
        spectra = self._banded(to_spectrum(weights, ALONG_ROWS))
        variances = (spectra.conj() * self._times_covariance(spectra)).sum(dim=1, keepdim=True).real
        deviations = (self._unbanded(variances)[0].clamp(min=0) / 2).sqrt()
        return finite(self._unit * deviations, "the variance is")

    def _designs(self, region: torch.Tensor) -> list[Design]:
        """For each block, in the bands that `region` touches. W weighs a row by its share in the region."""
        if region.all():
            return [Design(block.covariance, None) for block in self._blocks]
        share = self._banded(region.float()).mean(dim=-1)
        weights = self._stationary(share[touched := share.any(dim=1)])
        return [
            Design(block.covariance[touched], weights[:, : block.size, : block.size])
            for block in self._blocks
        ]

    def gains(self, region: torch.Tensor) -> np.ndarray:
        """(ky,): the variance that each line would remove from `region` (rows, columns), up to a factor."""
        gains = torch.cat([design.gains() for design in self._designs(region)])
        return finite(gains, "the lines' gains are").clamp(min=0).cpu().numpy()

    def best_lines(
        self, region: torch.Tensor, candidates: np.ndarray, given: list[int], count: int
    ) -> list[int]:
        """The `count` candidates that, after those `given`, greedily minimise trace(W P): the variance left
        in `region` (A-optimal design).
        """
        designs, chosen = self._designs(region), list(given)
        gains = torch.cat([design.gains() for design in designs]).cpu().numpy()
        preference = 1 + _TIE_BREAK * frequencies(len(gains)).sign().numpy()
        is_open = np.isin(np.arange(len(gains)), candidates)
        for turn in range(len(given) + count):
            if not np.isfinite(gains).all():
                raise FloatingPointError("the lines' gains are not finite")
            if turn >= len(given):
                chosen.append(int(np.where(is_open, preference * gains, -np.inf).argmax()))
            is_open[line := chosen[turn]] = False
            block, design = next(
                pair for pair in zip(self._blocks, designs, strict=True) if line < pair[0].span.stop
            )
            design.take(line - block.span.start)
            gains[block.span] = design.gains().cpu().numpy()
        return chosen[len(given) :]
