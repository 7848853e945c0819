from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sample_data.cine import simulate_cine
from workbench import InputError
from workbench.export.saved_masks import load_masks, shipped_masks
from workbench.mri.experiment import Experiment
from workbench.mri.fourier import to_images
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.closed_form import WienerModel
from workbench.mri.masks.comparison import nrmse
from workbench.mri.masks.patterns import Budget, Pattern
from workbench.training.gumbel import expected_gains, gumbel_sample


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def lines(frames, rows, rate):
    return Budget(torch.ones(frames, rows, 1, dtype=torch.bool), rate)


@given(
    shape=st.sampled_from([(25, 65, 1), (1, 372, 1), (6, 16, 1), (1, 12, 15)]),
    rate=st.floats(0.08, 0.6),
    pattern=st.builds(
        Pattern,
        st.floats(0, 3),
        st.sampled_from([0, 0.2]),
        st.sampled_from([None, 1, 9]),
        st.sampled_from([0.02, 1]),
        st.sampled_from([0.25, 1]),
        high=st.just(1.0),
        offset=st.floats(0, 1),
        centre=st.floats(0, 0.5),
        profile=st.just(()),
        form=st.sampled_from(["comb", "dense", "lattice", "poisson"]),
    ),
)
def test_every_frame_has_the_exact_count_the_centre_and_nothing_unavailable(shape, rate, pattern):
    available = torch.ones(shape, dtype=torch.bool)
    available[:, :3] = False
    budget = Budget(available, rate)
    mask = pattern.draw(budget, seeded())
    assert (mask.sum(dim=(1, 2)) == round(rate * shape[1] * shape[2])).all()
    assert mask[:, shape[1] // 2, shape[2] // 2].all()
    assert not mask[:, :3].any()


def test_an_equispaced_mask_is_evenly_spaced():
    chosen = Pattern(stride=0).draw(lines(1, 372, 0.25), seeded()).flatten().nonzero().flatten()
    far = chosen[(chosen - 186).abs() > 4]
    assert len(chosen) == 93
    assert set(far.diff().tolist()) - {4, 5} == {int(far.diff().max())}


def test_interleaving_visits_lines_evenly_and_random_draws_follow_the_density():
    budget = lines(25, 65, 0.2)
    expected = 25 * Pattern(0.5).probabilities(budget)[0]
    assert (Pattern(0.5, stride=9).draw(budget, seeded()).sum(dim=0) - expected).abs().max() <= 1
    visits = sum(Pattern(0.5).draw(budget, seeded(seed)).sum(dim=0) for seed in range(40)) / 40
    assert (visits - expected).abs().max() < 1.5


@pytest.mark.parametrize("form", ["comb", "dense", "lattice", "poisson"])
def test_every_form_may_be_partial_fourier_and_keeps_the_calibration_block(form):
    budget = Budget(torch.ones(12, 64, 1, dtype=torch.bool), 0.25, calibration=6)
    mask = Pattern(0.4, stride=5, low=0.25, form=form).draw(budget, seeded())
    assert mask[:, 29:35].all()
    assert not mask[:, :24].any()
    with pytest.raises(InputError, match="`calibration` takes 20"):
        Budget(budget.available, 0.25, calibration=20)


@pytest.mark.parametrize("stride", [7, 8, 10])
def test_a_comb_visits_every_line_whatever_its_stride(stride):
    assert Pattern(0.6, 0.1, stride).draw(lines(20, 128, 0.125), seeded()).any(dim=0).all()


def test_a_lattice_is_sheared_and_visits_every_line():
    mask = Pattern(stride=5, form="lattice", centre=0.25).draw(lines(12, 64, 0.25), seeded())[..., 0]
    outer = [row[:26].nonzero().flatten() for row in mask]
    assert {int(step) for row in outer for step in row.diff()} == {5}
    assert {int(later[0] - earlier[0]) % 5 for earlier, later in pairwise(outer)} == {2}
    assert mask.any(dim=0).all()


def test_poisson_disc_points_keep_apart_and_follow_the_density():
    def neighbours(mask):
        """Apart from the central line, which every frame takes."""
        mask = mask.index_fill(1, torch.tensor([48]), False)
        return int((mask & mask.roll(1, 0)).sum() + (mask & mask.roll(1, 1)).sum())

    budget = lines(24, 96, 0.125)
    assert neighbours(Pattern(form="poisson").draw(budget, seeded())) < 0.1 * neighbours(
        Pattern().draw(budget, seeded())
    )
    pattern = Pattern(0.6, form="poisson")
    found, wanted = (
        each.view(24, 6, 16).sum(dim=(0, 2))
        for each in (pattern.draw(budget, seeded()), pattern.probabilities(budget))
    )
    torch.testing.assert_close(found.double(), wanted, rtol=0.3, atol=0)


def test_a_poisson_disc_samples_the_neighbours_of_the_central_line():
    visits = Pattern(0.35, 0.1, form="poisson").draw(lines(60, 65, 0.2), seeded()).sum(dim=0).flatten()
    assert visits[[31, 33]].min() >= visits.median()


def test_a_jittered_comb_meets_each_line_at_many_cardiac_phases():
    def phases(pattern):
        """Of a heartbeat of 7 frames, with which this stride resonates."""
        by_phase = pattern.draw(lines(70, 65, 0.2), seeded()).view(10, 7, 65).any(dim=0)
        return by_phase.sum(dim=0).float().mean()

    comb = Pattern(0.35, 0.1, stride=20)
    assert phases(comb) < 3
    assert phases(comb._replace(jittered=True)) > 5.5


@pytest.mark.parametrize(("beats", "jittered"), [(0.5, False), (1, False), (4.3, True), (7, True)])
def test_the_shipped_masks_are_jittered_only_for_several_heartbeats(beats, jittered):
    scan = simulate_cine(1, 50, 24, 1, beats=beats, breathing_cm=1.0 * (beats > 1))
    experiment = Experiment({"cine": scan}, MaskSettings())
    expected = load_masks().drawn_for(experiment.budget(), jittered).masks["learned"]
    other = load_masks().drawn_for(experiment.budget(), not jittered).masks["learned"]
    assert torch.equal(shipped_masks(experiment).masks["learned"], expected)
    assert not torch.equal(expected, other)


def test_a_learned_density_is_drawn_again_at_any_size():
    small = lines(10, 40, 0.25)
    profile = small.profile(Pattern(0.5, skew=0.5).probabilities(small))
    chances = Pattern(profile=profile).probabilities(lines(30, 120, 0.25))[0, ::3]
    torch.testing.assert_close(chances, Pattern(0.5, skew=0.5).probabilities(small)[0], atol=0.04, rtol=0)


def test_stratified_gumbel_samples_keep_their_chances_and_have_the_exact_count():
    budget = lines(10, 20, 0.25)
    logits = budget.project(torch.linspace(-3, 3, 20)[:, None].expand(10, 20, 1))
    samples = torch.stack([gumbel_sample(logits, seeded(seed), Pattern(stride=3)) for seed in range(100)])
    assert (samples.sum(dim=2) == 5).all()
    torch.testing.assert_close(samples.mean(dim=(0, 1)), logits[0].sigmoid(), atol=0.02, rtol=0)


def test_a_line_is_worth_the_error_that_it_shares_with_its_gap():
    mask, spectrum = torch.zeros(6, 4, 1, dtype=torch.bool), torch.zeros(6, 4, 8, dtype=torch.complex64)
    mask[0] = mask[4] = True
    spectrum[1:4, 1] = spectrum[5, 1] = 1
    miss = to_images(spectrum, (-2,))
    gains = expected_gains(miss, miss, mask, torch.zeros(4, 8))[..., 0]
    torch.testing.assert_close(gains[:, 1], torch.tensor([0.0, 24, 24, 24, 0, 8]))
    assert gains[:, [0, 2, 3]].max() < 1e-6
    assert expected_gains(miss, miss, mask, torch.full((4, 8), 10.0)).max() < 1


def test_projected_gumbel_samples_are_binary_meet_the_rate_and_pass_a_gradient():
    budget = lines(2000, 20, 0.25)
    logits = budget.project(torch.linspace(-3, 5, 20)[:, None].expand(2000, 20, 1)).requires_grad_()
    torch.testing.assert_close(logits.sigmoid().sum(dim=(1, 2)), torch.full((2000,), 5.0))
    sample = gumbel_sample(logits, seeded())
    assert set(sample.unique().tolist()) == {0, 1}
    assert sample[:, 10].all()
    torch.testing.assert_close(sample.mean(dim=0), logits[0].sigmoid(), atol=0.04, rtol=0)
    sample.sum().backward()
    assert (logits.grad[:, 15] > 0).all()


@pytest.mark.parametrize("rate", [0.01, 0.9])
def test_a_rate_that_the_data_cannot_meet_is_refused(rate):
    with pytest.raises(InputError, match="from 1 to the 8"):
        Budget((torch.arange(16) % 2 == 0).view(1, 16, 1), rate)


def test_the_closed_form_is_exact_with_every_line_and_designs_better_than_chance(cine):
    experiment = Experiment({"cine": cine}, MaskSettings(size=24, frames=8, rate=0.3))
    wiener, truth = experiment.wiener, experiment.cine(0).truth

    def error(mask):
        return nrmse(wiener.reconstruct(truth, mask).numpy(), truth.numpy())

    designed = wiener.design(experiment.budget())
    assert (designed.sum(dim=1) == 7).all()
    assert error(experiment.available) < 1e-3
    assert error(designed) < min(
        error(Pattern(power).draw(experiment.budget(), seeded())) for power in (0, 0.5, 1)
    )


def test_the_closed_form_design_avoids_noise():
    images, deviation = torch.randn(50, 1, 9, 9, dtype=torch.complex64, generator=seeded()), torch.zeros(9, 9)
    deviation[:4] = 3
    mask = WienerModel(images, deviation, lines=False).design(
        Budget(torch.ones(1, 9, 9, dtype=torch.bool), 0.4)
    )
    assert not mask[0, :4].any()
