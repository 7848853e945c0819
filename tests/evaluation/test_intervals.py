import numpy as np
import pytest

from sample_data.echo import simulate
from workbench import Settings, measure
from workbench.echo.model_error import ModelError, model_error, read_model_errors, write_model_errors
from workbench.echo.tasks import model_hashes
from workbench.evaluation import intervals
from workbench.evaluation.intervals import Measured, Patient, beat_coverage, measure_patient
from workbench.evaluation.scoring import full_scan_steps


def test_the_quick_full_scan_gives_a_runs_reference():
    recording = simulate(910, 4).recording
    quick = [step.estimate[0] for step in full_scan_steps(recording, Settings())]
    assert quick == pytest.approx([step.reference[0] for step in measure(recording).steps])


def test_the_command_adds_a_fit_and_scores_each_patient_without_its_own_error(
    linewise, monkeypatch, tmp_path
):
    def patient(seed, *_):
        """Reads every length too long, by 1% more than the patient before."""
        truth, factor = np.array([[5, 3, 1, 1.0]]), np.exp(seed / 100)
        beats = {"full scan": Measured(truth, np.stack([factor * truth] * 3, axis=1))}
        return Patient(beats, Measured(truth[:, 1:], factor * truth[:, 1:]))

    monkeypatch.setattr(intervals, "measure_patient", patient)
    out, earlier = tmp_path / "errors.json", {"earlier": ModelError([0.1], [], 1, [])}
    write_model_errors(out, earlier)
    status, printed, _ = linewise("evaluate", "intervals", "--out", out, "--clips=11", "--first-seed=0")
    stored = read_model_errors(out)
    assert stored.pop(model_hashes(Settings())["task"]).margins == pytest.approx([0.09] * 4)
    assert (status, stored) == (0, earlier)
    assert "| 11 stills | 82% | 82% | 82% |" in printed


def test_a_length_that_is_withheld_counts_neither_way():
    truth = np.array([[5, 3, 1, 1.0]] * 2)
    lengths = np.stack([truth * [[1, np.nan, 1, 1], [2, 1, 1, 1]]] * 3, axis=1)
    patient = Patient({"few lines": Measured(truth, lengths)}, Measured(truth[:0], truth[:0]))
    beats, _ = beat_coverage([patient], [ModelError([0.1] * 4, np.eye(4).tolist(), 1, [])])
    assert (beats["LVIDd"], beats["LVIDs"]) == ("50%", "100%")


@pytest.mark.slow
def test_a_full_scans_intervals_hold_the_truth_for_patients_outside_the_fit():
    patients = [measure_patient(seed, Settings(), with_few_lines=False) for seed in range(6000, 6100)]
    beats, _ = beat_coverage(patients, [model_error(model_hashes(Settings())["task"])] * len(patients))
    shares = [float(share[:-1]) for share in beats.values() if share.endswith("%")]
    assert 85 <= np.mean(shares) <= 95
