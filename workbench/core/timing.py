"""Frame rates."""

import numpy as np

UNTIMED_FPS = 25
"""How fast a scan with no timing is played. Nothing is measured with it."""


def mean_rate(times_s: np.ndarray | None) -> float | None:
    """Frames a second."""
    if times_s is None or len(times_s) < 2:
        return None
    return float((len(times_s) - 1) / (times_s[-1] - times_s[0]))
