"""From a score for each line to exactly K distinct lines, in the order chosen."""

import numpy as np

_AGEING = 0.6
"""The noise that an acquired line gains with each frame of age, in units of a line's prior variance."""
_MEMORY_FRAMES = 6
"""Older lines are so noisy that they are left out, which keeps the matrix to invert small."""
_NUGGET = 1e-3
"""Added to each line's variance, so that a line already known is never divided by zero."""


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


def greedy_covariance(scores: np.ndarray, count: int, length: float, age: np.ndarray) -> list[int]:
    """Take the line that removes the most score-weighted variance, and condition on it.

    Lines covary as exp(-d / length). Those acquired `age` frames ago count as noisy observations.
    """
    lines = np.arange(len(scores))
    covariance = np.exp(-lines / length)[np.abs(lines[:, None] - lines)]
    recent = np.flatnonzero(age <= _MEMORY_FRAMES)
    observed = covariance[np.ix_(recent, recent)] + np.diag(_AGEING * age[recent])
    # einsum, because numpy's own BLAS threads would keep spinning against torch's.
    gains = np.einsum("ij,jk->ik", np.linalg.inv(observed), covariance[recent])
    covariance -= np.einsum("ij,jk->ik", covariance[:, recent], gains)
    weights = np.nan_to_num(scores)
    chosen: list[int] = []
    for _ in range(count):
        variance = covariance.diagonal() + _NUGGET
        line = _best_unchosen(np.einsum("i,ij,ij->j", weights, covariance, covariance) / variance, chosen)
        chosen.append(line)
        covariance -= np.outer(covariance[line], covariance[line] / variance[line])
    return chosen
