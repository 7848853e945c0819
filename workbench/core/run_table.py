"""A run as a table with a row a frame."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core.settings import LoopSettings

if TYPE_CHECKING:
    from workbench.core.run import Run

_FILE_SETTINGS = ("prior", "task", "policy", "sampler")
_HUB_NAMES = ("zeahub/", "hf://")


def exported_settings(settings: LoopSettings) -> dict[str, Any]:
    """JSON values without the folders of files, which may name a person; the hashes identify the models."""

    def without_folder(name: str, value: Any) -> Any:
        is_file = name in _FILE_SETTINGS and value and not value.startswith(_HUB_NAMES)
        return Path(value).name if is_file else value

    return settings.as_text(without_folder)


def _values(run: "Run", name: str) -> dict[str, Any]:
    trace = run.trace(name)
    parts = {name: trace.estimate, f"{name}_low": trace.low, f"{name}_high": trace.high}
    trusted = {key: trace.trusted(values) for key, values in parts.items()}
    return trusted | {f"{name}_reference": trace.reference}


def run_columns(run: "Run") -> dict[str, Any]:
    """Sequences by name, as docs/formats.md lists them. An unreliable row has a reason in place of values."""
    frames, (first, *others) = len(run.steps), run.modality.measures
    columns = {
        "frame": range(frames),
        "time_s": [None] * frames if run.times_s is None else run.times_s,
        **run.modality.columns(run),
        **_values(run, first),
        "unit": [run.quantity.unit] * frames,
        "reliable": run.trace().reliable.astype(int),
    }
    for name in others:
        columns |= _values(run, name)
    columns |= {"reason": [str(step.problem or "") for step in run.steps], "transmits": run.lines.sum(axis=1)}
    used = [exported_settings(step.settings) for step in run.steps]
    columns |= {name: [each.get(name) for each in used] for name in ("policy", "samples", "steps", "seed")}
    columns["corrected"] = [
        "placed" if frame in run.corrections.calipers else "follows" * (frame in run.uncorrected)
        for frame in range(frames)
    ]
    return columns | {f"{role}_sha256": [digest] * frames for role, digest in run.models.items()}
