"""The shipped reconstruction: a network says what the image is likely to be, and the data correct it.

Each stage predicts a Gaussian prior, with a mean z and a covariance C, and takes a few steps towards

    x = argmin  |A x - y|^2_P + |x - z|^2_(C^-1)

by conjugate gradients. C = D K D + a static part, where the diagonal D says where and when the image is in
doubt and K links the frames. That puts a line's surprise where it belongs, as k-t SENSE does (Tsao, Boesiger
and Pruessmann 2003, Magn Reson Med 50:1031). P undoes the redundancy of the coils and of repeated lines.

The network is convolutional, so it serves any size, rate and mask. It is shown the image with its mean phase
removed, but nothing holds the phase still. Images are complex (frames, rows, columns) of about unit RMS.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.functional import pad

from workbench.core.device import constant
from workbench.core.filters import blur_matrix
from workbench.mri.encoding import Encoding, Measurement
from workbench.mri.least_squares import Operator, as_complex, correction
from workbench.mri.networks.predictor import Predictor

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
_OUTPUTS = 8
"""A correction of two parts, two doubts and four gates."""
_CONDITIONS, _ADVISER_WIDTH = 7, 32
_USUAL_NOISE, _QUIETEST = 0.03, 0.003
"""Deviations of a sample, for images of unit RMS. Less noise than the second makes no difference."""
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


def _factor(logarithm: torch.Tensor) -> torch.Tensor:
    """Within a range that conjugate gradients can handle in single precision."""
    return (_WIDEST_LOGARITHM * (logarithm / _WIDEST_LOGARITHM).tanh()).exp()


def _lean(parts: torch.Tensor, phase: torch.Tensor) -> torch.Tensor:
    """From the real and imaginary `parts` that the network gave, in the frame of the mean `phase`."""
    bounded = parts * (1 + parts.square().sum(dim=0)).rsqrt()
    return torch.complex(*bounded) * phase.square()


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


class _Doubts(NamedTuple):
    moving: torch.Tensor
    """(frames, rows, columns), or one number for all."""
    static: torch.Tensor
    """(rows, columns), or one number for all."""
    lean: torch.Tensor | None = None
    """Complex and smaller than 1. The doubt of a pixel is greatest along half of this angle."""


def _covariance(moving: torch.Tensor, doubts: _Doubts, scalars: _Scalars, cyclic: bool) -> Operator:
    """C, for an estimate whose departure from its mean over time is `moving`."""
    frames = len(moving)
    time = torch.arange(frames, device=moving.device) / frames
    lag = (time[:, None] - time).abs()
    # The chord between two times on a circle keeps the kernel positive definite.
    kernel = torch.exp(-(torch.sin(torch.pi * lag) / torch.pi if cyclic else lag) / scalars.memory)
    gram = (series := _series(moving.detach())) @ series.T
    floor = (scalars.pattern_floor * gram.diagonal().mean() + _TINY) * torch.eye(frames, device=gram.device)
    kernel = kernel + scalars.pattern_share * frames**0.5 * torch.linalg.solve_ex(gram + floor, gram).result
    doubt, static = (
        as_complex(scalars.doubt * doubts.moving),
        as_complex((scalars.static_doubt * doubts.static) ** 2),
    )
    mirrored = None if doubts.lean is None else doubt * doubts.lean

    def scaled(images: torch.Tensor) -> torch.Tensor:
        """D. It is symmetric under the real inner product, which is all that conjugate gradients need."""
        return doubt * images if mirrored is None else torch.addcmul(doubt * images, mirrored, images.conj())

    def spread(images: torch.Tensor) -> torch.Tensor:
        linked = torch.view_as_complex((kernel @ _series(scaled(images))).view(*images.shape, 2))
        return torch.addcmul(scaled(linked), static, images.sum(dim=0))

    return spread


def _unexplained(moving: torch.Tensor, change: torch.Tensor, scalars: _Scalars, shift: int) -> torch.Tensor:
    """What a Wiener filter along time removes from each block, given that block's own time courses.

    This is the locally low-rank prior. The size of the last `change` stands for the noise.
    """
    frames, rows, columns = moving.shape
    if frames == 1:
        return moving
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
    removed = torch.linalg.inv_ex(gram / noise + torch.eye(frames, device=gram.device)).inverse @ series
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


def _conditions(measurement: Measurement) -> torch.Tensor:
    """(_CONDITIONS,) numbers of about unit size that describe a scan as a whole.

    The first two are the power of the outer lines in the strongest and in the weakest virtual coil. The
    weakest holds little else than noise, so it gives the noise level without a noise scan.
    """
    encoding, values = measurement
    (frames, rows, width), coils = encoding.mask.shape, len(encoding.maps)
    outwardness = (encoding.places // width - rows // 2).float().square() + 1
    powers = torch.view_as_real(values[:, :: max(coils - 1, 1)]).square().sum(dim=-1)
    levels = encoding.beside(outwardness / outwardness.sum()) @ (powers + _QUIETEST**2).log().mean(dim=-1)
    rate = len(values) / encoding.mask.numel()
    known = torch.tensor(
        [math.log(6 * rate), coils > 1, math.log(rows / 128), width > 1, frames / 20], device="cpu"
    )
    return torch.cat([levels.expand(2) / 2 - math.log(_USUAL_NOISE), encoding.beside(known)])


def _adviser(outputs: int) -> nn.Module:
    last = nn.Linear(_ADVISER_WIDTH, outputs, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(_CONDITIONS, _ADVISER_WIDTH), nn.Tanh(), last)


class UnrolledNet(nn.Module):
    def __init__(
        self,
        stages: int = 6,
        width: int = 16,
        steps: int = 2,
        coarse: Sequence[int] = (),
        still_coarse: Sequence[int] | None = None,
        informed: bool = False,
        directed: bool = False,
    ) -> None:
        """The defaults give a small network that a CPU can train from nothing.

        `steps` of conjugate gradients follow each stage, and one more starts and ends the whole. `coarse`
        gives the channels of each further level of a stage's U-Net. With `still_coarse`, stills get
        convolutions of their own, with those levels. An `informed` network is told the scan's noise level,
        rate and size. A `directed` one may doubt a pixel's magnitude more than its phase, or less, which lets
        a line also inform the opposite one.
        """
        super().__init__()
        self.config: dict[str, Any] = {
            "stages": stages,
            "width": width,
            "steps": steps,
            "coarse": list(coarse),
            "still_coarse": still_coarse and list(still_coarse),
            "informed": informed,
            "directed": directed,
        }
        outputs = _OUTPUTS + 2 * directed
        self.predictors = nn.ModuleList(Predictor(width, coarse, outputs) for _ in range(stages))
        self.still_predictors = nn.ModuleList(
            Predictor(width, still_coarse, outputs, timed=False)
            for _ in range(stages)
            if still_coarse is not None
        )
        self.logarithms = nn.Parameter(torch.tensor(_Scalars()).log().repeat(2, stages + 1, 1) / _PACE)
        """For cines, and for stills."""
        self.advisers = nn.ModuleList(
            _adviser((stages + 1) * (len(_Scalars._fields) + width)) for _ in range(2 * informed)
        )
        """Likewise. Each turns the scan's conditions into changes of every stage's scalars and biases."""

    def _settings(self, measurement: Measurement, is_still: bool) -> tuple[list[_Scalars], torch.Tensor]:
        """Each stage's scalars, and the bias (stages + 1, width) of its first convolution."""
        logarithms = self.logarithms[int(is_still)]
        biases = logarithms.new_zeros(len(logarithms), 1)
        if self.advisers:
            advice = self.advisers[int(is_still)](_conditions(measurement)).view(len(logarithms), -1)
            changes, biases = advice.tensor_split([len(_Scalars._fields)], dim=1)
            logarithms = logarithms + _WIDEST_LOGARITHM * (changes / _WIDEST_LOGARITHM).tanh() / _PACE
        return [_Scalars(*row) for row in (_PACE * logarithms).exp()], biases

    def forward(self, measurement: Measurement, cyclic: bool) -> torch.Tensor:
        """`cyclic` says that the last frame leads into the first."""
        (encoding, values), device = measurement, measurement.values.device
        is_still = encoding.shape[0] == 1
        scalars, biases = self._settings(measurement, is_still)
        predictors = self.still_predictors if is_still and self.still_predictors else self.predictors
        with device:
            down, across = (as_complex(blur_matrix(size, _PHASE_BLUR)) for size in encoding.shape[1:])
        gains = constant((1, _MOVING_GAIN, _DOUBT_GAIN, _DOUBT_GAIN), device)

        def corrected(stage: int, mean: torch.Tensor, moving: torch.Tensor, doubts: _Doubts) -> torch.Tensor:
            weigh = _weighting(encoding, scalars[stage], cyclic)
            spread = _covariance(moving, doubts, scalars[stage], cyclic)
            steps = self.config["steps"] * (_STILL_STEPS if is_still else 1) + (
                stage in (0, len(self.predictors))
            )
            # With one coil a further step gains a few percent, though it is too dear to differentiate. With
            # several it would amplify their noise, which the network has learned to stop short of.
            steps += len(encoding.maps) == 1 and not torch.is_grad_enabled()
            return correction(encoding, values - encoding.forward(mean), weigh, spread, steps)

        images, one, state = measurement.average().expand(encoding.shape), torch.ones((), device=device), None
        change = corrected(0, images, torch.zeros_like(images[:, :1]), _Doubts(one, one))
        images = images + change
        for stage, predictor in enumerate(predictors, 1):
            still = images.mean(dim=0)
            moving = images - still
            phase = (down @ still.detach() @ across.T + _TINY).sgn()
            removed = _unexplained(moving, change, scalars[stage], shift=3 * stage)
            parts = torch.stack([still.expand(moving.shape), moving, removed, change])
            features = (parts * (gains[:, None, None, None] * phase.conj())).permute(1, 3, 2, 0).contiguous()
            outputs, state = predictor(torch.view_as_real(features).flatten(-2), state, biases[stage], cyclic)
            outputs = outputs.permute(3, 0, 2, 1).contiguous().float()
            real, imaginary, doubt, static_doubt = outputs[:4]
            # Unbounded, a gate would grow with its input, and a bright pixel would blow up over the stages.
            calming, removal, momentum, smoothing = outputs[4:_OUTPUTS].tanh()
            mean = images + torch.complex(real, imaginary) * (phase / _DOUBT_GAIN)
            gated = [(0.3 * calming, moving), (-0.7 - removal, removed), (momentum, change)]
            for gate, part in [*gated, (-0.1 - 0.2 * smoothing, _roughness(images, scalars[stage].edge))]:
                mean = torch.addcmul(mean, as_complex(gate), part)
            # What moves much is in more doubt, whatever else the network finds.
            activity = (torch.view_as_real(moving.detach()).square().mean(dim=0).sum(dim=-1) + 1e-3) ** 0.25
            lean = _lean(outputs[_OUTPUTS:], phase) if self.config["directed"] else None
            doubts = _Doubts(activity * _factor(doubt), 0.3 * _factor(static_doubt.mean(dim=0)), lean)
            change = corrected(stage, mean, moving, doubts)
            images = mean + change
        return images
