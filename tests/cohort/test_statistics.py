import numpy as np
import pytest
from scipy.stats import ttest_rel

from workbench.cohort.statistics import Comparison


def row(policy, clip, error, patient=None, **others):
    return {
        "clip": clip,
        "patient": patient or clip,
        "policy": policy,
        "lines": 5,
        "measurable": True,
        "error_all_percent": error,
        "constant_all_percent": 20,
        **dict.fromkeys(("error_percent", "constant_percent", "coverage", "reliable_share")),
    } | others


def test_paired_intervals_are_students_over_patients_whose_full_scan_is_a_measurement():
    errors = np.random.default_rng(0).uniform(1, 9, (2, 4, 3, 2))
    rows = [
        row(("tbig", "gig")[policy], 3 * patient + clip, error, patient + 1, measurable=patient < 3)
        for (policy, patient, clip, _), error in np.ndenumerate(errors)
    ]
    against_gig, against_constant = Comparison(rows).paired()
    expected = ttest_rel(*errors[:, :3].mean(axis=(2, 3))).confidence_interval()
    assert (against_gig["difference_low"], against_gig["difference_high"]) == pytest.approx(tuple(expected))
    assert (against_gig["patients"], against_gig["clips"]) == (3, 9)
    assert (against_constant["against"], against_constant["wins"]) == ("best constant", 3)


def test_one_patients_clips_give_no_interval():
    (summary,) = Comparison([row("tbig", clip, clip, patient=1) for clip in (1, 2, 3)]).summary()
    assert (summary["error_all_percent_mean"], summary["error_all_percent_low"]) == (2, None)


def test_a_policy_gains_nothing_by_giving_frames_up():
    rows = [row("tbig", 1, 4, error_percent=4), row("shy", 1, 9, error_percent=1), row("lost", 1, 30)]
    differences = {pair["against"]: pair["difference_mean"] for pair in Comparison(rows).paired()}
    assert differences == {"shy": -5, "lost": -26, "best constant": -16}


def test_swept_values_meet_the_first_and_policies_meet_at_the_same_value():
    errors = {("tbig", 1): 6, ("tbig", 4): 3, ("gig", 1): 8, ("gig", 4): 7}
    rows = [row(policy, 1, error, samples=samples) for (policy, samples), error in errors.items()]
    columns = ("policy", "samples", "against", "against_samples", "difference_mean")
    pairs = [tuple(pair[name] for name in columns) for pair in Comparison(rows, ["samples"]).paired()]
    assert [pair for pair in pairs if pair[2] != "best constant"] == [
        ("tbig", 1, "gig", 1, -2),
        ("tbig", 4, "gig", 4, -4),
        ("tbig", 4, "tbig", 1, -3),
        ("gig", 4, "gig", 1, -1),
    ]
