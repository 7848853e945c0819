"""Points as users write them: "row,column row,column"."""

from collections.abc import Collection

import numpy as np

from workbench.core.errors import InputError


def parse_points(text: str, counts: Collection[int], rule: str) -> np.ndarray:
    """(count, 2) for one of `counts`. `rule` starts the message for any other text."""
    try:
        points = np.array([point.split(",") for point in text.split()], float)
    except ValueError:
        points = np.empty(0)
    if points.shape not in [(count, 2) for count in counts]:
        raise InputError(f'{rule} as "row,column row,column", not {text!r}')
    return points
