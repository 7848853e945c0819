from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from sample_data.echo import simulate
from sample_data.echo.long_axis import LongAxisHeart
from sample_data.echo.probe import Probe
from sample_data.echo.rhythm import Phase
from sample_data.echo.shapes import Tissue
from sample_data.scanner import SimulatedScanner
from workbench.echo.landmarks import Ruler


def test_a_seed_gives_one_clip():
    first, again, other = (simulate(seed, 2).recording.frames for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first.astype(int) - other).mean() > 10


@given(seed=st.integers(0, 10**6))
@patch("sample_data.echo.long_axis._BEYOND_TIPS", 0)
@patch.object(LongAxisHeart, "long_axis", 1 + 0j)
def test_landmarks_at_the_leaflet_tips_span_the_stated_anatomy(seed):
    heart = LongAxisHeart(np.random.default_rng(seed))
    septum, cavity, wall = np.diff(heart.scene(Phase()).landmarks.imag)
    assert cavity == pytest.approx(heart.diameter, rel=0.01)
    assert septum == pytest.approx(heart.septum, rel=0.4)
    assert wall == pytest.approx(heart.wall, rel=0.3)
    systolic = np.diff(heart.scene(Phase(contraction=1)).landmarks.imag)[1]
    assert 1 - systolic / cavity == pytest.approx(heart.shortening, abs=0.01)


@given(seed=st.integers(0, 10**6))
def test_landmarks_lie_on_the_painted_borders(seed):
    rng = np.random.default_rng(seed)
    heart = LongAxisHeart(rng)
    probe, scene = Probe(rng, heart.anterior_extent), heart.scene(Phase(contraction=0.5))
    walls = [
        o for o in scene.outlines if o[0] in (Tissue.SEPTUM, Tissue.POSTERIOR_WALL, Tissue.LEFT_VENTRICLE)
    ]
    painted = probe.paint(walls, 0.3)
    near_borders = scene.landmarks[[1, 1, 2, 2]] + 0.2j * np.array([-1, 1, -1, 1])
    depth, line = probe.to_grid(probe.place(near_borders, 0.3)).T + 0.5
    found = painted[(2 * depth).astype(int), (line / 2).astype(int)]
    assert found.tolist() == [
        Tissue.SEPTUM,
        Tissue.LEFT_VENTRICLE,
        Tissue.LEFT_VENTRICLE,
        Tissue.POSTERIOR_WALL,
    ]


def test_the_heart_beats(clip):
    lvid = Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks))[:, 0].numpy()
    assert 3 < lvid.max() < 7
    assert 0.4 < lvid.min() / lvid.max() < 0.9


def test_speckle_moves_with_the_wall():
    offsets = np.stack(np.meshgrid(np.arange(-3, 4), np.arange(-14, 15, 2))).reshape(2, -1)
    moving, still = [], []
    for seed in range(8):
        clip = simulate(seed, 20, fps=25)
        centres = clip.landmarks[:, 2:].mean(axis=1)
        frame = np.abs(np.diff(centres[:, 0])).argmax()

        def texture(frame, centre, clip=clip):
            patch = map_coordinates(
                clip.recording.frames[frame].astype(float), centre[:, None] + offsets, order=1
            )
            return np.diff(patch.reshape(-1, 7)).ravel()

        before = texture(frame, centres[frame])
        moving.append(np.corrcoef(before, texture(frame + 1, centres[frame + 1]))[0, 1])
        still.append(np.corrcoef(before, texture(frame + 1, centres[frame]))[0, 1])
    assert np.mean(moving) > np.mean(still) + 0.2


@pytest.mark.parametrize("view", ["psax", "apical", "hidden", "none"])
def test_other_views_have_echoes_and_no_landmarks(view):
    clip = simulate(0, 2, view)
    assert np.isnan(clip.landmarks).all()
    assert clip.recording.frames.std() > 10


def test_calipers_cross_the_long_axis_just_beyond_the_leaflet_tips():
    heart = LongAxisHeart(np.random.default_rng(0))
    along_axis = ((heart.scene(Phase()).landmarks + 0.35) / heart.long_axis).real
    np.testing.assert_allclose(along_axis, 0, atol=1e-9)
    assert 0 < np.angle(heart.long_axis) < 0.25


def test_the_scanner_gives_the_seeds_clip_and_never_repeats_it():
    scanner, every = SimulatedScanner(seed=5), np.arange(256)
    frames, times = zip(*(scanner.acquire(every) for _ in range(125)), strict=True)
    np.testing.assert_array_equal(frames[:2], simulate(5, 2, fps=30).recording.frames / 255)
    assert len({frame.tobytes() for frame in frames}) == 125
    np.testing.assert_allclose(np.diff(times), 1 / 30)
