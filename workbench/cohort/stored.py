"""A cohort's folder: what an earlier call left there, and how it is kept. docs/formats.md gives the files."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from workbench.core.digests import file_hash
from workbench.export.files import check_destination, staged, write_json
from workbench.export.saved_run import stored_index
from workbench.io.tables import read_table

FORMAT_VERSION = 3
INDEX = "cohort.json"
_REPORTS = (
    *(f"{table}.csv" for table in ("results", "summary", "paired", "failures")),
    *(f"{figure}.png" for figure in ("traces", "paired", "distributions")),
)
_ENTRIES = (*_REPORTS, INDEX)


@dataclass(frozen=True)
class Study:
    """What a cohort's tables were made from."""

    arms: list[dict[str, Any]] = field(default_factory=list)
    """The settings of each that has a result."""
    clips: list[tuple[int, str | None]] = field(default_factory=list)
    """Each one's number and the digest of its content, which formats 1 and 2 do not have."""
    measured: list[int] = field(default_factory=list)
    """The clips that have a result."""
    trials: list[str] | None = field(default_factory=list)
    """The names of their files; None for formats 1 and 2, whose trials do not say what code made them."""

    def numbers_for(self, contents: Sequence[str], in_key: Sequence[int | None]) -> list[int]:
        """A clip keeps the number that it had here, or else in the key, so that earlier keys stay true."""
        earlier, numbers = dict(self.clips), dict[int, int]()
        by_content = defaultdict(list)
        for number, content in self.clips:
            by_content[content].append(number)
        wishes = (
            (
                (place, number)
                for place, number in enumerate(in_key)
                if earlier.get(number or 0) == contents[place]
            ),
            ((place, number) for place, content in enumerate(contents) for number in by_content[content]),
            enumerate(in_key),
        )
        taken = set()
        for place, wish in chain(*wishes):
            if wish and place not in numbers and wish not in taken:
                numbers[place] = wish
                taken.add(wish)
        fresh = count(1 + max([*taken, *earlier]) if taken else 1)
        return [numbers.get(place) or next(fresh) for place in range(len(contents))]

    def lost_by(self, contents: Sequence[str], arms: Sequence[Mapping[str, Any]]) -> str | None:
        """What the tables have that a cohort of these clips and settings would not, in words."""
        measured = Counter(content for number, content in self.clips if number in self.measured)
        if len(contents) < measured.total() or set(measured - Counter(contents)) - {None}:
            return "other clips"
        for old in self.arms:
            differences = (
                [name for name in old if name != "device" and new.get(name, old[name]) != old[name]]
                for new in arms
            )
            if nearest := min(differences, key=len):
                return ", ".join(f"{name} {old[name]}" for name in nearest)
        return None


def _unkeyed_study(folder: Path, index: Mapping[str, Any]) -> Study:
    """Formats 1 and 2 give the first arm's settings, and the rest in the table of results."""
    columns = ("clip", "policy", "lines", "seed")
    rows = read_table(path, columns) if (path := folder / "results.csv").exists() else []
    places = dict.fromkeys((row.text("policy"), row.number("lines"), row.number("seed")) for row in rows)
    arms = [
        index["settings"] | {"policy": policy, "lines": int(lines), "seed": int(seed)}
        for policy, lines, seed in places
    ]
    numbers = list(range(1, len({row.text("clip") for row in rows}) + 1))
    return Study(arms, [(number, None) for number in numbers], numbers, None)


class CohortFolder:
    def __init__(self, path: Path) -> None:
        """Raise unless a cohort can be saved there."""
        check_destination(path, _ENTRIES, "a cohort", overwrite=True, markers=[INDEX])
        check_destination(path / "trials", (), "a cohort")
        self.path, self.earlier = path, Study()
        self._as_written: dict[str, str] = {}
        if (path / INDEX).exists():
            with stored_index(path, INDEX, "cohort", FORMAT_VERSION) as index:
                keyed = index["format_version"] == FORMAT_VERSION
                self.earlier = Study(**index["study"]) if keyed else _unkeyed_study(path, index)
                self._as_written = index.get("reports", {})

    def trial_file(self, name: str) -> Path:
        return self.path / "trials" / f"{name}.json"

    def keep_earlier(self, trials: Iterable[str]) -> Path | None:
        """Copy the tables and figures aside, unless they are as written and `trials` has all of theirs."""
        edited = any(self._as_written.get(name) != digest for name, digest in _hashes(self.path).items())
        if not edited and self.earlier.trials is not None and set(self.earlier.trials) <= set(trials):
            return None
        places = (self.path / "earlier" / str(number) for number in count(1))
        place = next(place for place in places if not place.exists())
        with staged(place, _ENTRIES, "the earlier tables") as staging:
            for name in (name for name in _ENTRIES if (self.path / name).exists()):
                shutil.copy2(self.path / name, staging)
        return place

    @contextmanager
    def replaced(self, study: Study, about: Mapping[str, Any]) -> Iterator[Path]:
        """A folder for the new tables and figures."""
        with staged(self.path, _ENTRIES, "the cohort") as staging:
            yield staging
            index = {"format_version": FORMAT_VERSION, **about, "study": vars(study)}
            write_json(staging / INDEX, index | {"reports": _hashes(staging)})


def _hashes(folder: Path) -> dict[str, str]:
    return {name: file_hash(folder / name) for name in _REPORTS if (folder / name).exists()}
