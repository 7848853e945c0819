from dataclasses import replace

import numpy as np
import pytest

from workbench import InputError, Settings
from workbench.evaluation.learning import SCANNERS, corrected_run, gain_from_corrections, scanner_clip
from workbench.training import fine_tuning
from workbench.training.fine_tuning import FineTuning


@pytest.fixture(scope="module")
def runs():
    return [corrected_run(scanner_clip("blooming", seed, 4), Settings()) for seed in (600, 601)]


def test_two_runs_of_one_clip_are_too_few(runs, tmp_path):
    again = replace(runs[0], recording=replace(runs[0].recording))
    with pytest.raises(InputError, match="two clips or more"):
        FineTuning([runs[0], again], tmp_path / "own.safetensors", Settings())


def test_the_held_out_clip_is_scored_before_it_is_learned_from(runs, tmp_path, monkeypatch):
    events, stills, error = [], fine_tuning.stills, FineTuning._error

    def drawn(corpus, odds, count):
        pictures = corpus.frames[odds > 0, 0].numpy()
        used = [
            any((pictures == item["frames"][0]).all(axis=(1, 2)).any() for item, _ in fine_tuning._items(run))
            for run in runs
        ]
        events.append(used)
        return stills(corpus, odds, count)

    def scored(self, model, held_out):
        events.append([run not in held_out for run in runs])
        return error(self, model, held_out)

    monkeypatch.setattr(fine_tuning, "stills", drawn)
    monkeypatch.setattr(FineTuning, "_error", scored)
    tuning = FineTuning(runs, tmp_path / "own.safetensors", Settings(), steps=3)
    assert len(list(tuning.turns())) == 3
    assert events == [events[0]] * 4 + [[True, True]]
    assert (sum(events[0]), tuning.outcome.held_out) == (1, 1)
    held = runs[events[0].index(False)]
    errors = [
        held.uncorrected[at].reference[0] / held.steps[at].reference[0] - 1
        for at in held.corrections.calipers
    ]
    assert tuning.outcome.before == pytest.approx(100 * np.abs(errors).mean(), abs=0.05)


def test_a_mirrored_clip_is_learned_the_usual_way_round(runs):
    run = runs[0]

    def flipped(step):
        return replace(
            step, reference_points=step.reference_points * (1, -1) + (0, 255), view=np.array([1, 1])
        )

    sector = replace(
        run.recording.sector, angles=tuple(-angle for angle in run.recording.sector.angles[::-1])
    )
    recording = replace(run.recording, frames=run.recording.frames[..., ::-1].copy(), sector=sector)
    mirrored = replace(run, recording=recording, steps=list(map(flipped, run.steps)))
    for (usual, _), (turned, _) in zip(fine_tuning._items(run), fine_tuning._items(mirrored), strict=True):
        for name in ("frames", "landmarks", "extent"):
            np.testing.assert_allclose(turned[name], usual[name], atol=1e-4)


@pytest.mark.slow
def test_five_corrected_clips_halve_the_mean_error_on_three_scanners_other_clips():
    rows = list(gain_from_corrections(list(SCANNERS), range(700, 717)))
    before, after = (np.array([row[f"error {when}, %"] for row in rows]) for when in ("before", "after"))
    assert (after < 0.7 * before).all()
    assert after.mean() < before.mean() / 2
