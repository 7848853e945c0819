import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from workbench.echo.sector import DEPTHS, LINES, Sector, polar_geometry

sectors = st.builds(
    Sector,
    apex=st.tuples(st.floats(-100, 100), st.floats(0, 500)),
    angles=st.tuples(st.floats(-1, -0.1), st.floats(0.1, 1)),
    radii=st.tuples(st.floats(0, 100), st.floats(150, 600)),
    aspect=st.floats(0.5, 2),
)


@given(sectors, st.floats(0, DEPTHS - 1), st.floats(0, LINES - 1))
def test_pixels_and_grid_are_inverses(sector, depth, line):
    assert sector.from_pixels(*sector.to_pixels(depth, line)) == pytest.approx((depth, line), abs=1e-6)


@given(sectors)
def test_the_grid_ends_on_the_sector_edges(sector):
    for edge, radius, angle in zip((-0.5, 255.5), sector.radii, sector.angles, strict=True):
        expected = radius * np.cos(angle), radius * np.sin(angle)
        assert sector.to_plane(edge, edge) == pytest.approx(expected, abs=1e-9)


def test_wide_pixels_take_fewer_columns():
    sector = Sector(apex=(10, 100), angles=(-np.pi / 6, np.pi / 6), radii=(0, 200), aspect=2)
    assert sector.to_pixels(255.5, -0.5) == pytest.approx((10 + 100 * np.sqrt(3), 50))


def test_linear_sector_is_a_rectangle_even_in_single_precision():
    sector = Sector.linear(100, 50, 900, 650)
    ends = np.array([-0.5, 255.5])
    rows, columns = sector.to_pixels(ends[:, None], ends)
    np.testing.assert_allclose(rows, [[100, 100], [900, 900]], atol=1)
    np.testing.assert_allclose(columns, [[50, 650], [50, 650]], atol=3)
    depth, line = np.random.default_rng(0).uniform(0, 255, (2, 100))
    single = sector.to_plane(torch.tensor(depth).float(), torch.tensor(line).float(), torch)
    np.testing.assert_allclose(torch.stack(single), sector.to_plane(depth, line), atol=0.02)


@pytest.mark.parametrize("angles", [(-0.7, 0.7), (-0.2, 0.9), (0.1, 0.6)])
def test_polar_geometry_measures_true_lengths_in_a_picture_that_just_holds_the_sector(angles):
    sector, shape, scale = polar_geometry(angles, (2, 14), depths=400)
    assert scale == pytest.approx((0.03, 0.03))
    corners = np.array(sector.to_pixels(255.5, np.array([-0.5, 255.5])))
    assert np.hypot(*np.diff(corners)[:, 0]) * scale[0] == pytest.approx(28 * np.sin(np.ptp(angles) / 2))
    places = np.array(sector.to_pixels(*np.mgrid[-0.5:256, -0.5:256])).reshape(2, -1)
    assert places.min(axis=1) == pytest.approx((-0.5, -0.5))
    assert places.max(axis=1) == pytest.approx(np.array(shape) - 1, abs=0.51)
