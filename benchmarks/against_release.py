"""Time this checkout and another release side by side, on the same clips.

    python benchmarks/against_release.py OTHER_CHECKOUT CLIP.dcm [CLIP...] [--only loop,run,...] [--repeats 3]

The first clip is used for `linewise run`, the movie and the window, the first three for the cohort, and all
of them for the loop. Each measurement runs in a new process, and the two releases take turns, so a change in
the machine's load falls on both. Both run in this interpreter's environment. The window needs a display;
without one, start the script with `xvfb-run -s "-screen 0 1920x1080x24"`.
"""

import argparse
import compileall
import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parents[1]
PACKAGES = ("workbench", "napari_plugin", "sample_data")
MOST_FRAMES, WARM_UP_FRAMES, COHORT_CLIPS, LIVE_FRAMES = 60, 3, 3, 1000
COHORT = ("--policies=tbig,gig,random", "--budgets=1,3,5", f"--frames={MOST_FRAMES}")
"""The default design of release 0.3.0."""
FLOAT32 = {"LINEWISE_PRECISION": "float32"}

Figures = dict[str, float]
"""By the name of their row."""


# Each probe runs in a process of its own, and imports whichever release that process was given.


def probe_loop(*clips: str) -> Figures:
    import workbench

    _allow_old_video_option()
    seconds = []
    for clip in clips:
        run = workbench.Run(workbench.read(clip, MOST_FRAMES), workbench.Settings())
        # The first clip's first frames load the models. A later clip's may hold work for the frames after.
        clock = [time.perf_counter(), *(time.perf_counter() for _ in run.scan())]
        seconds.append(clock if seconds else clock[WARM_UP_FRAMES:])
    frames, total = sum(len(each) - 1 for each in seconds), sum(each[-1] - each[0] for each in seconds)
    return {"loop, frames/s": frames / total}


def probe_live(clip: str) -> Figures:
    import numpy as np

    import workbench

    if not hasattr(workbench, "LiveScan"):
        return {}
    from workbench.evaluation.bench.echo import tell_to_ask

    ms = 1000 * tell_to_ask(workbench.read(clip), workbench.Settings(), LIVE_FRAMES)
    return {"tell to ask, median ms": np.median(ms), "tell to ask, 99th percentile ms": np.percentile(ms, 99)}


def probe_movie(folder: str) -> Figures:
    import workbench

    run, started = workbench.load_run(folder), time.perf_counter()
    workbench.export_run(run, movie := Path(folder).with_suffix(".mp4"), overwrite=True)
    return {"movie export, s": time.perf_counter() - started, "movie, MB": movie.stat().st_size / 1e6}


def probe_cohort(*arguments: str) -> Figures:
    from workbench.cli import app

    _allow_old_video_option()
    app(["cohort", *arguments], standalone_mode=False)
    return {}


def probe_napari() -> Figures:
    import napari
    from qtpy.QtWidgets import QApplication

    napari.Viewer().window.resize(1366, 768)
    QApplication.processEvents()
    return {"at": time.time()}


def probe_window(clip: str, layout: str = "") -> Figures:
    """Both releases are watched by this checkout's stopwatch."""
    from napari_plugin import cli

    stopwatch, figures = runpy.run_path(str(HERE / "napari_plugin" / "stopwatch.py")), {}

    def watch() -> None:
        import napari

        workbench = stopwatch["open_workbench"]()
        # A release without layouts always shows six panes.
        if layout and (controls := getattr(workbench.panel, "view", None)):
            controls.layout.value = type(controls.layout.value)[layout]
        figures.update(stopwatch["watch_scan"](workbench))
        napari.Viewer.close_all()

    cli.event_loop, sys.argv = watch, ["linewise", "view", clip]
    try:
        cli.main()
    except SystemExit as leaving:
        if leaving.code:
            raise
    return figures


def _allow_old_video_option() -> None:
    """Release 0.3.0 passes PyAV an option that it no longer takes."""
    import av

    av.open = lambda *arguments, metadata_errors=None, own=av.open, **options: own(*arguments, **options)


@dataclass
class Release:
    name: str
    folder: Path
    """Holds a compiled copy of its packages, as an installation would, and whatever it writes."""

    @classmethod
    def copied(cls, name: str, checkout: Path, parent: Path) -> "Release":
        for package in PACKAGES:
            shutil.copytree(checkout / package, parent / name / package)
        compileall.compile_dir(parent / name, quiet=1)
        return cls(name, parent / name)

    def python(self, *arguments: object, **variables: str) -> tuple[str, float]:
        """What it printed, and the seconds that it took."""
        environment, started = os.environ | {"PYTHONPATH": str(self.folder)} | variables, time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{self.name}: {' '.join(command)} failed:\n{result.stderr}")
        return result.stdout, time.perf_counter() - started

    def probe(self, name: str, *arguments: object, **variables: str) -> Figures:
        printed, _ = self.python(Path(__file__).resolve(), "probe", name, *arguments, **variables)
        return json.loads(printed.splitlines()[-1])


def loop(release: Release, clips: list[Path]) -> Figures:
    figures = release.probe("loop", *clips) | release.probe("live", clips[0])
    if release.name == "other":
        return figures
    plain = release.probe("loop", *clips, **FLOAT32) | release.probe("live", clips[0], **FLOAT32)
    return figures | {f"{name}, float32": value for name, value in plain.items()}


def run(release: Release, clips: list[Path]) -> Figures:
    out = release.folder / "run"
    _, seconds = release.python("-m", "workbench", "run", clips[0], "--out", out, "--overwrite")
    frames = json.loads((out / "summary.json").read_bytes())["frames"]
    whole, images = (sum(path.stat().st_size for path in top.rglob("*.*")) for top in (out, out / "beliefs"))
    return {
        "linewise run, s": seconds,
        "saved run, kB a frame": whole / frames / 1000,
        "of which the posterior's images": images / frames / 1000,
    }


def movie(release: Release, clips: list[Path]) -> Figures:
    if not (saved := release.folder / "run").exists():
        run(release, clips)
    _, seconds = release.python("-m", "workbench", "export", saved, "movie.mp4", "--overwrite")
    return release.probe("movie", saved) | {"linewise export of a movie, s": seconds}


def cohort(release: Release, clips: list[Path]) -> Figures:
    (folder := release.folder / "clips").mkdir()
    for clip in clips[:COHORT_CLIPS]:
        shutil.copy(clip, folder)
    started = time.perf_counter()
    release.probe("cohort", folder, "--out", release.folder / "cohort", *COHORT)
    return {"cohort, s": time.perf_counter() - started}


def window(release: Release, clips: list[Path]) -> Figures:
    started = time.time()
    bare = release.probe("napari")["at"] - started
    started = time.time()
    seen = release.probe("window", clips[0])
    first = seen["first result at"] - started
    panes = seen if release.name == "other" else release.probe("window", clips[0], "PANES")
    return {
        "window, pictures/s": seen["pictures/s"],
        "window with six panes, pictures/s": panes["pictures/s"],
        "window, frames scanned/s": seen["frames/s"],
        "launch of a bare napari, s": bare,
        "launch to first result, s": first,
        "first result after a bare napari, s": first - bare,
    }


GROUPS: dict[str, Callable[[Release, list[Path]], Figures]] = {
    each.__name__: each for each in (run, movie, window, loop, cohort)
}
LONG = ("loop", "cohort")
"""These average over many frames, and are run once."""


def rows(group: str, releases: list[Release], clips: list[Path], repeats: int) -> Iterator[str]:
    taken: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(1 if group in LONG else repeats):
        for release in releases:
            for row, value in GROUPS[group](release, clips).items():
                taken[row][release.name].append(value)
    for row, values in taken.items():
        other, this = (values[release.name] and median(values[release.name]) for release in releases)
        cells = [f"{value:.3g}" if value else "-" for value in (other, this, other and this / other)]
        yield f"| {row} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="A checkout of the release to compare with.")
    parser.add_argument("clips", type=lambda name: Path(name).resolve(), nargs="+")
    parser.add_argument("--only", default=",".join(GROUPS), help="Any of %(default)s.")
    parser.add_argument("--repeats", type=int, default=3, help="Of the short ones; the median is given.")
    given = parser.parse_args()
    if unknown := set(given.only.split(",")) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}")
    with TemporaryDirectory() as folder:
        checkouts = {"other": given.other, "this": HERE}
        releases = [Release.copied(name, checkout, Path(folder)) for name, checkout in checkouts.items()]
        print("| Figure | Other release | This one | This over other |\n|---|---|---|---|")
        for group in given.only.split(","):
            print(*rows(group, releases, given.clips, given.repeats), sep="\n", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["probe"]:
        print(json.dumps(globals()[f"probe_{sys.argv[2]}"](*sys.argv[3:])))
    else:
        main()
