"""A run's beats and heart rate, and what had to be left out of them."""

from typing import NamedTuple

import numpy as np

from workbench.core.trace import Trace
from workbench.echo.beats import Beat, find_beats
from workbench.echo.continuity import Continuity
from workbench.echo.contractions import find_takes
from workbench.echo.heart_rate import heart_rate
from workbench.echo.marks import beats_of, marks_of
from workbench.echo.step import EchoRun

_SETTLING_FRAMES = 4
"""The first frames rest on a handful of lines, so their beat counts only if it is the only one."""
_MOST_LISTED = 4
_OTHER_VIEW = "The clip has another depth, zoom or view at {}, so no value is taken there."
_DOUBTFUL = "End-systole is doubtful at {}, so the beat table leaves that out."
_LONE_MARK = "The mark at {} is in no beat, which needs an end-diastole and then an end-systole."


class Rhythm(NamedTuple):
    beats: list[Beat]
    heart_rate_bpm: float | None
    warnings: list[str]


def rhythm_of(run: EchoRun) -> Rhythm:
    """With the user's own beats, once they have edited any."""
    found, marks = found_rhythm(run), run.corrections.marks
    if marks is None:
        return found
    beats = [beat for beat in beats_of(marks) if beat.end_systole < len(run.steps)]
    warnings = [text for text in found.warnings if not text.startswith(_DOUBTFUL.partition("{")[0])]
    lone = np.isin(np.arange(len(run.steps)), list(marks.keys() - marks_of(beats).keys()))
    return Rhythm(beats, found.heart_rate_bpm, warnings + _sentences({_LONE_MARK: lone}))


def found_rhythm(run: EchoRun) -> Rhythm:
    """The rate is that of a reliable estimate. Beats are timed on the full scan, where that is reliable.

    They rest on the model's own readings, so that correcting a caliper moves no beat.
    """
    estimate, full_scan = run.trace(), Trace.of_full_scan(run.uncorrected_steps)
    trace, recording, count = (
        full_scan if full_scan.mostly_reliable else estimate,
        run.recording,
        len(run.steps),
    )
    # A live run keeps no frames, so only its clock can show a break.
    continuity = Continuity.unbroken(count) if run.is_live else recording.continuity
    changed = _sentences({_OTHER_VIEW: continuity.other_view[:count]})
    if not (run.quantity.is_length and trace.mostly_reliable):
        return Rhythm([], None, changed)
    lvid, unbroken = trace.trusted(trace.estimate), continuity.takes(count, run.times_s)
    takes = find_takes(lvid, run.times_s, unbroken)
    sound, doubtful = find_beats(takes, lvid, np.array([step.mitral_opening for step in run.steps]))
    if trace is full_scan and estimate.mostly_reliable:
        takes = find_takes(estimate.trusted(estimate.estimate), run.times_s, unbroken)
    rate = heart_rate(takes if estimate.mostly_reliable else [], recording.timed_by_playback)

    is_doubtful = np.isin(np.arange(count), [beat.end_systole for beat in doubtful])
    is_repeat = (continuity.frozen | continuity.replayed)[:count]
    left_out = {
        "The picture is frozen at {}, so no beat is taken there.": continuity.frozen[:count],
        "The clip replays itself at {}, so no beat is taken there.": continuity.replayed[:count],
        "The clip jumps at {}, so no beat or cycle is taken across that.": (
            continuity.breaks(count, run.times_s) & ~is_repeat & trace.reliable
        ),
        _DOUBTFUL: is_doubtful,
    }
    warnings = changed + _sentences(left_out)
    if rate.doubt:
        warnings.append(f"No heart rate is given: {rate.doubt}.")
    settled = [beat for beat in sound if beat.end_diastole >= _SETTLING_FRAMES]
    return Rhythm(settled or sound, rate.bpm, warnings)


def _sentences(frames_of: dict[str, np.ndarray]) -> list[str]:
    return [text.format(_listed(frames)) for text, frames in frames_of.items() if frames.any()]


def _listed(frames: np.ndarray) -> str:
    """bool (frames,) as "frames 3, 40 to 69"."""
    spans = np.flatnonzero(np.diff(frames, prepend=False, append=False)).reshape(-1, 2)
    words = [f"{start} to {stop - 1}" if stop - start > 1 else f"{start}" for start, stop in spans]
    more = " and later" * (len(words) > _MOST_LISTED)
    return f"frame{'s' * int(frames.sum() > 1)} {', '.join(words[:_MOST_LISTED])}{more}"
