"""The variational network: unrolled descent on a data term and a learned regulariser.

Each layer is a step on  lambda |M (F x - z)|^2 / 2 + sum_i Phi_i(K_i x),  with filters K and potentials Phi
of its own (Hammernik et al. 2018, Magn Reson Med 79:3055).

Images are complex (batch, frames, rows, columns) of about unit RMS, and time is periodic.
"""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import conv2d, conv_transpose2d, normalize

from workbench.core.filters import blur_matrix
from workbench.mri.fourier import encoded_axes, keep, to_spectrum
from workbench.mri.networks.potentials import KNOT_SPAN, piecewise_linear

PRESETS: dict[str, dict[str, Any]] = {
    "compact": {"layers": 10, "filters": 6, "size": 3, "knots": 31, "wiener": True},
    "paper": {"layers": 9, "filters": 35, "size": 5, "knots": 31, "wiener": False},
}
_HARMONICS = 13
"""Temporal harmonics with parameters of their own; higher ones share the last."""
_RELAXED_NOISE = 0.05
"""The noise of a half-acquired sample. It shapes the gradient in the mask, and has no effect at 0 or 1."""


def _by_harmonic(values: torch.Tensor, frames: int) -> torch.Tensor:
    """(..., _HARMONICS) to (..., frames // 2 + 1)."""
    return values[..., torch.arange(frames // 2 + 1, device=values.device).clamp(max=_HARMONICS - 1)]


def _blur(images: torch.Tensor, sigma: float) -> torch.Tensor:
    rows, columns = (blur_matrix(size, sigma).to(images) for size in images.shape[-2:])
    return rows @ images @ columns.T


class Regulariser(nn.Module):
    """sum_i K_i^T phi_i(K_i x), with real and imaginary parts as two channels."""

    def __init__(self, filters: int, size: int, depth: int, knots: int, rephased: bool) -> None:
        super().__init__()
        self.kernels = nn.Parameter(0.1 * torch.randn(filters, depth, 2, size, size))
        self.log_gain = nn.Parameter(torch.linspace(0, 0.3, filters))
        grid = torch.linspace(-KNOT_SPAN, KNOT_SPAN, knots)
        self.values = nn.Parameter((0.2 / filters * grid / (1 + grid**2)).repeat(filters, 1))
        self._rephased = rephased

    def filters(self) -> torch.Tensor:
        """Zero-mean and unit-norm. Once the phase is removed, the imaginary part's mean is an error too."""
        mean = self.kernels.mean(dim=(1, 3, 4), keepdim=True)
        if self._rephased:
            mean = mean * torch.arange(1, -1, -1, device=mean.device)[:, None, None]
        centred = (self.kernels - mean).flatten(1, 2)
        return normalize(centred.flatten(1)).view(centred.shape)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        _, depth, _, size, _ = self.kernels.shape
        shifts = range(-(depth // 2), depth // 2 + 1)
        # Neighbouring frames as channels of a 2D convolution: three times as fast as a 3D one on two
        # channels.
        stacked = torch.view_as_real(torch.stack([images.roll(shift, 1) for shift in shifts], dim=-1))
        filters, gain = self.filters(), (10 * self.log_gain).exp()[:, None, None, None]
        per_knot = (self.values.shape[1] - 1) / (2 * KNOT_SPAN)
        planes = stacked.flatten(-2).flatten(0, 1).permute(0, 3, 1, 2)
        responses = conv2d(planes, per_knot * gain * filters, padding=size // 2).permute(0, 2, 3, 1)
        forces = piecewise_linear(responses, self.values).permute(0, 3, 1, 2)
        back = conv_transpose2d(forces, filters / gain, padding=size // 2).permute(0, 2, 3, 1)
        parts = torch.view_as_complex(back.reshape(stacked.shape).contiguous()).unbind(dim=-1)
        return sum(part.roll(-shift, 1) for part, shift in zip(parts, shifts, strict=True))  # type: ignore[return-value]


class WienerStep(nn.Module):
    """The data step, preconditioned: each residual spreads over time as a learned spectrum says it should."""

    def __init__(self, static: float) -> None:
        super().__init__()
        log_power = -2 * torch.arange(_HARMONICS).add(1).log()
        log_power[0] = static
        # A tenth of the logarithms, so that Adam's one rate suits them too.
        self.log_power = nn.Parameter(log_power.repeat(2, 1) / 10)
        self.log_noise = nn.Parameter(torch.tensor(-0.7))
        self.log_reach = nn.Parameter(torch.zeros(_HARMONICS))

    def forward(self, residual: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """`residual` is an uncentred spectrum, and `mask` matches it."""
        frames, rows = mask.shape[:2]
        outward = (2 * torch.fft.fftfreq(rows, device=mask.device).abs()).sqrt()[:, None]
        centre, edge = _by_harmonic(self.log_power, frames)
        power = (10 * centre.lerp(edge, outward)).exp()
        power = power / power.sum(dim=1, keepdim=True)
        acquired_noise = 1e-5 + (10 * self.log_noise).exp()
        if frames == 1:
            return residual * mask / (1 + acquired_noise)
        noise = mask * acquired_noise + _RELAXED_NOISE * (1 - mask)
        time = torch.arange(frames, device=mask.device)
        # Overshooting suits moving parts, half of whose correction the next layer drops as imaginary.
        spectra = torch.stack([power, power * (10 * _by_harmonic(self.log_reach, frames)).exp()])
        covariance, reach = torch.fft.irfft(spectra, frames, norm="forward")[
            ..., (time[:, None] - time) % frames
        ]
        weights, noise = mask[..., 0].T[..., None], noise[..., 0].T
        system = weights * covariance + torch.diag_embed(noise)
        gain = torch.linalg.solve(system, reach, left=False) * weights.mT
        lines = torch.view_as_real(residual).transpose(1, 2)
        return torch.view_as_complex((gain @ lines.flatten(-2)).view(lines.shape)).transpose(1, 2)


class MotionGate(nn.Module):
    """Shrinks each temporal harmonic where its neighbourhood hardly moves."""

    def __init__(self) -> None:
        super().__init__()
        start = torch.tensor([[0.05, 0.05, 0.1], [0.0, 0.0, -0.1]])
        self.weights = nn.Parameter(start[..., None].repeat(1, 1, _HARMONICS))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """The change to subtract from rephased `images`."""
        frames = images.shape[1]
        harmonics = torch.fft.rfft(torch.stack([images.real, images.imag]), dim=2, norm="ortho")
        moving = harmonics[0, :, 1:]
        energy = moving.real.square() + moving.imag.square()
        own = (_blur(energy, 0.7) * 1e3 + 0.01).log()
        overall = (energy.mean(dim=1, keepdim=True) * 1e3 + 0.01).log()
        a, b, c = (10 * _by_harmonic(self.weights, frames))[:, :, None, 1:, None, None].unbind(dim=1)
        shrink = nn.functional.pad(torch.sigmoid(-(a * own + b * overall + c)), (0, 0, 0, 0, 1, 0))
        return torch.complex(*torch.fft.irfft(harmonics * shrink, frames, dim=2, norm="ortho"))


class VariationalNet(nn.Module):
    """`wiener` selects the compact form: preconditioned data steps, phase removal, and motion gates.

    `dynamic` gives the filters an extent in time.
    """

    def __init__(self, layers: int, filters: int, size: int, knots: int, wiener: bool, dynamic: bool) -> None:
        super().__init__()
        self.config = {
            "layers": layers,
            "filters": filters,
            "size": size,
            "knots": knots,
            "wiener": wiener,
            "dynamic": dynamic,
        }
        self.regularisers = nn.ModuleList(
            Regulariser(filters, size, size if dynamic else 1, knots, wiener) for _ in range(layers)
        )
        if wiener:
            self.data_steps = nn.ModuleList(WienerStep(0.0 if layer else 4.0) for layer in range(layers + 1))
            self.gates = nn.ModuleList(MotionGate() for _ in range(layers if dynamic else 0))
            self.momentum = nn.Parameter(torch.full((layers,), 0.05))
        else:
            self.data_weights = nn.Parameter(torch.ones(layers))

    def forward(
        self, measured: torch.Tensor, mask: torch.Tensor, maps: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Reconstruct from those samples of `measured` images that `mask` keeps.

        `mask` is (frames, rows, 1 or columns) of 0 and 1 on the centred spectrum, and may carry a gradient.
        With sensitivities `maps` (coils, rows, columns), the batch is the coils of one cine.
        """
        dims = encoded_axes(mask)
        # Masking commutes with a shift of the image, so only the mask needs uncentring.
        mask = torch.fft.ifftshift(mask.float(), dims)

        def residual(images: torch.Tensor) -> torch.Tensor:
            return torch.fft.fftn(measured - (images if maps is None else images * maps[:, None]), dim=dims)

        def back(spectrum: torch.Tensor) -> torch.Tensor:
            images = torch.fft.ifftn(spectrum, dim=dims)
            return images if maps is None else (images * maps[:, None].conj()).sum(dim=0, keepdim=True)

        nothing = torch.zeros_like(measured)
        if not self.config["wiener"]:
            images = back(mask * residual(nothing))
            for regulariser, weight in zip(self.regularisers, self.data_weights.abs(), strict=True):
                images = images + weight * back(mask * residual(images)) - regulariser(images)
            return images

        # A still's steps all make the same correction, and would count a sample's worth once each.
        masks = [mask.detach() if len(mask) == 1 else mask] * len(self.regularisers) + [mask]
        images = previous = back(self.data_steps[0](residual(nothing), masks[0]))
        for layer, regulariser in enumerate(self.regularisers):
            phase = _blur(images.detach().mean(dim=1, keepdim=True), 1.0).add(1e-12).sgn()
            ahead = (images + 10 * self.momentum[layer] * (images - previous)) * phase.conj()
            if self.gates and images.shape[1] > 1:
                ahead = ahead - self.gates[layer](ahead)
            previous, images = images, (ahead - regulariser(ahead)) * phase
            images = images + back(self.data_steps[layer + 1](residual(images), masks[layer + 1]))
        return images


@torch.no_grad()
def reconstruct(
    network: VariationalNet, measured: torch.Tensor, mask: torch.Tensor, maps: torch.Tensor | None = None
) -> torch.Tensor:
    """One cine of any scale, from the samples that the bool `mask` keeps and no others.

    `measured` is (frames, rows, columns), or (frames, coils, rows, columns) with their `maps`.
    """
    kept = keep(measured[None] if maps is None else measured.transpose(0, 1), mask)
    visits = mask.sum(dim=0).clamp(min=1)
    average = to_spectrum(kept, encoded_axes(mask)).sum(dim=1) / visits
    scale = average.abs().square().sum(dim=0).mean().sqrt() + 1e-30
    return network(kept / scale, mask, maps)[0] * scale
