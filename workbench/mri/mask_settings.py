"""Everything that decides how a mask is learned."""

from dataclasses import dataclass

from workbench.core.fields import check_limits, setting

BASELINE_TITLES = {
    "dense": "Dense centre",
    "uniform": "Uniform random",
    "random": "Random variable density",
    "interleaved": "Interleaved",
    "interleaved_vd": "Interleaved variable density",
}
BASELINES = tuple(BASELINE_TITLES)
METHODS = ("learned", *BASELINES)
INDEX = "masks.json"
"""The file that marks a folder as saved masks."""


@dataclass(frozen=True)
class MaskSettings:
    rate: float = setting(0.2, "The share of k-space that each frame acquires.", min=0.01, max=1.0)
    steps: int = setting(100, "Training steps for each method's network.", min=2, max=10**7)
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
    size: int = setting(65, "Rows and columns of the grid.", min=8, max=512)
    frames: int = setting(25, "Frames of the grid; stills always have one.", min=1, max=100)
    network: str = setting(
        "compact", "The variational network: for a laptop, or the paper's.", choices=("compact", "paper")
    )
    pretrain: int | None = setting(
        None,
        "Steps on mixed masks, from scratch, before the methods part; by default none if a shipped "
        "network fits.",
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
