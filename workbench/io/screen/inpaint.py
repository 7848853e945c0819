"""Fill cells of polar frames from their surroundings alone."""

import numpy as np
import scipy

LEAK = 1e-6
"""A slight pull to black, which settles a patch that has no surroundings."""


def inpaint(frames: np.ndarray, indices: list[int], lost: np.ndarray, covered: np.ndarray) -> None:
    """In place, in these of uint8 (frames, depths, lines). `lost` and `covered` are bool (depths, lines).

    Minimises the squared differences between neighbouring covered cells over the lost ones, which solves
    Laplace's equation. The old values play no part, so nothing of them can be recovered.
    """
    cells = np.arange(lost.size).reshape(lost.shape)
    pairs = np.hstack([[grid[:-1].ravel(), grid[1:].ravel()] for grid in (cells, cells.T)])
    pairs = pairs[:, covered.ravel()[pairs].all(axis=0) & lost.ravel()[pairs].any(axis=0)]
    count = pairs.shape[1]
    differences = scipy.sparse.csc_array(
        (np.repeat([1.0, -1.0], count), (np.tile(np.arange(count), 2), pairs.ravel())), (count, lost.size)
    )
    unknown = differences[:, cells[lost]]
    solve = scipy.sparse.linalg.splu(
        (unknown.T @ unknown + LEAK * scipy.sparse.eye_array(unknown.shape[1])).tocsc()
    ).solve
    for index in indices:
        frame = frames[index]
        frame[lost] = np.rint(solve(-unknown.T @ (differences @ (frame * ~lost).ravel())))
