from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench import InputError, Settings
from workbench.core import policies
from workbench.core.policies import POLICIES, Evidence
from workbench.core.selection import gaussian_window, k_greedy
from workbench.core.text_forms import format_lines, parse_lines
from workbench.echo.line_choice import most_informative

FLAT, NEVER = np.ones(256), np.full(256, np.inf)


def choose(saliency=FLAT, variance=FLAT, age=NEVER, frame=1, available=FLAT > 0, **settings):
    chosen = Settings(**settings)
    evidence = Evidence(frame, saliency, variance, age, np.arange(256), partial(most_informative, 256))
    policy = policies.make_policy(chosen.policy)
    return policies.choose(policy, evidence, available, chosen, np.random.default_rng(frame)).lines


def peak(line):
    return 1e-6 + (np.arange(256) == line)


@pytest.mark.parametrize("policy", POLICIES)
@given(
    count=st.sampled_from([1, 2, 5, 37, 255, 256]),
    selection=st.sampled_from(["paper", "window"]),
    scores=st.sampled_from([FLAT, 0 * FLAT, np.nan * FLAT, peak(0) - 1e-6]),
    frame=st.integers(0, 1000),
)
def test_always_exactly_k_distinct_lines(policy, count, selection, scores, frame):
    lines = choose(scores, scores, FLAT, frame, policy=policy, lines=count, selection=selection)
    assert len(lines) == len(set(lines) & set(range(256))) == count


@pytest.mark.parametrize("selection", ["paper", "window"])
def test_tbig_takes_the_salient_line_and_gig_the_uncertain_one(selection):
    planted = {"saliency": peak(40), "variance": peak(200), "lines": 1, "selection": selection}
    assert choose(policy="tbig", **planted) == [40]
    assert choose(policy="gig", **planted) == [200]


def test_the_first_frame_is_spread_evenly():
    assert choose(policy="gig", frame=0) == [25, 76, 128, 179, 230]
    assert choose(policy="tbig", frame=0) == [64, 96, 128, 160, 192]
    assert choose(policy="tbig", frame=0, lines=256) == list(range(256))


def test_the_central_comb_moves_over_the_middle_five_eighths():
    assert {line for frame in range(100) for line in choose(policy="central", frame=frame)} == set(
        range(48, 208)
    )


@pytest.mark.parametrize(
    ("change", "cause"), [({"force": 5}, "force must be"), ({"lines": 2.5}, "whole number")]
)
def test_a_change_is_checked_as_its_setting_is(change, cause):
    with pytest.raises(InputError, match=cause):
        Settings(changes={1: change})


def test_text_and_values_give_the_same_settings():
    typed = Settings(force=range(3, 6), region=np.array([[1, 2], [3, 4.5]]), changes={2: {"forbid": [9]}})
    text = {"force": "3-5", "region": "1,2 3,4.5", "changes": '{"2": {"forbid": "9"}}'}
    assert typed == Settings(**text)
    assert (typed.force, typed.region, typed.changes) == (
        (3, 4, 5),
        ((1, 2), (3, 4.5)),
        {2: {"forbid": (9,)}},
    )
    assert text.items() <= typed.as_text().items()


def test_window_damps_neighbours_as_in_the_paper():
    scores = np.array([0, 0.9, 1, 0.9, 0.5, 0, 0, 0.44])
    assert k_greedy(scores, 3, gaussian_window(1, 8)) == [2, 7, 4]


def test_equispaced_covers_the_sector_and_fixed_stays():
    seen = {line for frame in range(100) for line in choose(policy="equispaced", frame=frame)}
    assert len(seen) == 256
    assert choose(policy="fixed") == choose(policy="fixed", frame=9) == [25, 76, 128, 179, 230]


@pytest.mark.parametrize(
    "bad",
    [
        {"lines": 0},
        {"lines": 5000},
        {"force": "3-1"},
        {"changes": '{"2": {"seed": 1}}'},
        {"target": "aorta"},
        {"samples": 0},
        {"lines": 2.5},
        {"lines": True},
        {"force": 5},
        {"forbid": [-1]},
        {"changes": {-1: {"lines": 2}}},
        {"changes": "[3]"},
        {"region": "1,nan 3,4"},
        {"sampler": 3},
        {"reading": "median"},
        {"policy": "best"},
        {"spread": np.nan},
        {"task": "calipers"},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)


@pytest.mark.parametrize("policy", POLICIES)
def test_forced_lines_are_taken_and_forbidden_or_missing_ones_never(policy):
    lines = choose(
        peak(50),
        peak(50),
        available=np.arange(256) < 200,
        policy=policy,
        lines=30,
        force="7-8",
        forbid="40-120",
    )
    assert len(set(lines)) == 30
    assert {7, 8} <= set(lines) <= {*range(40), *range(121, 200)}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [({"lines": 257}, "256"), ({"force": "256"}, "last is 255"), ({"forbid": "0-255"}, "every line")],
)
def test_lines_that_the_scan_lacks_are_refused(bad, cause):
    with pytest.raises(InputError, match=cause):
        choose(**bad)


@given(st.sets(st.integers(0, 40)))
def test_lists_of_lines_survive_being_text(lines):
    assert parse_lines(format_lines(lines)) == tuple(sorted(lines))


def test_a_large_budget_stays_nearer_the_calipers_than_with_a_fixed_window():
    saliency = np.exp(-0.5 * ((np.arange(256) - 100) / 15) ** 2)
    assert choose(saliency, lines=5) == choose(saliency, lines=5, spread=10)
    assert np.std(choose(saliency, lines=16)) < 0.8 * np.std(choose(saliency, lines=16, spread=10))


def test_the_paper_spacing_is_narrower_than_ours():
    hill = np.exp(-0.5 * ((np.arange(256) - 100) / 15) ** 2)
    assert np.ptp(choose(hill, selection="paper")) < 15 < np.ptp(choose(hill))
