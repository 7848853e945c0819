"""A Gaussian posterior over the current frame of a cine: a Kalman filter that learns where the image moves.

Lines leave the readout alone, so the filter works on each column's spectrum along ky. Neighbouring columns
form a band that shares one covariance. From frame to frame the image takes a random step, whose variance
differs from row to row of each band and is fitted to the lines as they arrive.
"""

import numpy as np
import torch

from workbench.core.filters import blur_matrix
from workbench.mri.fourier import frequencies, to_images, to_spectrum

ALONG_ROWS = (-2,)
_COVARIANCE_CELLS = 2**20
"""Bands are as many as keep all their covariances within this size."""
_DECAY = 0.55
"""Amplitude falls as (1 + (ky / knee)^2) ^ -_DECAY."""
_STILL_KNEE, _MOTION_KNEE = 1.0, 18.0
_FIRST_MOTION = 1e-3
"""The first guess of a step's power, as a share of the image's."""
_BACKGROUND = 0.4
_CALMEST = 0.1
"""No row is taken to move less than this share of its band, or a missed motion would be blown up."""
_JITTER = 1e-4


def _amplitude(rows: int, knee: float) -> torch.Tensor:
    """(rows,) of mean square one."""
    amplitude = (1 + (frequencies(rows) / knee) ** 2) ** -_DECAY
    return amplitude / amplitude.square().mean().sqrt()


class CineTracker:
    """Spectra are complex (ky, columns), and are held as (bands, ky, columns of a band)."""

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        rows, self._columns = shape
        self._width = -(-self._columns // max(1, min(self._columns, _COVARIANCE_CELLS // rows**2)))
        bands = -(-self._columns // self._width)
        self._still, self._moving = (
            _amplitude(rows, knee).to(device) for knee in (_STILL_KNEE, _MOTION_KNEE)
        )
        self._dft = to_spectrum(torch.eye(rows, dtype=torch.complex64), ALONG_ROWS).to(device)
        lines = torch.arange(rows, device=device)
        self._lag = (lines[:, None] - lines + rows // 2) % rows
        self._smooth = blur_matrix(bands, 0.7).to(device), blur_matrix(rows, rows / 50).to(device)
        self._mean = torch.zeros(bands, rows, self._width, dtype=torch.complex64, device=device)
        self._covariance = torch.diag(self._still.square()).to(torch.complex64).repeat(bands, 1, 1)
        self._motion: torch.Tensor | None = None
        """(bands, rows) variance of a step; None until the first lines have given the scale."""

    def _banded(self, array: torch.Tensor) -> torch.Tensor:
        missing = len(self._mean) * self._width - self._columns
        padded = torch.cat([array, array[..., -1:].expand(*array.shape[:-1], missing)], dim=-1)
        return padded.unflatten(-1, (-1, self._width)).movedim(-2, -3)

    def _unbanded(self, array: torch.Tensor) -> torch.Tensor:
        return array.movedim(-3, -2).flatten(-2)[..., : self._columns]

    def _as_operator(self, profiles: torch.Tensor) -> torch.Tensor:
        """Multiplying by (bands, rows) in the image, as matrices (bands, ky, ky) on the spectrum."""
        return (to_spectrum(profiles.to(torch.complex64), (-1,)) / profiles.shape[-1] ** 0.5)[:, self._lag]

    def advance(self) -> None:
        if self._motion is not None:
            self._covariance += self._moving[:, None] * self._moving * self._as_operator(self._motion)

    def observe(self, lines: torch.Tensor, values: torch.Tensor) -> None:
        """Condition on the (lines,) indices' `values` (lines, columns)."""
        surprise = self._banded(values) - self._mean[:, lines]
        if self._motion is None:
            power = (surprise.abs() / self._still[lines, None]).square().mean(dim=(1, 2))
            power = self._smooth[0] @ power + 1e-3 * power.mean() + 1e-12
            # Detail is likelier where the first, blurred image is bright.
            glow = (self._dft[lines].mH @ surprise).abs().square().mean(dim=-1) @ self._smooth[1].T
            profile = power[:, None] * (
                _BACKGROUND + (1 - _BACKGROUND) * glow / (glow.mean(dim=1, keepdim=True) + 1e-30)
            )
            self._covariance = self._still[:, None] * self._still * self._as_operator(profile)
            self._motion = _FIRST_MOTION * (power + power.mean())[:, None].expand(-1, len(self._still))
        across = self._covariance[:, lines]
        observed = across[..., lines]
        inverse = torch.linalg.inv(observed + _JITTER * torch.diag_embed(observed.diagonal(0, 1, 2)))
        weighted = inverse @ surprise
        self._mean += across.mH @ weighted
        self._mean[:, lines] = self._banded(values)
        self._covariance.baddbmm_(across.mH, inverse @ across, alpha=-1)

        # A fixed-point step on the lines' likelihood: the power seen at each row over the power expected.
        basis = self._moving[lines, None] * self._dft[lines]
        seen = (basis.mH @ weighted).abs().square().mean(dim=-1)
        expected = (basis.conj() * (inverse @ basis)).sum(dim=1).real
        doubt = 0.1 * len(lines) / len(self._still)
        seen, expected = (
            self._smooth[0] @ (self._motion * part) @ self._smooth[1].T for part in (seen, expected)
        )
        motion = self._motion * ((seen + doubt) / (expected + doubt)).clamp(0.4, 6) ** 0.7
        self._motion = motion.maximum(_CALMEST * (motion.mean(dim=1, keepdim=True) + 0.1 * motion.mean()))

    @property
    def image(self) -> torch.Tensor:
        """complex (rows, columns): the posterior mean."""
        return to_images(self._unbanded(self._mean), ALONG_ROWS)

    @property
    def variance(self) -> torch.Tensor:
        """(rows, columns)."""
        by_lag = self._mean.new_zeros(self._mean.shape[:2]).index_add_(
            1, self._lag.flatten(), self._covariance.flatten(1)
        )
        by_row = to_images(by_lag, (-1,)).real.clamp(min=0) / by_lag.shape[1] ** 0.5
        return self._unbanded(by_row[..., None].expand_as(self._mean))

    def samples(self, noise: torch.Tensor) -> torch.Tensor:
        """Images (samples, rows, columns) from unit complex `noise` of that shape."""
        variances = self._covariance.diagonal(0, 1, 2).real
        # Scaled to correlations, the factorisation survives single precision.
        scale = (variances.clamp(min=0) + 1e-2 * variances.mean(dim=1, keepdim=True) + 1e-30).sqrt()[
            ..., None
        ]
        correlation = self._covariance / (scale * scale.mT) + 1e-2 * torch.eye(
            scale.shape[1], device=scale.device
        )
        root = scale * torch.linalg.cholesky_ex(correlation).L
        draws = self._banded(noise).movedim(0, 2)
        spectra = self._mean + (root @ draws.flatten(2)).view(draws.shape).movedim(2, 0)
        return to_images(self._unbanded(spectra), ALONG_ROWS)

    def column_deviations(self, weights: torch.Tensor) -> torch.Tensor:
        """(columns,) standard deviation of the real part of each column's sum of conj(`weights`) x image."""
        spectra = self._banded(to_spectrum(weights, ALONG_ROWS))
        variances = (spectra.conj() * (self._covariance @ spectra)).sum(dim=1, keepdim=True).real
        return (self._unbanded(variances)[0].clamp(min=0) / 2).sqrt()

    def _weighted(self, region: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The covariance P and W P, in the bands that `region` (rows, columns) touches; W weighs the
        region.
        """
        share = self._banded(region.float()).mean(dim=-1)
        covariance, share = self._covariance[share.any(dim=1)], share[share.any(dim=1)]
        if region.all():
            return covariance, covariance
        return covariance, to_spectrum(share[..., None] * to_images(covariance, ALONG_ROWS), ALONG_ROWS)

    def gains(self, region: torch.Tensor) -> np.ndarray:
        """(ky,): the variance in `region` that each line would remove."""
        covariance, weighted = self._weighted(region)
        removed = torch.linalg.vecdot(covariance, weighted, dim=1).real
        return (removed / (covariance.diagonal(0, 1, 2).real + 1e-30)).sum(dim=0).clamp(min=0).cpu().numpy()

    def best_lines(
        self, region: torch.Tensor, candidates: np.ndarray, given: list[int], count: int
    ) -> list[int]:
        """Greedily, the `count` candidates that remove the most variance from `region`, after those
        `given`.
        """
        covariance, weighted = self._weighted(region)
        variances = covariance.diagonal(0, 1, 2).real.clone()
        floor = _JITTER * variances + 1e-30
        removed = torch.linalg.vecdot(covariance, weighted, dim=1).real
        # The conditioned covariance is P - U U^H, and is never formed.
        factors = weighted_factors = covariance[..., :0]
        # Opposite lines often tie, and rounding must not decide between them.
        preference = 1 + 1e-3 * frequencies(variances.shape[1]).sign().to(variances.device)
        unchosen, chosen = set(candidates.tolist()), list(given)
        for turn in range(len(given) + count):
            if turn >= len(given):
                gains = (preference * (removed / (variances.clamp(min=0) + floor)).sum(dim=0)).tolist()
                chosen.append(max(sorted(unchosen), key=gains.__getitem__))
            line = chosen[turn]
            unchosen.discard(line)
            earlier, norm = (
                factors[:, [line]].mH,
                (variances.clamp(min=0) + floor)[:, line, None, None].rsqrt(),
            )
            factor = (covariance[..., [line]] - factors @ earlier) * norm
            weighted_factor = (weighted[..., [line]] - weighted_factors @ earlier) * norm
            spread = covariance @ weighted_factor - factors @ (factors.mH @ weighted_factor)
            power = factor.abs().square()
            removed += (power * (factor.mH @ weighted_factor).real - 2 * (factor.conj() * spread).real)[
                ..., 0
            ]
            variances -= power[..., 0]
            factors = torch.cat([factors, factor], dim=-1)
            weighted_factors = torch.cat([weighted_factors, weighted_factor], dim=-1)
        return chosen[len(given) :]
