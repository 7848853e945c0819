from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sample_data.echo import simulate
from workbench.core.model_store import load_model
from workbench.echo.cascade import CascadeTask
from workbench.echo.landmarks import LandmarkTask, Ruler
from workbench.echo.networks.close_up_net import CascadeNet, calipers_in_line
from workbench.echo.sector import Sector
from workbench.echo.window import Window, centres, in_plane

CPU = torch.device("cpu")
SECTOR = Sector((0, 0), (-0.7, 0.6), (1, 16))


def readings(recording, kind=CascadeTask):
    network = load_model("plax-landmarks", CascadeNet, CPU)
    task = kind(network if kind is CascadeTask else network.overview, recording)
    with torch.no_grad():
        return [task(torch.from_numpy(frame[None] / np.float32(255))) for frame in recording.frames]


@given(depth=st.integers(100, 150), line=st.integers(90, 130), mirrored=st.booleans())
def test_the_window_shows_a_spot_where_it_says(depth, line, mirrored):
    polar = torch.zeros(1, 256, 256)
    polar[0, depth - 3 : depth + 4, line - 4 : line + 5] = 1
    window = Window.around(torch.tensor([[[5.0, 0.5], [11.5, -2.5]]]), torch.tensor([mirrored]))
    picture = window.cut(polar, SECTOR, (224, 160))[0]
    seen = (
        torch.stack([picture.sum(1) @ centres(224, CPU), picture.sum(0) @ centres(160, CPU)]) / picture.sum()
    )
    spot = in_plane(SECTOR, torch.tensor([[[depth, line]]]).float())
    torch.testing.assert_close(window.to_plane(seen[None, None]), spot, atol=0.03, rtol=0)
    torch.testing.assert_close(window.from_plane(spot)[0, 0], seen, atol=0.006, rtol=0)


def test_calipers_that_slide_along_their_walls_do_not_thicken_them():
    maps = torch.zeros(4, 56, 40)
    maps[range(4), [11, 16, 39, 44], [23, 17, 17, 23]] = 1
    points = calipers_in_line(maps)
    torch.testing.assert_close(points[:, 1], centres(40, CPU)[20].expand(4))
    torch.testing.assert_close(points.diff(dim=0).norm(dim=1), torch.tensor([5, 23, 5]) * 2 / 56)


def test_a_mirrored_picture_measures_as_its_original(clip, full_precision):
    still = replace(clip.recording, frames=clip.recording.frames[:1])
    left, right = still.sector.angles
    mirrored = replace(
        still, frames=still.frames[..., ::-1], sector=replace(still.sector, angles=(-right, -left))
    )
    (original,), (flipped,) = readings(still), readings(mirrored)
    assert original.view[1] < 0.5 < flipped.view[1]
    torch.testing.assert_close(flipped.pooled, original.pooled, atol=0, rtol=1e-3)


@pytest.fixture(scope="module")
def patients():
    return [simulate(seed, 1) for seed in range(700, 740)]


def test_the_close_up_is_nearer_the_truth_than_the_overview(patients):
    truth = torch.stack(
        [Ruler(each.recording).lengths(torch.from_numpy(each.landmarks[0])) for each in patients]
    )
    close_up, overview = (
        (torch.stack([readings(each.recording, kind)[0].pooled for each in patients]) / truth - 1).abs()
        for kind in (CascadeTask, LandmarkTask)
    )
    assert (close_up.mean(dim=0) < overview.mean(dim=0)).all()
    assert close_up[:, 0].median() < 0.05


def test_the_mitral_valve_is_seen_to_open_and_shut(clip):
    seen = np.array([float(reading.mitral_opening) for reading in readings(clip.recording)])
    assert seen[clip.mitral_opening > 0.8].min() > 0.5 > seen[clip.mitral_opening < 0.05].max()
