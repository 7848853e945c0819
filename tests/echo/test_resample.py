import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.writers import SECTOR, SHAPE
from workbench.echo.resample import Resampler, scan_converter, sector_mask
from workbench.echo.sector import DEPTHS, LINES, Sector

GRID = np.indices((DEPTHS, LINES))
sectors = st.builds(
    Sector,
    apex=st.tuples(st.floats(-40, 30), st.floats(90, 150)),
    angles=st.tuples(st.floats(-0.8, -0.3), st.floats(0.3, 0.8)),
    radii=st.tuples(st.floats(0, 40), st.floats(140, 260)),
    aspect=st.floats(0.8, 1.25),
)


@settings(max_examples=10)
@given(sectors)
def test_each_cell_reads_its_own_position(sector):
    resample = Resampler(sector, SHAPE)
    interior = resample.covered & (GRID[0] > 20)
    for ramp, expected in zip(np.indices(SHAPE), sector.to_pixels(*GRID), strict=True):
        error = np.abs(resample(ramp) - expected)[interior]
        assert np.median(error) < 0.001
        assert error.max() < 1.5


@settings(max_examples=10)
@given(sectors)
def test_nothing_outside_the_sector_counts(sector):
    resample = Resampler(sector, SHAPE)
    polar = resample(np.where(sector_mask(sector, SHAPE), 50, 255))
    np.testing.assert_allclose(polar, 50 * resample.covered, atol=1e-3)


def test_cells_off_the_image_are_zero():
    sector = Sector(apex=(0, 120), angles=(-0.7, 0.7), radii=(0, 250))
    polar = Resampler(sector, SHAPE)(np.full(SHAPE, 80))
    rows, columns = sector.to_pixels(*GRID)
    assert not polar[(rows > SHAPE[0] + 1) | (columns < -2)].any()
    assert polar[150, 128] == pytest.approx(80)


def test_detail_finer_than_the_grid_averages_out():
    sector = Sector(apex=(0, 450), angles=(-0.4, 0.4), radii=(0, 1000))
    stripes = np.indices((1000, 900))[0] % 2 * 200
    polar = Resampler(sector, stripes.shape)(stripes)[50:-1, 1:-1]
    assert polar.mean() == pytest.approx(100, abs=0.5)
    assert polar.std() < 5  # Sampling at the cell centres alone gives 58.


def test_hidden_pixels_are_filled_from_their_surroundings():
    image, hidden = np.full(SHAPE, 70), np.zeros(SHAPE, bool)
    hidden[80:100, 100:140] = True
    image[hidden] = 255
    resample = Resampler(SECTOR, SHAPE)
    np.testing.assert_allclose(resample.filling(image, hidden), 70 * resample.covered, atol=0.01)


def test_scan_conversion_reads_the_grid_and_is_zero_beyond_it():
    depth, line = np.array([[10.25, 3], [-0.4, 255.4], [-0.6, 3], [10, 256]]).T
    values = scan_converter(depth, line) @ (1.0 + GRID[0] + 2 * GRID[1]).ravel()
    np.testing.assert_allclose(values, [17.25, 511, 0, 0])
