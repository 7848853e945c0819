"""From a score for each line to exactly K distinct lines, in the order chosen."""

import numpy as np

_AGEING = 0.6
"""The noise that an acquired line gains with each frame of age, in units of a line's prior variance."""
_MEMORY_FRAMES = 6


def best_unchosen(gain: np.ndarray, chosen: list[int]) -> int:
    gain = np.nan_to_num(gain)
    gain[chosen] = -np.inf
    return int(gain.argmax())


def greedy_window(scores: np.ndarray, count: int, width: float) -> list[int]:
    """K-greedy: take the best line, and damp its neighbours by 1 - exp(-d^2 / 2 width^2)."""
    lines, remaining = np.arange(len(scores)), np.array(scores, float)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(best_unchosen(remaining, chosen))
        remaining *= -np.expm1(-0.5 * ((lines - chosen[-1]) / width) ** 2)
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
        variance = covariance.diagonal() + 1e-3
        line = best_unchosen(np.einsum("i,ij,ij->j", weights, covariance, covariance) / variance, chosen)
        chosen.append(line)
        covariance -= np.outer(covariance[line], covariance[line] / variance[line])
    return chosen
