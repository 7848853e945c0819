"""Model-labelled calipers on the public long-axis clips: two independent passes."""

from pathlib import Path

from workbench.io.labels import Label, read_label_table

_FOLDER = Path(__file__).with_name("labels")


def read_labels() -> dict[str, dict[str, list[Label]]]:
    """By file name, then by phase ("ED" or "ES"): a label from each pass."""
    labels: dict[str, dict[str, list[Label]]] = {}
    for path in sorted(_FOLDER.glob("pass_*.csv")):
        for name, placed in read_label_table(path).items():
            for label in placed:
                labels.setdefault(name, {}).setdefault(label.phase, []).append(label)
    return labels


def patient_of(name: str) -> str:
    """The two Acuson clips are one patient at rest and under stress."""
    return "acuson" if name.startswith("acuson") else name
