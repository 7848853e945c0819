"""Everything that decides how a mask is learned."""

from dataclasses import dataclass

from workbench.core.fields import check_limits, setting

BASELINE_TITLES = {
    "dense": "Dense centre",
    "uniform": "Uniform random",
    "random": "Random variable density",
    "interleaved": "Interleaved",
    "interleaved_vd": "Interleaved variable density",
    "lattice": "k-t lattice",
    "poisson": "Poisson disc",
}
BASELINES = tuple(BASELINE_TITLES)
METHODS = ("learned", *BASELINES)
OWN = "own"
"""The method of a mask that the user brings."""
SHIPPED_NETWORK = "cine-reconstruction"
INDEX = "masks.json"
"""The file that marks a folder as saved masks."""


@dataclass(frozen=True)
class MaskSettings:
    rate: float = setting(0.2, "The share of k-space that each frame acquires.", min=0.01, max=1.0)
    steps: int = setting(
        200, "Steps of learning; each network that is trained gets as many.", min=2, max=10**7
    )
    loss: str = setting(
        "magnitude",
        "The L1 loss compares complex images, or their magnitudes.",
        choices=("complex", "magnitude"),
    )
    noise: float = setting(0.0, "Noise added to k-space, as a share of the image's RMS.", min=0.0, max=10.0)
    noise_shape: str = setting(
        "patch", "That noise fills one patch of k-space, or all of it.", choices=("patch", "uniform")
    )
    pattern: str = setting(
        "t-ky", "Whole lines for each frame, or single samples of a still image.", choices=("t-ky", "ky-kx")
    )
    size: int | None = setting(
        None,
        "Rows and columns of a square grid; by default the scans' own lines and readout.",
        min=8,
        max=512,
    )
    frames: int | None = setting(
        None, "Frames of the grid; by default the scans' own. Stills always have one.", min=1, max=100
    )
    calibration: int = setting(0, "Central lines that every frame acquires, within its rate.", min=0, max=512)
    coils: int | None = setting(
        None,
        "Coils to simulate for scans that have one; 1 combines a scan's own. By default, as scanned.",
        min=1,
        max=64,
    )
    phase: str = setting(
        "moving",
        "The phase that magnitude images are given: with fat, flow and breathing, or smooth and still.",
        choices=("moving", "still"),
    )
    network: str = setting(
        "unrolled",
        "The shipped network; or a variational one trained here, small or the paper's.",
        choices=("unrolled", "compact", "paper"),
    )
    finetune: bool = setting(False, "Train the shipped network further, for each mask.")
    pretrain: int | None = setting(
        None,
        "Steps on mixed masks, from scratch, before the methods part; none for the shipped network.",
        min=0,
        max=10**7,
    )
    start: str = setting(
        "search",
        "The logits start from the best of some structured masks, or flat as in the paper.",
        choices=("search", "flat"),
    )
    seed: int = setting(0, "The same seed gives the same mask.", min=0, max=2**31 - 1)
    device: str = setting("auto", "auto, cpu, cuda, cuda:N or mps.")

    def __post_init__(self) -> None:
        check_limits(self)
