from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.writers import SECTOR, cut, fan_clip, write_gif, write_video
from workbench.io import read
from workbench.io.video import open_video


def numbered(count):
    return np.broadcast_to(np.arange(count, dtype=np.uint8)[:, None, None] * 10, (count, 32, 48)).copy()


def numbers_in(clip, indices):
    return [round(np.mean(image) / 10) for image in clip.frames(indices)]


@settings(max_examples=10)
@given(st.lists(st.integers(10, 120), min_size=3, max_size=12))
def test_variable_rate_keeps_each_frame_and_its_time(tmp_path_factory, steps_ms):
    times_ms = np.cumsum([0, *steps_ms])
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    clip = open_video(write_video(path, numbered(len(times_ms)), times_ms.tolist()))
    assert clip.times_s * 1000 == pytest.approx(times_ms)
    assert numbers_in(clip, range(1, clip.count, 2)) == list(range(1, len(times_ms), 2))
    assert not any("cut short" in note for note in clip.notes)


@pytest.mark.parametrize(
    ("name", "options"), [("a.avi", {"codec": "mjpeg"}), ("a.mp4", {"movflags": "faststart"})]
)
def test_a_cut_tail_gives_the_frames_that_remain(tmp_path, name, options):
    path = write_video(tmp_path / name, fan_clip(count=12), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    recording = read(path)
    assert 6 <= len(recording.frames) <= 8
    assert len(recording.times_s) == len(recording.frames)
    assert any("cut short" in note for note in recording.notes)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.AVI", "mpeg4"),
        ("a.mp4", "libx264"),
        ("a.Mov", "mjpeg"),
        ("é b.mkv", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.wmv", "wmv2"),
    ],
)
def test_video_has_times_but_no_scale(tmp_path, name, codec):
    recording = read(write_video(tmp_path / name, fan_clip(), codec=codec))
    assert (recording.unit, recording.fps, len(recording.frames)) == ("px", pytest.approx(25), 6)
    assert recording.frames[:, 200].mean() == pytest.approx(110, abs=5)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mjpeg"), ("a.avi", "mpeg4"), ("a.wmv", "wmv2")],
)
def test_seeking_gives_the_frames_that_playing_does(tmp_path, name, codec):
    frames = np.zeros((300, 32, 320), np.uint8)
    frames[np.arange(300), :, np.arange(300)] = 255
    clip = open_video(write_video(tmp_path / name, frames, codec=codec))
    indices = [0, 1, 50, 249, 251, 299]
    assert [np.mean(image, axis=(0, 2)).argmax() for image in clip.frames(indices)] == indices


def test_gif_timing_is_not_trusted(tmp_path):
    recording = read(write_gif(tmp_path / "a.gif", fan_clip()[:, 1:, 1:]))
    assert (recording.times_s, recording.shape, len(recording.frames)) == (None, (179, 239), 6)
    assert any("GIF timing" in note for note in recording.notes)


def test_wide_pixels(tmp_path):
    frames = fan_clip(shape=(180, 240))[..., ::2]
    sector = read(write_video(tmp_path / "a.mp4", frames, aspect=Fraction(2))).sector
    assert sector.aspect == 2
    assert sector.angles == pytest.approx(SECTOR.angles, abs=0.02)


def test_a_cut_gif_gives_its_whole_frames_and_says_so(tmp_path):
    path = write_gif(tmp_path / "a.gif", fan_clip())
    assert not any("cut short" in note for note in open_video(path).notes)
    clip = open_video(cut(path, 0.75))
    shown = [image.convert("L") for image in clip.frames(range(clip.count))]
    np.testing.assert_array_equal(shown, fan_clip()[:4])
    assert "The file is cut short: it holds 4 whole frames." in clip.notes


@pytest.mark.parametrize(("turns", "is_mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True)])
def test_a_turned_or_mirrored_video_of_wide_pixels_reads_as_it_plays(tmp_path, turns, is_mirrored):
    shown = fan_clip(count=2)[..., ::2]
    stored = np.rot90(shown[..., ::-1] if is_mirrored else shown, -turns, axes=(1, 2))
    aspect = Fraction(1, 2) if turns % 2 else 2
    clip = open_video(write_video(tmp_path / "a.mp4", stored, aspect=aspect, turn=(90 * turns, is_mirrored)))
    assert clip.layout.aspect == 2
    assert np.abs(np.array(next(clip.frames([0])).convert("L"), int) - shown[0]).mean() < 3


def test_tags_that_are_not_utf8_do_not_stop_a_video(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(3), codec="mjpeg")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Léon".encode("latin-1")))
    assert numbers_in(open_video(path), range(3)) == [0, 1, 2]
