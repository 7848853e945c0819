"""The shipped reconstruction: a network says what the image is likely to be, and the data correct it.

Each stage predicts a Gaussian prior, with a mean z and a covariance C, and takes a few steps towards

    x = argmin  |A x - y|^2_P + |x - z|^2_(C^-1)

by conjugate gradients. C = D K D + a static part, where the diagonal D says where and when the image is in
doubt and K links the frames. That puts a line's surprise where it belongs, as k-t SENSE does (Tsao, Boesiger
and Pruessmann 2003, Magn Reson Med 50:1031). P undoes the redundancy of the coils and of repeated lines.

The network is convolutional and is given no size, rate or mask. It is shown the image with its mean phase
removed, but nothing holds the phase still. Images are complex (frames, rows, columns) of about unit RMS.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import pad

from workbench.core.filters import blur_matrix
from workbench.mri.encoding import Encoding, Measurement
from workbench.mri.least_squares import Operator, as_complex, correction

_BLOCK = 8
"""The side of the blocks in which a few time courses explain every pixel."""
_PHASE_BLUR = 2.0
_MOVING_GAIN, _DOUBT_GAIN = 3.0, 12.0
"""These bring the moving part, and the small corrections, to about the size of the image."""
_PACE = 3.0
"""Logarithms are stored over this, so that the weights' learning rate suits them too."""
_WIDEST_LOGARITHM = 2.5
_STILL_STEPS = 2
"""A still rests on its coils alone and is small, so it takes this many times the steps."""
_TINY = 1e-12


class _Scalars(NamedTuple):
    """What a stage learns besides its convolutions. All are positive; the defaults start the training."""

    doubt: torch.Tensor | float = 8.0
    static_doubt: torch.Tensor | float = 8.0
    memory: torch.Tensor | float = 0.1
    """How long an error lasts, as a share of the series."""
    pattern_share: torch.Tensor | float = 0.8
    """The weight in K of the time courses that the estimate itself shows."""
    pattern_floor: torch.Tensor | float = 0.6
    coil_floor: torch.Tensor | float = 0.1
    change_weight: torch.Tensor | float = 1.0
    """The weight in P of the change from one visit of a line to the next."""
    visit_power: torch.Tensor | float = 0.5
    block_share: torch.Tensor | float = 3.0
    block_floor: torch.Tensor | float = 6e-4
    edge: torch.Tensor | float = 0.04
    """A step between two pixels that is larger than this is hardly smoothed."""


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """A processor with its own bfloat16 instructions runs the convolutions twice as fast."""
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
    )


def _factor(logarithm: torch.Tensor) -> torch.Tensor:
    """Within a range that conjugate gradients can handle in single precision."""
    return (_WIDEST_LOGARITHM * (logarithm / _WIDEST_LOGARITHM).tanh()).exp()


def _series(images: torch.Tensor) -> torch.Tensor:
    """Real (frames, everything else)."""
    return torch.view_as_real(images).flatten(1)


def _weighting(encoding: Encoding, scalars: _Scalars, cyclic: bool) -> Operator:
    """P. Along time it is the precision of a random walk, which links only consecutive visits."""
    visits = encoding.visits
    by_coil = as_complex(1 / (encoding.coil_shares + scalars.coil_floor))
    own = as_complex(visits.total**-scalars.visit_power)[:, None, None]
    link = as_complex(scalars.change_weight * (cyclic | ~visits.wraps) / (visits.gap + 0.5))[:, None, None]

    def weigh(values: torch.Tensor) -> torch.Tensor:
        change = link * (values - values.index_select(0, visits.following))
        return by_coil * (own * values + change - change.index_select(0, visits.preceding))

    return weigh


def _covariance(
    moving: torch.Tensor, doubt: torch.Tensor, static_doubt: torch.Tensor, scalars: _Scalars, cyclic: bool
) -> Operator:
    """C, for an estimate whose departure from its mean over time is `moving`."""
    frames = len(moving)
    time = torch.arange(frames, device=moving.device) / frames
    lag = (time[:, None] - time).abs()
    # The chord between two times on a circle keeps the kernel positive definite.
    kernel = torch.exp(-(torch.sin(torch.pi * lag) / torch.pi if cyclic else lag) / scalars.memory)
    gram = (series := _series(moving.detach())) @ series.T
    floor = (scalars.pattern_floor * gram.diagonal().mean() + _TINY) * torch.eye(frames, device=gram.device)
    kernel = kernel + scalars.pattern_share * frames**0.5 * torch.linalg.solve(gram + floor, gram)
    doubt, static = as_complex(scalars.doubt * doubt), as_complex((scalars.static_doubt * static_doubt) ** 2)

    def spread(images: torch.Tensor) -> torch.Tensor:
        linked = torch.view_as_complex((kernel @ _series(doubt * images)).view(*images.shape, 2))
        return torch.addcmul(static * images.sum(dim=0), doubt, linked)

    return spread


def _unexplained(moving: torch.Tensor, change: torch.Tensor, scalars: _Scalars, shift: int) -> torch.Tensor:
    """What a Wiener filter along time removes from each block, given that block's own time courses.

    This is the locally low-rank prior. The size of the last `change` stands for the noise.
    """
    frames, rows, columns = moving.shape
    margins = (0, -columns % _BLOCK, 0, -rows % _BLOCK)
    down, across = -(-rows // _BLOCK), -(-columns // _BLOCK)

    def blocks(images: torch.Tensor) -> torch.Tensor:
        parts = torch.view_as_real(pad(images, margins).roll((shift, shift), (1, 2)))
        tiled = parts.view(frames, down, _BLOCK, across, 2 * _BLOCK).permute(1, 3, 0, 2, 4)
        return tiled.reshape(down * across, frames, -1)

    series = blocks(moving)
    gram = series.detach() @ series.detach().mT / series.shape[-1]
    noise = scalars.block_share * blocks(change.detach()).square().mean(dim=(1, 2)) + scalars.block_floor
    # The last term keeps the system solvable in single precision.
    noise = (noise + 1e-5 * gram.diagonal(0, 1, 2).sum(dim=1))[:, None, None]
    removed = torch.linalg.inv(gram / noise + torch.eye(frames, device=gram.device)) @ series
    tiled = removed.view(down, across, frames, _BLOCK, 2 * _BLOCK).permute(2, 0, 3, 1, 4)
    images = torch.view_as_complex(tiled.reshape(frames, down * _BLOCK, across * _BLOCK, 2))
    return images.roll((-shift, -shift), (1, 2))[:, :rows, :columns]


def _roughness(images: torch.Tensor, edge: torch.Tensor | float) -> torch.Tensor:
    """The gradient of a smoothed total variation in space."""
    total = torch.zeros_like(images[0])
    for axis, margins in ((1, (0, 0, 1, 1)), (2, (1, 1))):
        steps = images.diff(dim=axis)
        power = steps.detach().real.square() + steps.detach().imag.square()
        total = total - pad(steps * as_complex((1 + power / edge**2).rsqrt()), margins).diff(dim=axis)
    return total


class _Predictor(nn.Module):
    """A stage's convolutions, on (frames, columns, rows, channels): the long axis is quickest last.

    A state passes from stage to stage.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(8, width, 3, padding=(0, 1, 1))
        self.overall = nn.Linear(width, width, bias=False)
        self.first = nn.Conv3d(width, 2 * width, (1, 3, 3), padding=(0, 1, 1))
        self.second = nn.Conv3d(2 * width, width, (3, 1, 3), padding=(0, 0, 1))
        self.head = nn.Linear(width, 8)
        nn.init.zeros_(self.head.bias)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(
        self, features: torch.Tensor, state: torch.Tensor | None, cyclic: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        def convolve(layer: nn.Conv3d, values: torch.Tensor) -> torch.Tensor:
            if layer.kernel_size[0] > 1:
                ends = (values[-1:], values[:1])
                values = torch.cat([ends[not cyclic], values, ends[cyclic]])
            return layer(values[None].movedim(-1, 1)).movedim(1, -1)[0]

        seen = convolve(self.conv, features)
        seen = (seen if state is None else seen + state).relu()
        news = convolve(self.second, convolve(self.first, seen + self.overall(seen.mean(dim=0))).relu())
        state = news if state is None else state + news
        return self.head(state), state


class UnrolledNet(nn.Module):
    def __init__(self, stages: int = 6, width: int = 16, steps: int = 2) -> None:
        """`steps` of conjugate gradients follow each stage, and one more starts and ends the whole."""
        super().__init__()
        self.config = {"stages": stages, "width": width, "steps": steps}
        self.predictors = nn.ModuleList(_Predictor(width) for _ in range(stages))
        self.logarithms = nn.Parameter(torch.tensor(_Scalars()).log().repeat(2, stages + 1, 1) / _PACE)
        """For cines, and for stills."""

    def forward(self, measurement: Measurement, cyclic: bool) -> torch.Tensor:
        """`cyclic` says that the last frame leads into the first."""
        (encoding, values), device = measurement, measurement.values.device
        is_still = encoding.shape[0] == 1
        scalars = [_Scalars(*row) for row in (_PACE * self.logarithms[int(is_still)]).exp()]
        down, across = (blur_matrix(size, _PHASE_BLUR).to(values) for size in encoding.shape[1:])

        def corrected(stage: int, mean: torch.Tensor, *prior: torch.Tensor) -> torch.Tensor:
            weigh = _weighting(encoding, scalars[stage], cyclic)
            spread = _covariance(*prior, scalars[stage], cyclic)  # type: ignore[call-arg, arg-type]
            steps = self.config["steps"] * (_STILL_STEPS if is_still else 1) + (
                stage in (0, len(self.predictors))
            )
            # One more step gains a few percent, but is too dear to differentiate.
            steps += not torch.is_grad_enabled()
            return correction(encoding, values - encoding.forward(mean), weigh, spread, steps)

        images, one, state = measurement.average().expand(encoding.shape), torch.ones((), device=device), None
        change = corrected(0, images, torch.zeros_like(images[:, :1]), one, one)
        images = images + change
        for stage, predictor in enumerate(self.predictors, 1):
            still = images.mean(dim=0)
            moving = images - still
            phase = (down @ still.detach() @ across.T + _TINY).sgn()
            removed = _unexplained(moving, change, scalars[stage], shift=3 * stage)
            parts = torch.stack([still.expand(moving.shape), moving, removed, change])
            gains = torch.tensor([1, _MOVING_GAIN, _DOUBT_GAIN, _DOUBT_GAIN], device=device)
            features = (parts * (gains[:, None, None, None] * phase.conj())).permute(1, 3, 2, 0).contiguous()
            with torch.autocast("cpu", enabled=has_fast_bfloat16(device)):
                outputs, state = predictor(torch.view_as_real(features).flatten(-2), state, cyclic)
            outputs = outputs.permute(3, 0, 2, 1).contiguous().float()
            real, imaginary, doubt, static_doubt = outputs[:4]
            # Unbounded, a gate would grow with its input, and a bright pixel would blow up over the stages.
            calming, removal, momentum, smoothing = outputs[4:].tanh()
            mean = images + torch.complex(real, imaginary) * (phase / _DOUBT_GAIN)
            gated = [(0.3 * calming, moving), (-0.7 - removal, removed), (momentum, change)]
            for gate, part in [*gated, (-0.1 - 0.2 * smoothing, _roughness(images, scalars[stage].edge))]:
                mean = torch.addcmul(mean, as_complex(gate), part)
            # What moves much is in more doubt, whatever else the network finds.
            activity = (torch.view_as_real(moving.detach()).square().mean(dim=0).sum(dim=-1) + 1e-3) ** 0.25
            doubts = activity * _factor(doubt), 0.3 * _factor(static_doubt.mean(dim=0))
            change = corrected(stage, mean, moving, *doubts)
            images = mean + change
        return images
