"""The loop's other samplers, tasks, priors and budgets."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch

from workbench import InputError, Run, Settings, command_line, load_run, measure, save_run, summarise
from workbench.echo.reading import Reading, read_with_gradient

OWN_CODE = """
def brightness(images):
    return images[:, :, 30:40].mean(dim=(1, 2)) - 1

def leftmost(evidence, settings, rng):
    return range(settings.lines)

def too_few(evidence, settings, rng):
    return [1, 1]

def frozen(images):
    return images.detach().mean(dim=(1, 2))
"""


@pytest.fixture
def own(tmp_path):
    (path := tmp_path / "Doe Jane" / "mine.py").parent.mkdir()
    path.write_text(OWN_CODE)
    return path


def test_several_targets_add_to_the_diagonal_of_the_gram_matrix():
    torch.manual_seed(0)
    jacobian, images = torch.randn(3, 4, 5), torch.rand(2, 4, 5)

    def task(images):
        return Reading(torch.einsum("nyx,myx->nm", images, jacobian), *torch.zeros(4))

    expected = jacobian[0] ** 2 + jacobian[2] ** 2
    torch.testing.assert_close(
        read_with_gradient(task, images, (4, 5), Settings(task="lvpw,lvid").targets)[1], expected
    )


def test_an_own_task_draws_the_lines_and_claims_no_length(clip, own, tmp_path):
    run = measure(clip.recording, task=f"{own}:brightness", frames=6, lines=1)
    assert set(np.nonzero(run.lines[1:])[1]) <= set(range(30, 40))
    assert run.trace().reference[5] == pytest.approx(
        clip.recording.frames[5, :, 30:40].mean() / 255 - 1, abs=1e-5
    )
    assert (run.trace().low <= run.trace().estimate).all()
    save_run(run, tmp_path / "run")
    own.write_text("raise SystemExit")
    summary = summarise(load_run(tmp_path / "run"))
    assert (summary["unit"], summary["beat_average"], summary["settings"]["task"]) == (
        "a.u.",
        {},
        "mine.py:brightness",
    )


def test_an_own_policy_chooses_the_lines(clip, own):
    assert measure(clip.recording, policy=f"{own}:leftmost", frames=2).lines[:, :5].all()


@pytest.mark.parametrize(
    ("role", "name", "cause"),
    [
        ("policy", "too_few", "5 distinct lines"),
        ("task", "frozen", "differentiable"),
        ("task", "gone", "cannot be imported"),
    ],
)
def test_faulty_own_code_is_named(clip, own, role, name, cause):
    with pytest.raises(InputError, match=cause):
        measure(clip.recording, frames=1, **{role: f"{own}:{name}"})


def test_calibration_frames_are_counted_but_not_scored_and_lower_the_error(clip):
    recording = replace(clip.recording, frames=np.tile(clip.recording.frames[:22], (2, 1, 1)), times_s=None)
    plain, calibrated = (measure(recording, lines=1, calibration_frames=count) for count in (0, 22))
    trace, other = calibrated.trace(), plain.trace()
    assert summarise(calibrated)["transmits"] == 22 * 256 + 22
    assert trace.mae == pytest.approx(
        np.abs(trace.estimate - trace.reference)[22:][trace.reliable[22:]].mean()
    )
    assert trace.mae < 0.5 * np.abs(other.estimate - other.reference)[22:].mean()


@pytest.mark.parametrize("upset", ["a moved probe", "an early beat"])
def test_the_scan_recovers_within_a_beat(clip, upset):
    """The clip's beat lasts 22 frames. Afterwards the error is as that of a scan that began at the upset."""
    before, after = clip.recording.frames[:36], clip.recording.frames[36:]
    after = np.roll(after, (18, 24), (1, 2)) if upset == "a moved probe" else clip.recording.frames[24:58]
    errors = []
    for frames in (np.concatenate([before, after]), after):
        steps = measure(replace(clip.recording, frames=frames, times_s=None)).steps[-12:]
        errors.append(np.mean([abs(step.estimate[0] / step.reference[0] - 1) for step in steps]))
    assert errors[0] < errors[1] + 0.01 < 0.045


def test_earlier_beats_are_recalled_from_acquired_lines_alone(clip):
    before = measure(clip.recording, frames=30)
    frames = np.where(before.lines[:, None], clip.recording.frames[:30], 0)
    after = measure(replace(clip.recording, frames=frames))
    np.testing.assert_array_equal(after.trace().estimate, before.trace().estimate)


def test_more_samples_and_steps_leave_the_measurement_as_it_is(clip, finished_run):
    run = measure(clip.recording, frames=5, samples=7, steps=6, device="cpu")
    np.testing.assert_array_equal(run.trace().estimate, finished_run.trace().estimate[:5])


@pytest.mark.parametrize("steps", [1, 2, 20])
def test_samples_have_as_much_fine_speckle_as_the_clip(clip, steps):
    def roughness(images):
        return np.abs(np.diff(images.astype(float), 2, axis=-2)).mean()

    smooth = clip.recording.frames[:8]
    speckle = np.random.default_rng(0).normal(0, 1, smooth.shape[1:]) * np.sqrt(smooth.astype(float))
    grainy = (smooth + speckle).clip(0, 255).astype(np.uint8)
    recordings = (replace(clip.recording, frames=frames, times_s=None) for frames in (smooth, grainy))
    of_smooth, of_grainy = (roughness(measure(each, steps=steps).beliefs[7].samples) for each in recordings)
    assert of_grainy == pytest.approx(roughness(grainy[7]), rel=0.25)
    assert of_smooth < 0.6 * of_grainy


def test_samples_spread_as_far_as_they_err(clip, finished_run):
    """For calibrated samples, the truth is as far from one of them as another is."""
    samples = np.array([finished_run.beliefs[frame].samples for frame in range(0, 70, 5)], float)
    error = np.abs(samples[:, 0] - clip.recording.frames[::5]).mean()
    assert np.abs(samples[:, 0] - samples[:, 1]).mean() == pytest.approx(error, rel=0.25)


def test_the_budget_follows_a_target_uncertainty(clip):
    loose, tight = (
        measure(clip.recording, lines=24, frames=16, target_uncertainty=target) for target in (15, 0.5)
    )
    assert set(tight.lines.sum(axis=1)) == {24}
    assert loose.lines.sum(axis=1)[-5:].mean() < 6
    summary = summarise(loose)
    assert summary["bytes_per_second"] == pytest.approx(256 * 30 * loose.lines.sum() / 16)
    assert summary["full_scan_bytes_per_second"] == pytest.approx(256 * 256 * 30)


def test_live_changes_are_repeated_by_the_command_and_by_a_branch(linewise, clip, tmp_path):
    run = Run(clip.recording, Settings(frames=5, seed=4))
    list(
        run.scan(lambda: Settings(lines=3, policy="random", force="9") if len(run.steps) > 1 else Settings())
    )
    save_run(run, tmp_path / "first")
    words = shlex.split(command_line(run, str(tmp_path / "first")))
    assert linewise(*words[1:], "--out", tmp_path / "again")[0] == 0
    np.testing.assert_array_equal(load_run(tmp_path / "again").trace().estimate, run.trace().estimate)

    branch = Run(run.recording, run.settings_until(3))
    list(branch.scan(lambda: Settings(lines=8) if len(branch.steps) >= 3 else None))
    np.testing.assert_array_equal(branch.lines[:3], run.lines[:3])
    assert branch.lines.sum(axis=1).tolist() == [5, 5, 3, 8, 8]


def test_a_zea_preset_runs_as_the_papers_method(real_data, clip):
    prior = str(real_data / "zea" / "tiny_diffusion_preset")
    with pytest.raises(InputError, match="needs the dps sampler"):
        measure(clip.recording, prior=prior)
    run = measure(clip.recording, preset="paper", prior=prior, policy="gig", samples=2, frames=2)
    assert (run.settings.steps, summarise(run)["band"], run.lines.sum()) == (50, "1 SD of samples", 10)
    assert run.steps[1].margin[0] > 0


def test_the_paper_preset_measures_a_real_clip_with_the_shipped_prior(real_data):
    trace = measure(real_data / "echo" / "plax" / "toshiba.dcm", preset="paper", frames=8).trace()
    assert trace.reliable.mean() >= 0.75
    assert trace.mae < 0.15 * np.nanmean(trace.reference)
