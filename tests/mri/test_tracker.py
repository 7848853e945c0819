from dataclasses import replace

import numpy as np
import pytest
import torch

from sample_data.cine import simulate_cine
from workbench import measure, read_kspace
from workbench.mri.fourier import to_spectrum
from workbench.mri.tracker import ALONG_ROWS, CineTracker

POLICIES = ("tbig", "gig", "random", "equispaced", "variable_density", "fixed")
BEAT = 10


@pytest.fixture(params=[12, 4], ids=["one block", "three blocks"])
def tracker(request, monkeypatch):
    monkeypatch.setattr("workbench.mri.tracker._BLOCK", request.param)
    torch.manual_seed(0)
    tracker = CineTracker((12, 3), torch.device("cpu"))
    for lines in ([5, 6, 7], [2, 6, 9]):
        tracker.advance()
        tracker.observe(torch.tensor(lines), torch.randn(3, 3, dtype=torch.complex64))
    tracker.advance()
    return tracker


def test_samples_have_the_stated_mean_and_variance(tracker):
    samples = tracker.samples(torch.randn(6000, 12, 3, dtype=torch.complex64))
    assert (samples.mean(dim=0) - tracker.image).abs().max() < 0.06 * tracker.variance.max().sqrt()
    torch.testing.assert_close(samples.var(dim=0), tracker.variance, rtol=0.1, atol=0)


def test_greedy_lines_are_those_that_trying_every_line_finds(tracker):
    region = torch.zeros(12, 3, dtype=torch.bool)
    region[2:6, :2] = True
    dft = to_spectrum(torch.eye(12, dtype=torch.complex64), ALONG_ROWS)

    def variance_left(lines):
        prior = torch.stack(
            [torch.block_diag(*(each.covariance[band] for each in tracker._blocks)) for band in (0, 1)]
        )
        posterior = prior - prior[..., lines] @ torch.linalg.solve(
            prior[:, lines][..., lines], prior[:, lines]
        )
        return float((dft.mH @ posterior @ dft).diagonal(0, 1, 2)[:, 2:6].real.sum())

    expected = [0]
    for _ in range(4):
        expected.append(
            min(set(range(12)) - set(expected), key=lambda line: variance_left([*expected, line]))
        )
    assert tracker.best_lines(region, np.arange(1, 12), [0], 4) == expected[1:]


@pytest.fixture(scope="module")
def beat():
    """complex (frames, 48, 8): a strip through the heart."""
    return torch.from_numpy(simulate_cine(3, frames=BEAT, size=48, slices=1).images[0, ..., 22:30])


def follow(frames, lines=None):
    """The tracker and each frame's error, with these `lines` or else its own ten."""
    tracker, errors = CineTracker(frames.shape[1:], torch.device("cpu")), []
    everywhere = torch.ones(frames.shape[1:], dtype=torch.bool)
    for frame in frames:
        tracker.advance()
        chosen = torch.tensor(lines or tracker.best_lines(everywhere, np.arange(len(frame)), [], 10))
        tracker.observe(chosen, to_spectrum(frame, ALONG_ROWS)[chosen])
        errors.append(float((tracker.image - frame).norm() / frame.norm()))
    return tracker, np.array(errors)


def test_rounding_does_not_grow_from_frame_to_frame(beat):
    tracker, errors = follow(beat.repeat(8, 1, 1))
    assert errors[3 * BEAT :].max() < errors[BEAT : 2 * BEAT].max()
    covariance = tracker._blocks[0].covariance
    assert (covariance - covariance.mH).norm() < 1e-4 * covariance.norm()


def test_lines_that_are_never_acquired_neither_drift_nor_grow_ever_less_certain(beat):
    lines = list(range(19, 29))
    (early, _), (late, errors) = (follow(beat.repeat(beats, 1, 1), lines) for beats in (10, 30))
    assert errors[-BEAT:].mean() < 1.1 * errors[:BEAT].mean()
    assert late.variance.sum() < 1.1 * early.variance.sum()


def test_a_still_object_is_found_exactly_and_followed_once_it_moves(beat):
    _, errors = follow(torch.cat([beat[:1].expand(150, -1, -1), beat.repeat(3, 1, 1)]))
    assert errors[149] < 1e-3
    assert errors[-BEAT:].max() < 1.2 * follow(beat.repeat(3, 1, 1))[1][-BEAT:].max()


@pytest.mark.parametrize("unit", [2.0**-50, 2.0**40])
def test_the_unit_and_blank_first_frames_change_nothing(beat, unit):
    scaled, _ = follow(torch.cat([torch.zeros_like(beat[:2]), unit * beat]))
    plain, _ = follow(beat)
    torch.testing.assert_close(scaled.image / unit, plain.image)
    torch.testing.assert_close(scaled.variance / unit**2, plain.variance)


def test_samples_agree_with_the_acquired_lines(tracker):
    lines, values = torch.tensor([1, 6]), torch.randn(2, 3, dtype=torch.complex64)
    tracker.observe(lines, values)
    samples = tracker.samples(torch.randn(4, 12, 3, dtype=torch.complex64))
    torch.testing.assert_close(to_spectrum(samples, ALONG_ROWS)[:, lines], values.expand(4, 2, 3))


def test_blocks_of_lines_follow_a_heart_as_well_as_the_whole_covariance(monkeypatch):
    frames = torch.from_numpy(simulate_cine(3, frames=BEAT, size=128, slices=1).images[0, ..., 60:76]).repeat(
        3, 1, 1
    )
    tracker, in_blocks = follow(frames)
    assert len(tracker._blocks) == 3
    monkeypatch.setattr("workbench.mri.tracker._BLOCK", 128)
    assert in_blocks[BEAT:].mean() < 1.05 * follow(frames)[1][BEAT:].mean()


def indefinite(tracker):
    tracker._blocks[0].covariance[:, 3, 2] = tracker._blocks[0].covariance[:, 2, 3] = 1e3


def lopsided(tracker):
    tracker._blocks[0].covariance[:, 3, 2] += 0.5 * tracker._blocks[0].covariance[:, 3, 3]


def not_finite(tracker):
    tracker._mean[0, 8] = torch.nan


@pytest.mark.parametrize("damage", [indefinite, lopsided, not_finite])
@pytest.mark.parametrize("lines", [[2, 3], [3, 7], [0, 1]])
def test_a_damaged_state_gives_no_result(tracker, damage, lines):
    damage(tracker)
    with pytest.raises(FloatingPointError):
        tracker.observe(torch.tensor(lines), torch.randn(2, 3, dtype=torch.complex64))
        tracker.samples(torch.randn(1, 12, 3, dtype=torch.complex64))


def test_lines_that_are_not_finite_are_refused(tracker):
    with pytest.raises(FloatingPointError, match="acquired lines"):
        tracker.observe(torch.tensor([3]), torch.tensor([[1, torch.nan, 1j]]))


def errors_of(run):
    assert not any(step.problem for step in run.steps)
    return np.array([step.error for step in run.steps])


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_the_loop_is_stable_for_500_frames_at_full_size(policy):
    cine = simulate_cine(5, frames=25, size=256, slices=1)
    long = replace(
        cine,
        images=np.tile(cine.images, (1, 20, 1, 1)),
        acquired=np.ones((500, 256, 256), bool),
        times_s=None,
    )
    run = measure(long, lines=50, policy=policy, region="80,100 150,170", progress=False)
    by_beat = errors_of(run).reshape(20, 25).mean(axis=1)
    print(policy, by_beat.round(4))
    assert by_beat[2:].max() < 1.25 * by_beat[1]


@pytest.mark.slow
def test_the_loop_is_stable_on_real_cines_at_their_own_size(real_data):
    paths = sorted(real_data.glob("mri/*/*.npz"))
    assert paths
    for path in paths:
        cine = read_kspace(path)
        errors = errors_of(measure(cine, lines=cine.line_count // 5, progress=False))
        print(path.name, errors.round(3).tolist())
        assert errors[len(errors) // 2 :].max() < errors[0], path.name
