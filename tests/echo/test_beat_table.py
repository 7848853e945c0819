import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from workbench import InputError, Run, Settings, export_run, summarise
from workbench.echo.beat_table import (
    Value,
    average_quantities,
    beat_quantities,
    beat_table,
    count_beat,
    fractional_shortening,
    lv_mass,
    teichholz_ef,
)
from workbench.echo.model_error import ModelError, model_error_of, read_model_errors, shipped_model_errors
from workbench.echo.tasks import model_hashes
from workbench.export.summary import frame_reading

TRUTH = np.array([5, 3.2, 1, 0.9])
SIZES = np.array([0.04, 0.06, 0.12, 0.1])


def errors_of_patients(rng, count, beats=3):
    """(count, beats, 4). The two diameters err alike, and 64% of the variance repeats in every beat."""
    mixing = np.linalg.cholesky([[1, 0.7, 0, 0], [0.7, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    return (
        (0.8 * rng.normal(size=(count, 1, 4)) + 0.6 * rng.normal(size=(count, beats, 4))) @ mixing.T * SIZES
    )


def exactly(lengths):
    return np.stack([lengths] * 3)


def test_formulae_give_the_guideline_values():
    assert fractional_shortening(5, 3.2) == pytest.approx(36)
    assert teichholz_ef(5, 3.2) == pytest.approx(65.36, abs=0.01)
    assert lv_mass(1, 5, 1) == pytest.approx(181.98, abs=0.01)


def test_the_table_spans_the_reference_trace(finished_run):
    average, reference = beat_table(finished_run).average, finished_run.trace().reference
    assert average["lvidd"].value == pytest.approx(np.nanmax(reference), rel=0.05)
    assert average["lvids"].value == pytest.approx(np.nanmin(reference), rel=0.08)
    assert len(average) == 8
    assert all(value.low < value.value < value.high for value in average.values())


def test_a_known_error_is_recovered_and_its_intervals_hold_the_truth_nine_times_in_ten():
    rng = np.random.default_rng(0)
    fitted = errors_of_patients(rng, 2000)
    error = ModelError.fit(list(fitted), fitted[:, 0, 1:])
    assert error.margins == pytest.approx(1.645 * SIZES, rel=0.05)
    assert (error.correlation[0][1], error.repeating_share) == pytest.approx((0.7, 0.64), abs=0.04)

    truth = beat_quantities(exactly(TRUTH), "cm", error)
    patients = [list(map(exactly, TRUTH * np.exp(each))) for each in errors_of_patients(rng, 500, beats=2)]
    for beats in (1, 2):
        averages = [average_quantities(patient[:beats], "cm", error) for patient in patients]
        for key, true in truth.items():
            assert 0.85 < np.mean([each[key].low < true.value < each[key].high for each in averages]) < 0.95


def test_a_band_and_the_models_error_add_in_quadrature():
    error = ModelError([np.log(1.08)] * 4, np.eye(4).tolist(), 1, [])
    lvidd = beat_quantities(np.stack([TRUTH, TRUTH - 0.3, TRUTH + 0.3]), "cm", error)["lvidd"]
    assert lvidd.high == pytest.approx(5.5)


def test_a_full_scan_still_has_the_models_own_error(finished_run):
    steps = [
        replace(step, lines=step.lines | True, estimate=step.reference, margin=0 * step.margin)
        for step in finished_run.steps
    ]
    run = replace(finished_run, steps=steps)
    table = beat_table(run)
    lvidd = table.rows[0]["lvidd"]
    assert lvidd.high / lvidd.value == pytest.approx(np.exp(model_error_of(run).margins[0]), abs=0.01)
    assert table.average["teichholz_ef"].high - table.average["teichholz_ef"].low > 3
    assert "few lines" not in summarise(run)["measurement_notes"][0]
    assert "±" not in frame_reading(run, 20)


def test_the_ends_of_a_narrow_interval_are_printed_apart():
    assert Value(75.1, 74.8, 75.4, "%").text() == "75.10 % (74.80 to 75.40)"
    assert Value(75.1, 70.2, 79.4, "%").text() == "75 % (70 to 79)"


def test_the_shipped_model_has_been_scored():
    assert model_hashes(Settings())["task"] in shipped_model_errors(), (
        "run: linewise evaluate intervals --out workbench/echo/model_error.json"
    )


def test_a_run_keeps_its_own_models_error_and_an_unknown_model_gets_the_largest(clip, monkeypatch):
    known = {name: ModelError([size] * 4, [], 1, []) for name, size in (("old", 0.2), ("new", 0.1))}
    monkeypatch.setattr("workbench.echo.model_error.shipped_model_errors", lambda: known)
    runs = [Run(clip.recording, Settings(), models={"task": name}) for name in ("old", "new", "other")]
    assert [model_error_of(run).margins[0] for run in runs] == [0.2, 0.1, 0.2]


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"version": 2, "models": {}})])
def test_a_foreign_file_of_errors_is_refused(tmp_path, text):
    (tmp_path / "errors.json").write_text(text)
    with pytest.raises(InputError, match="not a file of model errors"):
        read_model_errors(tmp_path / "errors.json")


def test_teichholz_ef_comes_with_the_advice_against_it(finished_run, tmp_path):
    export_run(finished_run, tmp_path / "beats.csv", "beats")
    rows = csv.DictReader((tmp_path / "beats.csv").read_text().splitlines())
    assert {row["quantity"] for row in rows if "advise against" in row["note"]} == {"teichholz_ef"}
    assert "advise against" in summarise(finished_run)["measurement_notes"][-1]


def test_a_beat_stays_excluded_when_its_end_diastole_moves_by_a_frame(finished_run):
    beat = beat_table(finished_run).beats[0]
    run = replace(finished_run, excluded_beats={beat.end_diastole - 1})
    assert beat not in beat_table(run).counted
    count_beat(run, beat, counts=True)
    assert run.excluded_beats == set()
