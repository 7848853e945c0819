"""What a scanner measures and a magnitude image has lost: a phase that moves, and an array of coils.

Results lie on torch's default device. Random numbers come from a generator on the CPU, so a seed gives the
same scan on every device.
"""

import torch

from workbench.core.filters import blur_matrix, resize


def _random(generator: torch.Generator, *shape: int, normal: bool = False) -> torch.Tensor:
    values = (torch.randn if normal else torch.rand)(shape, generator=generator, device="cpu")
    return values.to(torch.get_default_device(), non_blocking=True)


def smooth_field(shape: tuple[int, ...], cells: float, generator: torch.Generator) -> torch.Tensor:
    """Real (..., rows, columns) of about unit variance, which changes over about `cells` pixels."""
    *outer, rows, columns = shape
    coarse = _random(generator, *outer, int(rows / cells) + 2, int(columns / cells) + 2, normal=True)
    return resize(coarse, (rows, columns), "bicubic")


def _blurred(images: torch.Tensor, sigma: float) -> torch.Tensor:
    down, across = (blur_matrix(size, sigma) for size in images.shape[-2:])
    return down @ images @ across.T


def with_moving_phase(magnitudes: torch.Tensor, field: float, generator: torch.Generator) -> torch.Tensor:
    """A complex cine from real (frames, rows, columns) of about unit RMS, in a body `field` pixels across.

    Brightness stands in for the kind of tissue, so a phase that follows it moves with that tissue. The
    magnitudes are kept exactly.
    """
    frames, *plane = magnitudes.shape
    off_resonance, fat, level, edge, tissue, flow, eddy, pace, drift, offset = torch.rand(
        10, generator=generator, device="cpu"
    ).tolist()

    def varying(share: float, *outer: int) -> torch.Tensor:
        return smooth_field((*outer, *plane), max(share * field, 2.0), generator)

    def course(count: int, harmonics: int) -> torch.Tensor:
        """(frames, count) smooth cycles."""
        turns = torch.arange(frames)[:, None, None] / frames * torch.arange(1, harmonics + 1)
        starts, sizes = _random(generator, 2, count, harmonics)
        return (sizes * torch.cos(2 * torch.pi * (turns + starts))).sum(dim=-1) * (6 / harmonics) ** 0.5

    brightness = _blurred(magnitudes, max(field / 256, 0.4))
    phase = 2 * torch.pi * offset + (0.3 + 1.5 * off_resonance) * varying(0.35)
    phase = phase + 0.6 * off_resonance**2 * varying(0.08)
    # Fat is about opposed to water. Which of two neighbouring tissues is the fat differs from place to place.
    threshold = (0.4 + 1.2 * level) * (0.3 * varying(0.15)).exp()
    border = torch.sigmoid((brightness / threshold - 1) * (5 + 25 * edge)) - 0.5
    opposed = torch.sigmoid(6 * (varying(0.1) + 3 * fat - 2.2))
    phase = phase + torch.pi * border * opposed * (1 + 0.25 * varying(0.2))
    phase = phase + 0.7 * tissue**2 * varying(0.15) * brightness.clamp(max=2.5)
    # Blood is what is bright near motion, and its speed changes through the beat.
    motion = _blurred((magnitudes - magnitudes.mean(dim=0)).square().mean(dim=0).sqrt(), max(field / 40, 0.5))
    blood = (motion / 0.12).square().tanh() * (0.25 + 0.75 * torch.sigmoid(4 * (brightness - 1)))
    speed = torch.tensordot(course(4, 2 + int(5 * pace)), varying(0.025 + 0.1 * eddy, 4), dims=1) / 2
    # Breathing shifts the field of the whole chest.
    breath = course(1, 2)[..., None] * varying(0.5)
    return torch.polar(magnitudes, phase + 0.7 * flow**2 * blood * speed + 0.12 * drift**3 * breath)


def coil_array(
    count: int, rows: torch.Tensor, columns: torch.Tensor, generator: torch.Generator
) -> torch.Tensor:
    """complex (count, len(rows), len(columns)): sensitivities of loops around a body, of unit length.

    `rows` and `columns` are positions, from -1 to 1 across the field of view. Each loop's field falls with
    distance as a dipole's and turns its phase with the direction.
    """
    turn, distance, size, winding = _random(generator, 4)
    jitter, phase, gain, height = _random(generator, 4, count, 1, 1)
    angles = 2 * torch.pi * (turn + (torch.arange(count)[:, None, None] + 0.6 * jitter) / count)
    offset = columns + 1j * rows[:, None] - torch.polar(0.8 + 0.7 * distance + 0.2 * height, angles)
    strength = (0.7 + 0.6 * gain) * (offset.abs().square() + (0.3 + 0.4 * size) ** 2) ** -(0.6 + 0.9 * size)
    # Smooth even at the loop's own centre, where a direction has no meaning.
    bearing = (offset * torch.polar(torch.ones_like(angles), -angles)).imag
    maps = torch.polar(strength, 2 * torch.pi * phase + (0.2 + 1.2 * winding) * bearing)
    return maps / torch.linalg.vector_norm(maps, dim=0)
