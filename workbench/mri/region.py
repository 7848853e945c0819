"""The part of an MR image that a run is for."""

import numpy as np

from workbench.core.errors import InputError
from workbench.core.points import parse_points


def parse_region(text: str | None, shape: tuple[int, int]) -> np.ndarray:
    """Two opposite corners, as "row,column row,column", to a bool mask; without text, the whole image."""
    if text is None:
        return np.ones(shape, bool)
    corners = parse_points(text, [2], "region must be two corners")
    places = np.moveaxis(np.indices(shape), 0, -1)
    region = ((places >= corners.min(axis=0).round()) & (places <= corners.max(axis=0).round())).all(axis=-1)
    if not region.any():
        raise InputError(f"region {text} lies outside the {shape[0]} x {shape[1]} image")
    return region
