from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from sample_data.cine import simulate_cine
from workbench import Hints, InputError, LiveScan, measure, read_kspace, summarise
from workbench.core.policies import POLICIES
from workbench.core.step import LoopProblem
from workbench.mri.fourier import keep, to_spectrum
from workbench.mri.kspace import white_level
from workbench.mri.physics import coil_array
from workbench.mri.tracker import CineTracker


@pytest.mark.parametrize("policy", POLICIES)
def test_lines_that_were_not_acquired_change_no_estimate(cine, policy):
    settings = {"policy": policy, "slice": 0, "region": "6,6 16,16"}
    before = measure(cine, **settings)
    torch.manual_seed(0)
    unseen = keep(
        30 * torch.randn(8, 24, 24, dtype=torch.complex64), ~torch.from_numpy(before.lines)[..., None]
    )
    after = measure(replace(cine, images=cine.images[:1] + unseen.numpy()), **settings)
    np.testing.assert_array_equal(after.lines, before.lines)
    np.testing.assert_allclose(after.trace().high, before.trace().high, rtol=1e-3)
    assert after.trace().reference != pytest.approx(before.trace().reference, rel=1e-3)


@pytest.mark.parametrize("policy", POLICIES)
def test_lines_that_the_file_lacks_are_never_chosen_nor_scored(cine, policy):
    acquired = cine.acquired.copy()
    acquired[:, :3] = acquired[::2, 1::2] = False
    run = measure(replace(cine, acquired=acquired), policy=policy, lines=24)
    np.testing.assert_array_equal(run.lines, acquired[..., 0])
    assert max(step.error for step in run.steps) < 1e-4


def test_chosen_lines_beat_blind_ones_and_the_band_holds():
    cine = simulate_cine(4, size=48, slices=1)
    runs = {
        policy: measure(cine, lines=10, policy=policy, region="14,14 32,34")
        for policy in ("tbig", "random", "equispaced")
    }
    errors = {policy: summarise(run)["error"] for policy, run in runs.items()}
    assert errors["tbig"] < 0.7 * min(errors["random"], errors["equispaced"])
    assert runs["tbig"].trace().coverage >= 0.8
    saliency = runs["tbig"].beliefs[20].saliency
    assert saliency[14:33, 14:35].max() == 1
    assert not saliency[:14].any()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"region": "90,90 99,99"}, "outside"),
        ({"region": "1 2"}, "two corners"),
        ({"slice": 2}, "0 to 1"),
        ({"sampler": "dps"}, "sampler does not apply to k-space"),
        ({"selection": "paper"}, "selection does not apply"),
        ({"spread": 3}, "spread does not apply"),
        ({"steps": 9}, "steps does not apply"),
        ({"lines": 25}, "24"),
    ],
)
def test_bad_settings_are_named(cine, bad, cause):
    with pytest.raises(InputError, match=cause):
        measure(cine, **bad)


def test_the_band_of_samples_is_their_standard_deviation(cine):
    run = measure(cine, band="samples", samples=64, region="6,6 16,16", lines=3)
    white = white_level(cine.cine())
    means = run.beliefs[0].samples[:, 6:17, 6:17].mean(axis=(1, 2)) * white / 255
    assert run.steps[0].margin[0] == pytest.approx(means.std(), rel=0.15)
    assert run.steps[0].margin[0] < measure(cine, region="6,6 16,16", lines=3).steps[0].margin[0] / 1.5


@pytest.mark.parametrize("method", ["advance", "best_lines", "observe", "samples"])
def test_a_failure_of_the_filter_loses_its_frame_and_no_other(cine, monkeypatch, method):
    calls, plain = count(), getattr(CineTracker, method)

    def fails_once(*arguments):
        if next(calls) == 3:
            raise FloatingPointError
        return plain(*arguments)

    monkeypatch.setattr(CineTracker, method, fails_once)
    run = measure(cine, lines=8)
    assert [step.problem for step in run.steps] == [None] * 3 + [LoopProblem.NUMERICAL] + [None] * 4
    assert np.isnan([run.steps[3].error, run.steps[3].estimate[0]]).all()
    assert summarise(run)["error"] < 0.3


def test_variable_density_always_takes_the_centre_and_visits_near_lines_more(cine):
    acquired = cine.acquired.copy()
    acquired[:, :6] = False
    visits = measure(replace(cine, acquired=acquired), policy="variable_density", lines=6).lines.sum(axis=0)
    assert (visits.sum(), visits[12]) == (48, 8)
    assert visits[13:16].sum() > 2 * visits[21:].sum() > 0


def test_the_loop_gains_from_coils_stays_stable_and_is_the_same_live():
    images = simulate_cine(4, frames=10, size=40, slices=1, phase=True).images[0, ..., 14:30]
    maps = coil_array(
        6, torch.linspace(-1, 1, 40), torch.linspace(-0.3, 0.5, 16), torch.Generator().manual_seed(0)
    )
    beats, hints = (
        np.tile(images, (6, 1, 1)),
        Hints(axes="frame,coil,y,x", domain="kspace", half_shift="none"),
    )
    scan = read_kspace(to_spectrum(beats[:, None] * maps.numpy()), hints)
    run, combined = (measure(each, lines=6) for each in (scan, replace(scan, coil_data=None)))
    errors, without = (
        np.reshape([step.error for step in each.steps], (6, 10)).mean(axis=1) for each in (run, combined)
    )
    assert errors[-1] < min(1.1 * errors[1], 0.8 * without[-1])

    live = LiveScan(scan.shape, kind="kspace", calibration=scan.coil_data.calibration[0], lines=6)
    for samples, step in zip(scan.coil_data.samples[0, :3], run.steps, strict=False):
        np.testing.assert_allclose(
            live.tell(samples[:, live.ask()].swapaxes(0, 1)).estimate, step.estimate, rtol=1e-4
        )
    with pytest.raises(InputError, match="lines x coils x readout"):
        live.tell(samples[0, live.ask()])
