"""The instant preview: a Gaussian model in which every line is a stationary process of its own.

Its best linear reconstruction is a Wiener filter along time, and its masks can be designed greedily.
For a line with covariance C over the frames, noise n and acquired frames S, the estimate is
C[:, S] (C[S, S] + n I)^-1 y. The design minimises the variance that this leaves, summed over lines and frames
(A-optimal design).
"""

import torch

from workbench.mri.fourier import encoded_axes, to_images, to_spectrum
from workbench.mri.masks.patterns import Budget

_JITTER = 1e-6
"""The least noise, as a share of a line's power, so that a still line's system can be solved."""


class WienerModel:
    def __init__(self, images: torch.Tensor, deviation: torch.Tensor, lines: bool) -> None:
        """Fit to complex `images` (cines, frames, rows, columns), with k-space noise `deviation` (rows,
        columns).
        """
        frames = images.shape[1]
        power = torch.fft.fft(to_spectrum(images), dim=1, norm="ortho").abs().square().mean(dim=0)
        noise = deviation.square()
        if lines:
            power, noise = power.mean(dim=-1, keepdim=True), noise.mean(dim=-1, keepdim=True)
        time = torch.arange(frames)
        by_lag = torch.fft.ifft(power.flatten(1).double(), dim=0).real.T
        self._covariance = by_lag[:, (time[:, None] - time) % frames]
        self._noise = noise.flatten() + _JITTER * by_lag[:, 0] + 1e-20

    def design(self, budget: Budget) -> torch.Tensor:
        """The frames take turns to add the line that removes the most variance."""
        covariance, frames = self._covariance.clone(), len(budget.available)
        if frames == 1:
            power = covariance[:, 0, 0]
            return budget.best((power**2 / (power + self._noise)).log().float().view(budget.available.shape))
        bias = budget.pin(torch.zeros(budget.available.shape)).flatten(1).double()
        mask = torch.zeros(bias.shape, dtype=torch.bool)
        order = (torch.arange(frames) * 0.618 % 1).argsort().tolist()
        for frame in order * budget.count:
            column, variance = covariance[:, frame], covariance[:, frame, frame] + self._noise
            gain = (column.square().sum(dim=1) / variance + 1e-30).log() + bias[frame]
            line = gain.masked_fill(mask[frame], -torch.inf).argmax()
            mask[frame, line] = True
            covariance[line] -= torch.outer(column[line], column[line] / variance[line])
        return mask.view(budget.available.shape)

    def reconstruct(self, measured: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """One cine (frames, rows, columns) from the samples that `mask` keeps."""
        dims, taken = encoded_axes(mask), mask.flatten(1).T.double()
        system = taken[..., None] * self._covariance + torch.diag_embed(self._noise[:, None].expand_as(taken))
        gain = torch.linalg.solve(system, self._covariance, left=False) * taken[:, None]
        spectrum = to_spectrum(measured, dims)
        series = spectrum.reshape(len(mask), len(taken), -1)
        return to_images(
            torch.einsum("kts,skx->tkx", gain.to(series.dtype), series).reshape(spectrum.shape), dims
        )
