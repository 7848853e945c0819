"""Doubt about a full frame's calipers, from how far a network of another design disagrees with them.

The overview reads the whole polar frame, and the close-up a scan-converted window. A network can be sure
and wrong, but two of different designs are seldom wrong alike.
"""

from workbench.echo.cascade import OVERVIEW_SHARE
from workbench.echo.landmarks import Ruler
from workbench.echo.reading import Reading


def second_doubt(reading: Reading) -> float:
    """The second reader's own deviation of LVID, over the ventricle's width; 0 for a task with none.

    It sees the whole frame, and so can doubt the very place at which the close-up was aimed.
    """
    if reading.second_deviation is None:
        return 0.0
    return float(reading.second_deviation[0] / reading.pooled.sum())


def disagreement(reading: Reading, ruler: Ruler) -> float:
    """The difference of the two LVIDs over the larger; 0 for a task with no second reader."""
    if reading.second_points is None:
        return 0.0
    both, overview = float(reading.pooled[0]), float(ruler.lengths(reading.second_points)[0])
    close_up = (both - OVERVIEW_SHARE * overview) / (1 - OVERVIEW_SHARE)
    return abs(close_up - overview) / max(close_up, overview, 1e-9)
