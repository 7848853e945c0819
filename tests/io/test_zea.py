"""zea's files: the geometry, scale and times are the file's own."""

import h5py
import numpy as np
import pytest
from scipy import ndimage

from tests.io.writers import SECTOR, SHAPE, fan_clip
from workbench import InputError, read
from workbench.echo.sector import Sector

SCREENS = fan_clip(count=3)
TIMES_S = np.array([5, 5.02, 5.05])
PIXEL_M = 4e-4
SCREEN_GRID = np.stack([np.indices(SHAPE)[1] - 120, np.zeros(SHAPE), np.indices(SHAPE)[0]], -1) * PIXEL_M


def save(path, group="tracks/track_0/data", **datasets):
    """A double underscore in a name is a slash."""
    with h5py.File(path, "w") as file:
        file.attrs["zea_version"] = "0.1.8"
        file.update({f"{group}/{name.replace('__', '/')}": values for name, values in datasets.items()})
    return path


def fan_grid(radii_m, angles, apex_m=0.0):
    across, down = np.outer(radii_m, np.sin(angles)), np.outer(radii_m, np.cos(angles)) + apex_m
    return np.stack([across, 0 * down, down], -1).astype(np.float32)


def sampled(sector, shape=(128, 96), screens=SCREENS):
    depths, lines = ((np.arange(size) + 0.5) * 256 / size - 0.5 for size in shape)
    places = sector.to_pixels(depths[:, None], lines)
    return np.stack([ndimage.map_coordinates(screen, places, order=1) for screen in screens])


def numbers(sector):
    """In pixels; an angle is its arc at 160 of them."""
    return [*sector.apex, *np.multiply(sector.angles, 160), *sector.radii]


@pytest.mark.parametrize("is_turned", [False, True])
def test_cartesian_decibels_with_coordinates_and_times(tmp_path, is_turned):
    values, grid = np.where(SCREENS > 0, SCREENS / 255 * 60 - 60, -np.inf), SCREEN_GRID
    if is_turned:
        values, grid = values[:, :, ::-1].swapaxes(1, 2), grid[:, ::-1].swapaxes(0, 1)
    path = save(tmp_path / "a.hdf5", image__values=values, image__coordinates=grid, image__timestamps=TIMES_S)
    recording = read(path)
    assert recording.cm_per_pixel == pytest.approx((0.04, 0.04))
    assert recording.times_s == pytest.approx([0, 0.02, 0.05])
    assert numbers(recording.sector) == pytest.approx(numbers(SECTOR), abs=3)


GRIDS = {
    "from the apex": (np.linspace(0, 0.15, 200), np.linspace(-0.6, 0.6, 64), 0.0),
    "curved probe": (np.linspace(0.04, 0.16, 200), np.linspace(-0.3, 0.6, 64), -0.04),
    "even in sine": (np.linspace(0.01, 0.15, 200), np.arcsin(np.linspace(-0.7, 0.7, 64)), 0.0),
    "right to left": (np.linspace(0.01, 0.15, 200), np.linspace(0.6, -0.6, 64), 0.0),
}


@pytest.mark.parametrize("name", GRIDS)
def test_a_spot_in_a_polar_image_lies_where_its_coordinates_say(tmp_path, name):
    radii_m, angles, apex_m = GRIDS[name]
    grid = fan_grid(radii_m, angles, apex_m)
    spot = np.exp(-(np.linalg.norm(grid - (0.03, 0, 0.08), axis=-1) ** 2) / 0.004**2)
    recording = read(save(tmp_path / "a.hdf5", image__values=[spot, spot], image__coordinates=[grid, grid]))
    down, right = recording.sector.to_plane(*ndimage.center_of_mass(recording.frames[1]))
    found_cm = np.multiply((down, right), recording.cm_per_pixel)
    assert found_cm == pytest.approx((8 - 100 * apex_m, 3), abs=0.02)


def test_coordinates_that_are_not_metres_give_angles_and_no_scale(tmp_path):
    grid = fan_grid(np.arange(128) + 0.5, np.linspace(-0.475, 0.475, 20))
    recording = read(
        save(tmp_path / "a.hdf5", "data", image__values=SCREENS[:, :128, :20], image__coordinates=grid)
    )
    assert (recording.sector.angles, recording.unit) == (pytest.approx((-0.5, 0.5)), "px")


@pytest.mark.parametrize(
    "sector",
    [
        Sector((0.0, 120.0), (-0.61, 0.61), (0.0, 180.0)),
        Sector((0.0, 120.0), (-0.9, 0.9), (0.0, 180.0)),
        Sector((10.0, 121.0), (-0.66, 0.72), (0.0, 158.0)),
    ],
)
def test_old_layout_has_the_fan_that_its_converter_sampled_whatever_the_outline(tmp_path, sector):
    path = save(tmp_path / "a.hdf5", "data", image=sampled(sector), image_sc=SCREENS)
    with h5py.File(path, "a") as file:
        file["scan/time_to_next_transmit"] = np.full((3, 100), 2e-4)
    recording = read(path)
    assert numbers(recording.sector) == pytest.approx(numbers(sector), abs=0.2)
    assert (recording.shape, recording.unit, recording.fps) == (SHAPE, "px", pytest.approx(50))


def test_frames_that_are_no_fan_of_the_screen_give_way_to_it(tmp_path):
    path = save(tmp_path / "a.hdf5", "data", image=sampled(SECTOR)[..., ::-1], image_sc=SCREENS)
    np.testing.assert_array_equal(read(path).frames, read(SCREENS).frames)


@pytest.mark.parametrize("placed", [("image",), ("image_polar",), ("image", "image_polar")])
def test_both_kinds_of_frame_take_the_scale_of_either(tmp_path, placed):
    radii_m, angles = (np.arange(128) + 0.5) * 160 / 128 * PIXEL_M, (np.arange(96) - 47.5) * 1.4 / 96
    grids = {"image": SCREEN_GRID, "image_polar": fan_grid(radii_m, angles, 10 * PIXEL_M)}
    coordinates = {f"{name}__coordinates": grids[name] for name in placed}
    recording = read(
        save(tmp_path / "a.hdf5", image__values=SCREENS, image_polar__values=sampled(SECTOR), **coordinates)
    )
    assert numbers(recording.sector) == pytest.approx(numbers(SECTOR), abs=0.2)
    assert recording.cm_per_pixel == pytest.approx((0.04, 0.04), rel=0.002)


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        (SCREEN_GRID[1:], "do not fit"),
        (SCREEN_GRID * np.nan, "NaN"),
        (SCREEN_GRID * 0, "neither"),
        (SCREEN_GRID + SCREEN_GRID[..., ::-1] * (0.2, 0, 0), "neither"),
        ([SCREEN_GRID, SCREEN_GRID, SCREEN_GRID * 1.2], "change from frame to frame"),
    ],
)
def test_unusable_coordinates_are_refused_and_not_ignored(tmp_path, grid, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / "a.hdf5", image__values=SCREENS, image__coordinates=grid))
