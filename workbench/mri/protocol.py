"""What a sequence needs to know besides its mask."""

from dataclasses import dataclass

from workbench.core.fields import check_limits, setting


@dataclass(frozen=True)
class Protocol:
    """The limits of the gradients are those of a modest clinical scanner."""

    contrast: str = setting(
        "bssfp",
        "Use bssfp for a balanced steady state, or gre for a spoiled gradient echo.",
        choices=("bssfp", "gre"),
    )
    flip_deg: float | None = setting(
        None, "The flip angle. By default it is 45 for bssfp and 12 for gre.", min=1.0, max=90.0
    )
    readout: int | None = setting(
        None,
        "The number of samples in a line. By default it is the scans' own, or else the number of lines.",
        min=8,
        max=2048,
    )
    fov_mm: float | None = setting(
        None,
        "The field of view along the readout. By default it is the scans' own, or else 340.",
        min=20.0,
        max=1000.0,
    )
    phase_fov_mm: float | None = setting(
        None,
        "The field of view along ky. By default it is the scans' own, or else it gives square pixels.",
        min=20.0,
        max=1000.0,
    )
    slice_mm: float = setting(8.0, "The slice's thickness.", min=0.5, max=50.0)
    bandwidth_hz: float = setting(
        900.0,
        "The receiver bandwidth per pixel. It is rounded to the scanner's raster.",
        min=50.0,
        max=5000.0,
    )
    beat_ms: float = setting(
        900.0, "The shortest heartbeat that the frames must fit in.", min=100.0, max=10000.0
    )
    segment: int | None = setting(
        None,
        "The most lines that a frame acquires in one heartbeat. By default it is as many as fit.",
        min=1,
        max=2048,
    )
    max_gradient: float = setting(24.0, "The largest gradient on each axis, in mT/m.", min=1.0, max=300.0)
    max_slew: float = setting(100.0, "The largest slew rate on each axis, in T/m/s.", min=10.0, max=1000.0)

    def __post_init__(self) -> None:
        check_limits(self)
