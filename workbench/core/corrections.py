"""What a user changed in a run's full-scan measurement, and what they wrote about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from workbench.core.text_forms import Points

Phase = Literal["ED", "ES"]
PHASES: tuple[Phase, Phase] = ("ED", "ES")


@dataclass(frozen=True)
class Corrections:
    """Never changed in place, so that earlier ones can be kept for undoing."""

    calipers: Mapping[int, Points] = field(default_factory=dict)
    """By frame: the four points as they were placed, in depths and lines of the 256 x 256 grid."""
    marks: Mapping[int, Phase] | None = None
    """Every end-diastole and end-systole by its frame, once the user has edited any; until then None."""

    def __bool__(self) -> bool:
        return bool(self.calipers) or self.marks is not None

    def without_calipers(self, frame: int) -> Self:
        return replace(self, calipers={at: points for at, points in self.calipers.items() if at != frame})

    def as_json(self) -> dict[str, Any]:
        return {"calipers": dict(sorted(self.calipers.items())), "marks": self.marks}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        calipers = {
            int(frame): tuple((float(depth), float(line)) for depth, line in points)
            for frame, points in stored.get("calipers", {}).items()
        }
        marks = stored.get("marks")
        return cls(calipers, marks and {int(at): PHASES[PHASES.index(phase)] for at, phase in marks.items()})

    def words(self) -> str:
        """For a caption; empty if nothing was corrected."""
        count = len(self.calipers)
        parts = [f"calipers on {count} frame{'s' * (count > 1)}"] * bool(count)
        parts += ["the beats' frames"] * (self.marks is not None)
        return f"corrected by hand: {' and '.join(parts)}" if parts else ""


class Remarks(NamedTuple):
    """Typed by the user for the report. Nothing is ever filled in from the file."""

    label: str = ""
    comment: str = ""
