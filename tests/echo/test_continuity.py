from dataclasses import replace
from io import BytesIO

import av
import numpy as np
import pytest
from scipy import ndimage

from sample_data.echo import simulate
from workbench import read

ALL = np.arange(70)


def found(clip, frames, **changes):
    """The frames that each finding holds, for frames played at 30 a second."""
    changes = {"times_s": np.arange(len(frames)) / 30} | changes
    continuity = replace(clip.recording, frames=frames, **changes).continuity
    findings = {name: getattr(continuity, name) for name in ("frozen", "replayed", "other_view", "cut")}
    return {name: np.flatnonzero(marks).tolist() for name, marks in findings.items() if marks.any()}


def compressed(frames, crf):
    stored = BytesIO()
    with av.open(stored, "w", format="mp4") as video:
        stream = video.add_stream("libx264", 30, {"crf": str(crf), "g": "8", "preset": "superfast"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
        for frame in [*(av.VideoFrame.from_ndarray(frame, "gray") for frame in frames), None]:
            video.mux(stream.encode(frame))
    with av.open(BytesIO(stored.getvalue())) as video:
        return np.stack([frame.to_ndarray(format="gray") for frame in video.decode()])


def zoomed(frames, factor, centre=0):
    """Shrunk by `factor` along the lines, about the depth `centre`."""
    return np.stack(
        [
            ndimage.affine_transform(frame, np.diag([factor, 1]), [centre * (1 - factor), 0], order=1)
            for frame in frames
        ]
    )


@pytest.mark.parametrize("shape", [(256, 256), (400, 128), (50, 24)])
def test_an_unbroken_clip_of_any_size_raises_no_alarm(clip, shape):
    rows, columns = (np.linspace(0, 255, size).astype(int) for size in shape)
    assert found(clip, clip.recording.frames[:, rows][:, :, columns]) == {}


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_a_few_frames_are_one_take(clip, count):
    recording = replace(clip.recording, frames=clip.recording.frames[::4][:count], times_s=None)
    assert [take.tolist() for take in recording.continuity.takes(count, None)] == [list(range(count))] * (
        count > 0
    )


@pytest.mark.parametrize("at", [0, 40, 69])
@pytest.mark.parametrize("noise", ["compression", "frame grabber"])
def test_a_freeze_is_found_under_noise(clip, at, noise):
    frames = clip.recording.frames[np.r_[:at, [at] * 15, at:70]]
    if noise == "compression":
        frames = compressed(frames, crf=28)
    else:
        frames = (frames + np.random.default_rng(0).normal(0, 5, frames.shape)).clip(0, 255).astype(np.uint8)
    findings = found(clip, frames)
    assert set(range(at + 3, at + 15)) <= set(findings.pop("frozen")) <= set(range(at - 2, at + 18))
    assert findings.keys() <= {"cut"}


@pytest.mark.parametrize("fps", [36, 60, 100])
def test_frames_repeated_to_a_higher_rate_are_no_freeze(clip, fps):
    times_s = np.arange(int(69 * fps / 30)) / fps
    frames = compressed(clip.recording.frames[(times_s * 30).astype(int)], crf=20)
    assert found(clip, frames, times_s=times_s) == {}


@pytest.mark.parametrize(
    ("order", "first"),
    [(np.r_[:45, :45], 45), (np.r_[:45, 43:-1:-1, 1:20], 45), (np.r_[20:50, :50], 50)],
    ids=["loop", "back and forth", "begun in the middle"],
)
def test_a_replay_is_found_under_compression(clip, order, first):
    replayed = found(clip, compressed(clip.recording.frames[order], crf=18))["replayed"]
    assert set(range(first + 2, len(order) - 3)) <= set(replayed) <= set(range(first - 1, len(order)))


def test_dropped_frames_are_a_cut_within_one_view(clip):
    lvid = np.diff(clip.landmarks[:, 1:3, 0]).ravel()
    systole = 15 + int(lvid[15:55].argmin())
    assert found(clip, clip.recording.frames[np.r_[:systole, systole + 9 : 70]]) == {"cut": [systole]}


def test_no_take_spans_a_title_card_or_a_gap_in_the_clock(clip):
    frames = clip.recording.frames.copy()
    frames[20:30] = 0
    times_s = ALL / 30 + 0.5 * (ALL >= 50)
    takes = replace(clip.recording, frames=frames).continuity.takes(70, times_s)
    assert [np.unique(np.digitize(take, [20, 30, 50])).tolist() for take in takes] == [[0], [2], [3]]


@pytest.mark.parametrize(("factor", "centre"), [(1.25, 0), (0.9, 0), (1.12, 0), (0.8, 128), (2, 0)])
def test_a_change_of_depth_or_zoom_is_found_until_it_is_undone(clip, factor, centre):
    frames = clip.recording.frames.copy()
    frames[35:55] = zoomed(frames[35:55], factor, centre)
    assert found(clip, frames)["other_view"] == list(range(35, 55))


def test_a_gradual_zoom_is_found(clip):
    factors = np.interp(ALL, [38, 50], [1, 1.25])
    frames = np.concatenate([zoomed(clip.recording.frames[[at]], factors[at]) for at in ALL])
    assert set(range(45, 70)) <= set(found(clip, frames)["other_view"]) <= set(range(39, 70))


def test_another_patient_is_another_view_and_a_scale_stays_with_the_first(clip):
    frames = np.concatenate([simulate(3, frames=14, fps=30).recording.frames, clip.recording.frames])
    assert found(clip, frames)["other_view"] == list(range(14, 84))
    assert found(clip, frames, cm_per_pixel=None)["other_view"] == list(range(14))


def test_a_users_scale_is_of_the_view_that_was_measured_without_one(clip):
    frames = np.concatenate([zoomed(clip.recording.frames[:14], 1.25), clip.recording.frames])
    bare = replace(clip.recording, frames=frames, times_s=np.arange(84) / 30, cm_per_pixel=None)
    for recording in (bare, bare.calibrated(cm_per_pixel=0.03)):
        assert np.flatnonzero(recording.continuity.other_view).tolist() == list(range(14))
        assert abs(recording.typical_frame - 49) <= 3


@pytest.mark.parametrize("factor", [1.06, 1 / 1.06])
def test_one_step_of_the_depth_knob_is_found(clip, factor):
    frames = np.concatenate([clip.recording.frames[:40], zoomed(clip.recording.frames[40:], factor)])
    assert found(clip, frames)["other_view"] == list(range(40, 70))


@pytest.mark.parametrize("name", ["plax/toshiba.dcm", "plax/unity_1.gif", "plax_more/taote_6.mp4"])
def test_a_real_heart_that_breathes_keeps_its_view_at_any_speed(real_data, name):
    recording = read(real_data / "echo" / name)
    assert not any(recording.calibrated(fps=fps).continuity.other_view.any() for fps in (10, 15, 30, 60))


def test_the_loop_of_a_real_teaching_clip_is_found(real_data):
    replayed = read(real_data / "echo" / "plax" / "teaching_1.mp4").continuity.replayed
    assert np.flatnonzero(replayed).tolist() == list(range(28, 50))
