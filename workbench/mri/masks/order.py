"""The order in which a segmented cine plays its mask."""

import numpy as np

NO_LINE = -1


def acquisition_order(mask: np.ndarray, segment: int) -> np.ndarray:
    """int (beats, frames, places): the ky of each repetition, or NO_LINE where a frame has none left.

    `mask` is bool (frames, ky), and a beat plays at most `segment` lines of each frame. A jump in ky drives
    eddy currents that disturb a balanced steady state (Bieri, Markl and Scheffler 2005, Magn Reson Med
    54:129). So each beat keeps to one band of k-space, and sweeps it up or down in each frame, whichever
    way makes the sum of the squared jumps least.
    """
    most = int(mask.sum(axis=1).max())
    beats = -(-most // segment)
    order = np.full((beats, len(mask), -(-most // beats)), NO_LINE)
    bands = zip(*(np.array_split(np.flatnonzero(row), beats) for row in mask), strict=True)
    for beat, sweeps in zip(order, bands, strict=True):
        frames = [frame for frame, sweep in enumerate(sweeps) if len(sweep)]
        for frame, sweep in zip(frames, _turned([sweeps[frame] for frame in frames]), strict=True):
            beat[frame, : len(sweep)] = sweep
    return order


def _turned(sweeps: list[np.ndarray]) -> list[np.ndarray]:
    """Each forwards or backwards, by dynamic programming over the direction of the last."""
    paths = [(0, [sweeps[0]]), (0, [sweeps[0][::-1]])]
    for sweep in sweeps[1:]:
        paths = [
            min(
                ((cost + (way[0] - path[-1][-1]) ** 2, [*path, way]) for cost, path in paths),
                key=lambda p: p[0],
            )
            for way in (sweep, sweep[::-1])
        ]
    return min(paths, key=lambda path: path[0])[1]


def largest_jump(order: np.ndarray) -> int:
    """In lines, between two repetitions of one beat."""
    return max(int(np.abs(np.diff(beat[beat != NO_LINE])).max(initial=0)) for beat in order)
