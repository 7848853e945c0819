"""From a score for each line to exactly K distinct lines, in the order chosen."""

import numpy as np


def _best_unchosen(gain: np.ndarray, chosen: list[int]) -> int:
    gain = np.nan_to_num(gain)
    gain[chosen] = -np.inf
    return int(gain.argmax())


def gaussian_window(width: float, reach: int) -> np.ndarray:
    """(2 reach + 1,) multipliers 1 - exp(-d^2 / 2 width^2), for lines at distances d up to `reach`."""
    return -np.expm1(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)


def k_greedy(scores: np.ndarray, count: int, window: np.ndarray) -> list[int]:
    """K-Greedy, as in the echo paper: take the best line, damp its neighbours by `window`, and repeat.

    It stands in for the K lines of most joint information, since neighbours tell much the same.
    Ties go to the lowest line. Where the scores run out, zea repeats line 0; this takes unchosen lines.
    """
    if count > len(scores):
        raise ValueError(f"cannot choose {count} of {len(scores)} lines")
    reach = len(window) // 2
    padded = np.pad(np.nan_to_num(np.asarray(scores, float)), reach)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(_best_unchosen(padded[reach : reach + len(scores)], chosen))
        padded[chosen[-1] : chosen[-1] + len(window)] *= window
    return chosen
