"""Arrays, functions and objects, as a researcher passes them."""

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from workbench import Choice, InputError, load_run, measure, save_run, summarise


def brightness(images):
    return images[:, :, 30:40].mean(dim=(1, 2))


class Remembering:
    """Its state would carry a full frame into the estimate, if the two shared it."""

    last = 0.0

    def __call__(self, images):
        values = brightness(images) + self.last
        self.last = float(images.detach().mean())
        return values


class HoldLines:
    """Each line as it was last acquired."""

    image = 0.0

    def sample(self, measurement, count, steps):
        self.image = torch.where(measurement.mask, measurement.values, self.image)
        return self.image.expand(count, -1, -1)


@pytest.mark.usefixtures("no_figures")
def test_functions_serve_as_policy_and_task_and_the_run_reopens_without_them(clip, tmp_path):
    frames = clip.recording.frames[:3, :, ::2]
    run = measure(frames, angles=(-0.7, 0.7), fps=30, task=brightness, policy=lambda *_: np.arange(15, 20))
    assert np.flatnonzero(run.lines[2]).tolist() == [15, 16, 17, 18, 19]
    assert run.trace().estimate == pytest.approx(frames[..., 15:20].mean(axis=(1, 2)) / 255, abs=1e-5)
    save_run(run, tmp_path)
    assert summarise(load_run(tmp_path)) == summarise(run)
    assert summarise(run)["quantity"] == "brightness"


def test_a_policy_object_remembers_and_may_give_scores(clip):
    class Sweep:
        frames = 0

        def __call__(self, evidence, settings, rng):
            self.frames += 1
            return Choice([self.frames], evidence.numbers / 10)

    run = measure(clip.recording, policy=(policy := Sweep()), lines=1, forbid=[0], frames=3)
    assert (np.nonzero(run.lines)[1].tolist(), policy.frames, run.steps[0].scores[7]) == ([2, 3, 4], 3, 0.7)


@pytest.mark.parametrize("task", [Remembering, Remembering()])
def test_a_task_object_carries_no_full_frame_into_the_estimate(clip, task):
    frames = clip.recording.frames[:2] / 255
    run = measure(clip.recording, task=task, sampler=HoldLines, policy="fixed", frames=2)
    assert run.trace().estimate[1] == pytest.approx((frames[0] * run.lines[0]).mean(), rel=1e-4)
    assert run.trace().reference[1] == pytest.approx(frames[1, :, 30:40].mean() + frames[0].mean(), rel=1e-4)


def test_a_sampler_of_the_wrong_shape_is_named_and_one_that_gives_nan_is_no_measurement(clip):
    with pytest.raises(InputError, match=r"lambda: must return samples of shape \(4, 256, 256\)"):
        measure(clip.recording, sampler=lambda measurement, *_: measurement.values)
    run = measure(clip.recording, sampler=lambda *_: np.full((4, 256, 256), np.nan), frames=2)
    assert summarise(run)["warnings"] == ["2 of 2 frames are unreliable: the computation failed."]


def test_a_run_has_a_short_repr_a_table_and_a_plot(finished_run):
    trace = finished_run.trace()
    assert repr(finished_run).startswith("<Run: 70 frames of echo, 5 of 256 lines by tbig, ")
    assert len(repr(finished_run) + repr(finished_run.steps[9])) < 160
    np.testing.assert_array_equal(finished_run.table()["lvid"], trace.trusted(trace.estimate))
    axes = finished_run.plot(Figure().subplots())
    np.testing.assert_array_equal(axes.lines[1].get_ydata(), trace.reference)
    assert axes.get_ylabel() == "LVID (cm)"
