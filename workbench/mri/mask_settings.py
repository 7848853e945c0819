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
    rate: float = setting(
        0.2,
        "The share of k-space that each frame acquires. A rate of 0.125 is eightfold acceleration.",
        min=0.01,
        max=1.0,
    )
    steps: int = setting(
        200,
        "The number of learning steps for the mask, and for each network that is trained.",
        min=2,
        max=10**7,
    )
    loss: str = setting(
        "magnitude",
        "Whether the L1 loss compares complex images or their magnitudes.",
        choices=("complex", "magnitude"),
    )
    noise: float = setting(
        0.0,
        "The standard deviation of noise that is added to k-space, as a share of the image's RMS.",
        min=0.0,
        max=10.0,
    )
    noise_shape: str = setting(
        "patch",
        "Whether the added noise fills one patch of k-space or all of it.",
        choices=("patch", "uniform"),
    )
    pattern: str = setting(
        "t-ky",
        "Use t-ky to choose whole lines for each frame, or ky-kx to choose single samples of a still image.",
        choices=("t-ky", "ky-kx"),
    )
    size: int | None = setting(
        None,
        "Resample the scans to a square grid of this size. By default they keep their own matrix.",
        min=8,
        max=512,
    )
    frames: int | None = setting(
        None, "Resample the scans to this many frames. By default they keep their own.", min=1, max=100
    )
    calibration: int = setting(
        0,
        "How many central (autocalibration) lines every frame acquires. They count towards the rate.",
        min=0,
        max=512,
    )
    coils: int | None = setting(
        None,
        "How many coils to simulate for single-coil scans. A value of 1 combines a scan's own coils. By "
        "default the scans keep their coils.",
        min=1,
        max=64,
    )
    phase: str = setting(
        "moving",
        "The phase to simulate for magnitude images. A moving phase has fat, flow and breathing, and a "
        "still one is smooth and constant in time.",
        choices=("moving", "still"),
    )
    network: str = setting(
        "unrolled",
        "The reconstruction network. The unrolled one is shipped. The compact and paper ones are "
        "variational networks that are trained from scratch.",
        choices=("unrolled", "compact", "paper"),
    )
    finetune: bool = setting(False, "Also fine-tune a copy of the shipped network for each mask.")
    pretrain: int | None = setting(
        None,
        "Train a new network on a mix of masks for this many steps first. By default the shipped network "
        "needs none, and the others get as many as the mask.",
        min=0,
        max=10**7,
    )
    start: str = setting(
        "search",
        "Use search to start from a tuned interleaved variable-density mask, or flat to start from equal "
        "probabilities as the paper does.",
        choices=("search", "flat"),
    )
    seed: int = setting(0, "The same seed gives the same mask.", min=0, max=2**31 - 1)
    device: str = setting("auto", "The processor to use: auto, cpu, cuda, cuda:N or mps.")

    def __post_init__(self) -> None:
        check_limits(self)
