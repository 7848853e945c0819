import pytest

from workbench import InputError
from workbench.cohort.design import arms_of, parse_sweep


def arms(*sweeps, **given):
    return arms_of({"policy": "tbig", "lines": 5} | given, list(map(parse_sweep, sweeps)))


def test_the_usual_comparison_has_the_strongest_blind_policy():
    assert {arm.place["policy"] for arm in arms_of({}, [])} == {"tbig", "gig", "central", "random"}


def test_a_swept_sampler_brings_its_own_defaults_unless_they_are_given():
    assert [(arm.settings.steps, arm.settings.prior) for arm in arms("sampler=fast,dps")] == [
        (2, "plax-prior"),
        (50, "plax-dps"),
    ]
    assert [arm.settings.steps for arm in arms("sampler=fast,dps", steps=2)] == [2, 2]


@pytest.mark.parametrize(
    ("sweep", "name", "values"),
    [
        ("samples=1, 4,4", "samples", [1, 4]),
        ("reading=mean,samples", "reading", ["mean", "samples"]),
        ("spread=none,2.5", "spread", [None, 2.5]),
        ("task=lvid;lvid,ivs", "task", ["lvid", "lvid,ivs"]),
        ("force=5;10-11,40", "force", [(5,), (10, 11, 40)]),
    ],
)
def test_any_setting_can_be_swept(sweep, name, values):
    assert [getattr(arm.settings, name) for arm in arms(sweep)] == values


def test_files_of_one_name_are_told_apart_without_their_folders():
    places = [arm.place["task"] for arm in arms("task=Jane/mine.py:f,John/mine.py:f")]
    assert places == ["mine.py:f", "mine.py:f (2)"]


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        ("samples", "takes a setting and its values"),
        ("colour=1,2", "takes a setting and its values"),
        ("samples=1,many", "whole number"),
        ("lines=1,2", "given twice"),
        ("slice=0,1", "does not apply"),
        ("omega=1,2", "applies only"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_trial(sweep, cause):
    with pytest.raises(InputError, match=cause):
        arms(sweep)
