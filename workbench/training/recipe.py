"""Everything that decides how an echo model is trained."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.core.fields import check_limits, setting


@dataclass(frozen=True, kw_only=True)
class Training:
    """What a user may set. Steps, clips and batch are left to each kind of model."""

    corpus: Path = setting(Path("corpus"), "The folder in which simulated clips are kept.")
    steps: int = setting(None, "Optimisation steps.", min=1, max=10**8)
    minutes: float | None = setting(
        None,
        "End after this long, with the learning rate brought down in time, if steps remain.",
        min=0.01,
        max=1e6,
    )
    clips: int = setting(
        None, "Simulated patients; with --data, 0 trains on your clips alone.", min=0, max=10**7
    )
    batch: int = setting(None, "Examples a step, in each process.", min=2, max=10**5)
    learning_rate: float = setting(3e-3, "At its peak; about 5e-4 suits fine-tuning.", min=0.0, max=1.0)
    init: str | None = setting(None, "A shipped model's name, or a model file, to start from.")
    data: Path | None = setting(None, "A folder of your own clips, or of EchoNet-LVH; half of the examples.")
    labels: Path | None = setting(None, "A CSV table of calipers on those clips.")
    split: str | None = setting(None, "Of an EchoNet-LVH folder; by default train.")
    seed: int = setting(0, "The same seed gives the same model.", min=0, max=2**31 - 1)
    device: str = setting("auto", "auto, cpu, cuda, cuda:N or mps.")

    def __post_init__(self) -> None:
        check_limits(self)
        if self.data is None and (self.clips == 0 or self.labels or self.split):
            raise InputError("`labels`, `split` and `clips` 0 need a folder of clips as `data`")


@dataclass(frozen=True, kw_only=True)
class Recipe(Training):
    out: Path
    """The model file to write; its checkpoint lies beside it."""

    @classmethod
    def of(cls, out: Path, training: Training, **defaults: Any) -> "Recipe":
        return cls(
            out=out, **defaults | {name: value for name, value in vars(training).items() if value is not None}
        )
