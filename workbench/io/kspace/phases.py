"""Which frames of a segmented cine are usable, when each heartbeat held as many phases as it had time for."""

import numpy as np

# The first phases of a beat, which even the shortest one reaches: at least this many, and at least half.
FEWEST_SURE_PHASES = 2


def whole_frames(acquired: np.ndarray, repetitions: np.ndarray | None) -> np.ndarray:
    """bool (slices, frames), from `acquired` (slices, frames, rows, columns) and each frame's repetition.

    False for the last phases of a repetition, and the last frames of a scan, that lack lines.
    """
    counts = acquired.any(axis=-1).sum(axis=-1)
    whole = np.ones(counts.shape, bool)
    cycles = [] if repetitions is None else [repetitions == each for each in np.unique(repetitions)]
    for lines, kept in zip(counts, whole, strict=True):
        for cycle in (*cycles, kept):
            frames = np.flatnonzero(cycle)
            kept[frames[_whole_length(lines[frames]) :]] = False
    return whole


def _whole_length(lines: np.ndarray) -> int:
    """Given the number of `lines` in each frame. Undersampling varies it too, but as much early as late."""
    lines = np.trim_zeros(lines, "b")
    if not len(lines):
        return 0
    sure = lines[: max(FEWEST_SURE_PHASES, len(lines) // 2)]
    return int(np.flatnonzero(lines >= sure.min() - np.ptp(sure))[-1]) + 1


def largest_block(whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slices, and the frames that are `whole` (slices, frames) in them all, that keep the most images."""
    longest_first = np.argsort(-whole.sum(axis=1), kind="stable")
    shared = np.logical_and.accumulate(whole[longest_first])
    last = max(range(len(whole)), key=lambda index: ((index + 1) * shared[index].sum(), index))
    return np.sort(longest_first[: last + 1]), np.flatnonzero(shared[last])


def notes_on(slices: np.ndarray, frames: np.ndarray, shape: tuple[int, ...]) -> tuple[str, ...]:
    """What `largest_block` left out of `shape` (slices, frames)."""
    notes: tuple[str, ...] = ()
    if len(frames) < shape[1]:
        notes += (
            f"Of {shape[1]} frames, the {len(frames)} that every heartbeat and slice reached are used.",
        )
    if short := sorted(set(range(shape[0])) - set(slices.tolist())):
        notes += (f"Slices with too few frames are left out: {', '.join(map(str, short))}, counted from 0.",)
    return notes
