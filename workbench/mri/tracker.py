"""A Gaussian posterior over the current frame of a cine: a Kalman filter that learns where the image moves.

Lines leave the readout alone, so the filter works on each column's spectrum x along ky:

    x_t = x_(t-1) + w_t,    w_t ~ CN(0, Q),    Q = A F diag(motion) F^H A,    y_t = x_t[lines]

F is the Fourier transform along rows, and the diagonal A makes steps smooth. The filter gives the mean and
the covariance P of x_t given y_1..t (Kalman 1960, J Basic Eng 82:35; for dynamic MRI, Sümbül, Santos and
Pauly 2009, IEEE TMI 28:1093). Neighbouring columns form a band that shares one P. `motion` differs from row
to row of each band, and climbs the likelihood of the lines as they arrive.

A pure random walk would carry lines that are never acquired ever further off, though a heart comes back.
So a line that has long been left relaxes to its last known value, and its variance has a ceiling.

The update is one step of a block Cholesky factorisation, so rounding perturbs P by no more than single
precision at each frame, and the next Q outweighs that. P is also kept Hermitian, since any other part of the
rounding error can grow until the filter diverges (Verhaegen and Van Dooren 1986, IEEE TAC 31:907).
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from workbench.core.filters import blur_matrix
from workbench.mri.axes import frequencies
from workbench.mri.fourier import to_images, to_spectrum

ALONG_ROWS = (-2,)
_COVARIANCE_CELLS = 2**20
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
_JITTER = 1e-4
"""Added to correlations before they are factorised: far above rounding, and far below what shows."""
_TOLERANCE = 0.05
"""How far an update may miss its own lines, as a share of their surprise. The jitter explains less."""
_TIE_BREAK = 1e-3
"""Opposite lines often tie, and rounding must not decide between them."""
_TINY = torch.finfo(torch.float32).tiny


class _RegionTerms(NamedTuple):
    """In the bands that a region touches. W weighs each row by its share in the region."""

    covariance: torch.Tensor
    """(bands, ky, ky) P."""
    weighted: torch.Tensor
    """(bands, ky, ky) P W."""
    removed: torch.Tensor
    """(bands, ky) the diagonal of P W P."""


def _amplitude(rows: int, knee: float) -> torch.Tensor:
    """(rows,) of mean square one."""
    amplitude = (1 + (frequencies(rows) / knee) ** 2) ** -_DECAY
    return amplitude / amplitude.square().mean().sqrt()


def _power(values: torch.Tensor) -> torch.Tensor:
    return values.real.square() + values.imag.square()


def _variances(covariance: torch.Tensor) -> torch.Tensor:
    return covariance.diagonal(0, 1, 2).real


def _finite(values: torch.Tensor, what: str) -> torch.Tensor:
    if not values.sum().isfinite():
        raise FloatingPointError(f"{what} not finite")
    return values


def _make_hermitian(covariance: torch.Tensor) -> None:
    """Clear what one frame's rounding has left, in place. More than that is a fault."""
    skew = covariance - covariance.mH
    if not torch.view_as_real(skew).norm() <= _JITTER * torch.view_as_real(covariance).norm():
        raise FloatingPointError("the filter's covariance is not Hermitian")
    covariance.sub_(skew, alpha=0.5)


def _cholesky(covariance: torch.Tensor) -> torch.Tensor:
    """Lower L with L L^H = `covariance` (bands, n, n) plus the jitter. Exactly known lines get zero rows."""
    variances = _variances(covariance)
    known = variances == 0
    padded = covariance.clone()
    padded.diagonal(0, 1, 2).add_(_JITTER * variances + known)
    root, failed = torch.linalg.cholesky_ex(padded)
    if failed.any():
        raise FloatingPointError("the filter's covariance is not positive definite")
    root.diagonal(0, 1, 2).mul_(~known)
    return root


class CineTracker:
    """Spectra are complex (ky, columns), in any unit, and are held as (bands, ky, columns of a band).

    Every method raises FloatingPointError sooner than give a result from a state that is not finite, not
    positive definite or at odds with the lines. The tracker is then spent: start another.
    """

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        rows, self._columns = shape
        self._width = -(-self._columns // max(1, min(self._columns, _COVARIANCE_CELLS // rows**2)))
        bands = -(-self._columns // self._width)
        self._still, self._moving = (
            _amplitude(rows, knee).to(device) for knee in (_STILL_KNEE, _MOTION_KNEE)
        )
        self._dft = to_spectrum(torch.eye(rows, dtype=torch.complex64), ALONG_ROWS).to(device)
        self._over_bands = blur_matrix(bands, _BAND_SIGMA).to(device)
        self._over_rows = blur_matrix(rows, rows * _ROW_SIGMA).to(device).T
        self._mean = torch.zeros(bands, rows, self._width, dtype=torch.complex64, device=device)
        self._covariance = torch.diag(self._still.square()).to(torch.complex64).repeat(bands, 1, 1)
        self._motion: torch.Tensor | None = None
        """(bands, rows) variance of a step; None until the first lines have given the scale."""
        self._last_known = torch.zeros_like(self._mean)
        """Each line as it was last acquired, or else as it was first estimated."""
        self._age = torch.zeros(rows, dtype=torch.long, device=device)
        self._prior_variances = _variances(self._covariance).clone()
        self._unit = 1.0
        """The state's unit, in the caller's. It keeps fourth powers within single precision."""
        self._terms: list[tuple[torch.Tensor, _RegionTerms]] = []
        """For each region asked about since the covariance last changed."""

    def _banded(self, array: torch.Tensor) -> torch.Tensor:
        missing = len(self._mean) * self._width - self._columns
        padded = torch.cat([array, array[..., -1:].expand(*array.shape[:-1], missing)], dim=-1)
        return padded.unflatten(-1, (-1, self._width)).movedim(-2, -3)

    def _unbanded(self, array: torch.Tensor) -> torch.Tensor:
        return array.movedim(-3, -2).flatten(-2)[..., : self._columns]

    def _add_covariance(self, amplitude: torch.Tensor, profiles: torch.Tensor) -> None:
        """P += A F diag(`profiles`) F^H A, for `amplitude` (ky,) and `profiles` (bands, rows)."""
        rows = len(amplitude)
        # The middle factor is circulant. Its entries by falling lag, as sliding windows, are its rows.
        by_lag = to_spectrum(profiles.to(torch.complex64), (-1,)) / rows**0.5
        lags = (rows - 1 + rows // 2 - torch.arange(2 * rows - 1, device=amplitude.device)) % rows
        circulant = by_lag[:, lags].unfold(1, rows, 1).flip(1)
        self._covariance.addcmul_(circulant, (amplitude[:, None] * amplitude).to(circulant.dtype))
        self._terms.clear()

    def advance(self) -> None:
        """Predict the next frame."""
        if self._motion is None:
            return
        self._age += 1
        self._mean += (self._age[:, None] > _MEMORY_FRAMES) / _MEMORY_FRAMES * (self._last_known - self._mean)
        step_variances = self._motion.mean(dim=1, keepdim=True) * self._moving.square()
        ceiling = self._prior_variances + _MEMORY_FRAMES * step_variances
        shrink = (ceiling / _variances(self._covariance).maximum(ceiling)).sqrt()
        # Scaling rows and columns alike keeps P positive definite.
        self._covariance *= shrink[:, :, None] * shrink[:, None]
        self._add_covariance(self._moving, self._motion)

    def observe(
        self, lines: torch.Tensor, values: torch.Tensor, spectrum: torch.Tensor | None = None
    ) -> None:
        """Condition on the distinct (lines,) indices' `values` (lines, columns).

        A `spectrum` takes the place of the new mean, for a caller who has measured more than these lines.
        """
        if not len(lines):
            return
        peak = float(_finite(values.abs().max(), "the acquired lines are"))
        if self._motion is None:
            if not peak:
                return
            # A power of two changes no digit of any estimate.
            self._unit = 2.0 ** math.frexp(peak)[1]
        values = self._banded(values / self._unit)
        motion = self._start(lines, values) if self._motion is None else self._motion

        _make_hermitian(self._covariance)
        across = self._covariance[:, lines]
        root = _cholesky(across[..., lines])
        surprise = values - self._mean[:, lines]
        steps = self._moving[lines, None] * self._dft[lines]
        whiten = torch.linalg.solve_triangular
        factor, white_surprise, white_steps = (
            whiten(root, part, upper=False) for part in (across, surprise, steps)
        )
        correction = _finite(factor.mH @ white_surprise, "the filter's estimate is")
        if (correction[:, lines] - surprise).norm() > _TOLERANCE * surprise.norm():
            raise FloatingPointError("the filter's estimate contradicts the acquired lines")
        self._mean = self._mean + correction if spectrum is None else self._banded(spectrum / self._unit)
        self._covariance.baddbmm_(factor.mH, factor, alpha=-1)
        # What was acquired is known exactly, so no rounding error is left to linger there.
        self._mean[:, lines] = self._last_known[:, lines] = values
        self._age[lines] = 0
        if self._motion is None:
            self._last_known.copy_(self._mean)
        self._covariance.index_fill_(1, lines, 0).index_fill_(2, lines, 0)
        self._terms.clear()
        if not (_variances(self._covariance) >= 0).all():
            raise FloatingPointError("the filter's covariance is not positive definite")
        self._motion = self._refitted(motion, white_steps, white_surprise)

    def _start(self, lines: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        """Scale the prior to the first lines' banded `values`, and return the first guess of the motion."""
        power = (_power(values) / self._still[lines, None].square()).mean(dim=(1, 2))
        power = self._over_bands @ power + _DARKEST_BAND * power.mean()
        # Detail is likelier where the first, blurred image is bright.
        glow = _power(self._dft[lines].mH @ values).mean(dim=-1) @ self._over_rows
        glow = glow / (glow.mean(dim=1, keepdim=True) + _TINY)
        self._covariance.zero_()
        self._add_covariance(self._still, power[:, None] * (_BACKGROUND + (1 - _BACKGROUND) * glow))
        self._prior_variances = _variances(self._covariance).clone()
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
        return _finite(motion.maximum(floor), "the fitted motion is")

    @property
    def image(self) -> torch.Tensor:
        """complex (rows, columns): the posterior mean."""
        return _finite(self._unit * to_images(self._unbanded(self._mean), ALONG_ROWS), "the estimate is")

    @property
    def variance(self) -> torch.Tensor:
        """(rows, columns): the diagonal of F^H P F."""
        bands, rows, _ = self._covariance.shape
        lines = torch.arange(rows, device=self._mean.device)
        # Column l of the gathered matrix holds the entries of P that lie l - rows // 2 below its diagonal.
        skew = ((lines[:, None] - lines + rows // 2) % rows).expand(bands, -1, -1)
        by_row = to_images(self._covariance.gather(2, skew).sum(dim=1), (-1,)).real.clamp(min=0) / rows**0.5
        by_row = _finite(by_row * self._unit * self._unit, "the variance is")
        return self._unbanded(by_row[..., None].expand_as(self._mean))

    def samples(self, noise: torch.Tensor) -> torch.Tensor:
        """Images (samples, rows, columns) from unit complex `noise` of that shape."""
        draws = self._banded(noise).movedim(0, 2)
        deviations = (_cholesky(self._covariance) @ draws.flatten(2)).view(draws.shape).movedim(2, 0)
        images = to_images(self._unbanded(self._mean + deviations), ALONG_ROWS)
        return _finite(self._unit * images, "the samples are")

    def spread(self, images: torch.Tensor) -> torch.Tensor:
        """F^H P F `images` (..., rows, columns), with P scaled to a mean variance of one."""
        linked = self._covariance @ self._banded(to_spectrum(images, ALONG_ROWS))
        return to_images(self._unbanded(linked), ALONG_ROWS) / (_variances(self._covariance).mean() + _TINY)

    def column_deviations(self, weights: torch.Tensor) -> torch.Tensor:
        """(columns,) standard deviation of the real part of each column's sum of conj(`weights`) x image."""
        spectra = self._banded(to_spectrum(weights, ALONG_ROWS))
        variances = (spectra.conj() * (self._covariance @ spectra)).sum(dim=1, keepdim=True).real
        deviations = (self._unbanded(variances)[0].clamp(min=0) / 2).sqrt()
        return _finite(self._unit * deviations, "the variance is")

    def _region_terms(self, region: torch.Tensor) -> _RegionTerms:
        for known, terms in self._terms:
            if torch.equal(known, region):
                return terms
        covariance = weighted = self._covariance
        if not region.all():
            share = self._banded(region.float()).mean(dim=-1)
            covariance, share = covariance[share.any(dim=1)], share[share.any(dim=1)]
            # W is circulant, so it commutes with the shifts that centre the spectrum: only it needs one.
            weighted = torch.fft.ifft(torch.fft.fft(covariance) * torch.fft.ifftshift(share, 1)[:, None])
        removed = (torch.view_as_real(covariance) * torch.view_as_real(weighted)).sum(dim=(2, 3))
        terms = _RegionTerms(covariance, weighted, _finite(removed, "the lines' gains are"))
        self._terms.append((region.clone(), terms))
        return terms

    def gains(self, region: torch.Tensor) -> np.ndarray:
        """(ky,): the variance that each line would remove from `region` (rows, columns), up to a factor."""
        covariance, _, removed = self._region_terms(region)
        return (removed / (_variances(covariance) + _TINY)).sum(dim=0).clamp(min=0).cpu().numpy()

    def best_lines(
        self, region: torch.Tensor, candidates: np.ndarray, given: list[int], count: int
    ) -> list[int]:
        """The `count` candidates that, after those `given`, greedily minimise trace(W P): the variance left
        in `region` (A-optimal design).
        """
        covariance, weighted, removed = self._region_terms(region)
        removed, variances = removed.clone(), _variances(covariance).clone()
        floor = _JITTER * variances + _TINY
        bands, rows = variances.shape
        # The conditioned covariance is P - U^H U, and is never formed. These hold the rows of U and of U W.
        factors, weighted_factors = covariance.new_zeros(2, bands, len(given) + count, rows)
        preference = 1 + _TIE_BREAK * frequencies(rows).sign().to(variances.device)
        unchosen, chosen = set(candidates.tolist()), list(given)
        for turn in range(len(given) + count):
            padded = variances.clamp(min=0) + floor
            if turn >= len(given):
                gains = _finite(preference * (removed / padded).sum(dim=0), "the lines' gains are").tolist()
                chosen.append(max(sorted(unchosen), key=gains.__getitem__))
            line = chosen[turn]
            unchosen.discard(line)
            at, before = slice(line, line + 1), factors[:, :turn]
            earlier, norm = before[..., at].mH, padded[:, at, None].rsqrt()
            factor = (covariance[:, at] - earlier @ before) * norm
            weighted_factor = (weighted[:, at] - earlier @ weighted_factors[:, :turn]) * norm
            spread = weighted_factor @ covariance - (before @ weighted_factor.mH).mH @ before
            power, overlap = _power(factor), (weighted_factor @ factor.mH).real
            removed += (power * overlap - 2 * (factor.conj() * spread).real)[:, 0]
            variances -= power[:, 0]
            factors[:, turn], weighted_factors[:, turn] = factor[:, 0], weighted_factor[:, 0]
        return chosen[len(given) :]
