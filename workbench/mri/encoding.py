"""The forward model A = M F S: coil sensitivities S, the Fourier transform F and a mask M.

Images are complex (frames, rows, columns). Values are complex (entries, coils, width), with an entry for each
true cell of the mask, in its order. Whole lines leave the readout alone, so they are held transformed along
it: the width is then the columns, and each column is a problem of its own. Single samples have a width of 1.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch

from workbench.mri.axes import is_cycle
from workbench.mri.fourier import encoded_axes, to_images, to_spectrum

_CHUNK_CELLS = 2**17
"""Frames are encoded in groups of about this many coil pixels, which stay in a processor's cache."""
_WHOLE_LINE = 0.9
"""Lines with fewer of their samples than this share are scattered samples."""
_COILS_A_COLUMN = 6
"""Along one column an array has few independent sensitivities, however many coils it has."""


class _Linear(torch.autograd.Function):
    """The gradient of a linear map is its adjoint, so nothing need be kept for it."""

    @staticmethod
    def forward(ctx: Any, argument: torch.Tensor, apply: Callable, adjoint: Callable) -> torch.Tensor:
        ctx.adjoint = adjoint
        return apply(argument)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return ctx.adjoint(gradient), None, None


@cache
def dft_matrix(size: int, device: torch.device) -> torch.Tensor:
    """(frequencies, positions): the centred, unitary transform. Never modify it."""
    return to_spectrum(torch.eye(size, dtype=torch.complex64, device="cpu"), (-2,)).to(device)


def as_mask(acquired: torch.Tensor) -> torch.Tensor:
    """Bool (frames, rows, columns) as whole lines if it is that, even with the readout cut short."""
    lines = acquired.any(dim=-1, keepdim=True)
    return lines if acquired.sum() >= _WHOLE_LINE * (lines & acquired.any(dim=(0, 1))).sum() else acquired


class Visits(NamedTuple):
    """For each entry: when its own line or sample is acquired again, going round the series as a cycle."""

    following: torch.Tensor
    """The index of that entry."""
    preceding: torch.Tensor
    gap: torch.Tensor
    """Frames until the following one."""
    wraps: torch.Tensor
    """Whether that goes past the end of the series."""
    total: torch.Tensor
    """How many frames acquire it."""


class Encoding:
    def __init__(self, mask: torch.Tensor, maps: torch.Tensor) -> None:
        """`mask` is bool (frames, rows, 1 or columns) and centred; `maps` is (coils, rows, columns).

        The mask is kept on the CPU, so that a GPU is never waited for to count its entries.
        """
        self.mask, self.maps, self.lines = mask.cpu(), maps, mask.shape[-1] == 1
        self.shape = (len(mask), *maps.shape[1:])
        self._maps = maps.transpose(0, 1).contiguous()
        self._conjugate_maps = self._maps.conj().resolve_conj()
        self._chunk = max(1, _CHUNK_CELLS // maps.numel()) if maps.is_cpu else len(mask)
        held = self.mask
        if self.lines:
            # A few rows of the transform as a matrix are quicker than an FFT of all, at any size.
            taken, order = self.mask[..., 0].byte().sort(dim=1, descending=True, stable=True)
            most = int(taken.sum(dim=1).max())
            held = taken[:, :most].bool()
            self._rows = dft_matrix(mask.shape[1], maps.device)[self.beside(order[:, :most].contiguous())]
            self._conjugate_rows = self._rows.conj().resolve_conj()
        self._cells = held.shape
        self._entries = None if held.all() else self.beside(held.flatten().nonzero()[:, 0])
        """Which of the cells that are computed are acquired; None if all are."""

    def beside(self, values: torch.Tensor) -> torch.Tensor:
        """Something that was worked out from the mask, on the device of the maps."""
        return values.to(self.maps.device, non_blocking=True)

    def _groups(self) -> list[slice]:
        return [slice(start, start + self._chunk) for start in range(0, len(self.mask), self._chunk)]

    def _sampled(self, coil_images: Callable[[slice], torch.Tensor]) -> torch.Tensor:
        """`coil_images` gives (frames, rows, coils, columns) for a group of frames."""
        if self.lines:
            parts = [self._rows[group] @ coil_images(group).flatten(2) for group in self._groups()]
        else:
            parts = [to_spectrum(coil_images(group), (1, 3)).mT for group in self._groups()]
        cells = (torch.cat(parts) if len(parts) > 1 else parts[0]).reshape(self._cells.numel(), -1)
        values = cells if self._entries is None else cells.index_select(0, self._entries)
        return values.unflatten(1, (len(self.maps), -1))

    def acquire(self, coil_images: torch.Tensor) -> torch.Tensor:
        """M F: the values of (frames, coils, rows, columns)."""
        return self._sampled(lambda group: coil_images[group].transpose(1, 2))

    def _forward(self, images: torch.Tensor) -> torch.Tensor:
        return self._sampled(lambda group: images[group, :, None] * self._maps)

    def _adjoint(self, values: torch.Tensor) -> torch.Tensor:
        filled = values.flatten(1)
        if self._entries is not None:
            filled = filled.new_zeros(self._cells.numel(), filled.shape[1]).index_copy_(
                0, self._entries, filled
            )
        filled = filled.unflatten(0, self._cells)
        images = values.new_empty(self.shape)
        for group in self._groups():
            if self.lines:
                coil_images = (self._conjugate_rows[group].mT @ filled[group]).view(-1, *self._maps.shape)
            else:
                coil_images = to_images(filled[group].mT, (1, 3)).contiguous()
            parts = torch.view_as_real(coil_images.mul_(self._conjugate_maps))
            torch.sum(parts, dim=2, out=torch.view_as_real(images[group]))
        return images

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return _Linear.apply(images, self._forward, self._adjoint)

    def adjoint(self, values: torch.Tensor) -> torch.Tensor:
        return _Linear.apply(values, self._adjoint, self._forward)

    def dot(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        """The real inner product of two images or two sets of values: one for each column, or one in all."""
        by_column = (torch.view_as_real(left) * torch.view_as_real(right)).flatten(0, 1).sum(dim=0)
        return by_column.sum(dim=-1) if self.lines else by_column.sum()

    @cached_property
    def coil_shares(self) -> torch.Tensor:
        """(coils, width): the diagonal of A A^H."""
        power = self.maps.abs().square().mean(dim=1)
        return power if self.lines else power.mean(dim=1, keepdim=True)

    @cached_property
    def places(self) -> torch.Tensor:
        """(entries,) on the CPU: each entry's line, or its sample in the flattened plane."""
        return self.mask.flatten(1).nonzero()[:, 1]

    @cached_property
    def visits(self) -> Visits:
        frames = len(self.mask)
        frame, place = self.mask.flatten(1).nonzero().unbind(dim=1)
        counts = self.mask.flatten(1).sum(dim=0)
        by_place, first = place.argsort(stable=True), (counts.cumsum(dim=0) - counts)[place]
        turn = by_place.argsort() - first
        following, preceding = (by_place[first + (turn + step) % counts[place]] for step in (1, -1))
        ahead = frame[following] - frame
        found = following, preceding, (ahead - 1) % frames + 1, ahead <= 0, counts[place]
        return Visits(*map(self.beside, found))


class Measurement(NamedTuple):
    """All that a reconstruction may see."""

    encoding: Encoding
    values: torch.Tensor

    @classmethod
    def of(cls, coil_images: torch.Tensor, maps: torch.Tensor, mask: torch.Tensor) -> "Measurement":
        """What `mask` acquires of `coil_images` (frames, coils, rows, columns)."""
        encoding = Encoding(mask, maps)
        return cls(encoding, encoding.acquire(coil_images))

    def to(self, device: torch.device) -> "Measurement":
        if self.values.device == device:
            return self
        encoding = Encoding(self.encoding.mask, self.encoding.maps.to(device))
        return Measurement(encoding, self.values.to(device))

    def compressed(self) -> "Measurement":
        """With virtual coils of each column's own, which are few and nearly independent.

        This is geometric coil compression (Zhang et al. 2013, Magn Reson Med 69:571).
        """
        maps, lines = self.encoding.maps, self.encoding.lines
        if len(maps) == 1:
            return self
        along = maps.permute(2, 0, 1) if lines else maps.flatten(1)[None]
        mix = torch.linalg.eigh(along @ along.mH).eigenvectors.flip(-1).mH
        mix = mix[:, :_COILS_A_COLUMN] if lines else mix
        maps = (mix @ along).permute(1, 2, 0) if lines else (mix @ along).view(maps.shape)
        values = (mix @ self.values.permute(2, 1, 0)).permute(2, 1, 0).contiguous()
        return Measurement(Encoding(self.encoding.mask, maps), values)

    def coil_averages(self) -> torch.Tensor:
        """(coils, rows, columns): the images of each line's mean over the frames that acquire it."""
        encoding, values = self
        means = values.new_zeros(encoding.mask[0].numel(), *values.shape[1:])
        means.index_add_(0, encoding.beside(encoding.places), values / encoding.visits.total[:, None, None])
        return to_images(means.transpose(0, 1).reshape(encoding.maps.shape), encoded_axes(encoding.mask))

    def average(self) -> torch.Tensor:
        """(rows, columns): those images, combined."""
        return (self.encoding.maps.conj() * self.coil_averages()).sum(dim=0)

    def is_cyclic(self) -> bool:
        """Whether the last frame leads into the first, by the strongest line that is acquired most often."""
        place, count = self.encoding.beside(self.encoding.places), self.encoding.visits.total
        strongest = (self.values.abs().sum(dim=(1, 2)) * (count == count.max())).argmax()
        return is_cycle(self.values[place == place[strongest]])

    def frames(self, start: int, stop: int) -> "Measurement":
        mask = self.encoding.mask
        entries = slice(int(mask[:start].sum()), int(mask[:stop].sum()))
        return Measurement(Encoding(mask[start:stop], self.encoding.maps), self.values[entries])

    def scale(self) -> float:
        """The RMS of the average image: reconstructions work in this unit."""
        # In double precision, since raw samples range from 1e-9 to 1e9 and beyond.
        return float(self.average().abs().double().square().mean().sqrt()) or 1.0
