import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from workbench.core.selection import k_greedy
from workbench.echo.reading import gradient_weights
from workbench.published.selection import damping_window, pixel_entropy

GIG = ["gig_default", "gig_paper", "gig_sigma01", "gig_grouped"]
TBIG = ["tbig_linear", "tbig_sine", "tbig_grouped", "tbig_cancel"]
GREEDY = ["greedy_random", "greedy_edges", "greedy_ties", "greedy_one_peak", "greedy_zeros"]


@pytest.fixture(scope="module")
def arrays(zea_data):
    with np.load(zea_data / "selection_golden.npz") as stored:
        return dict(stored)


def fields(arrays, case):
    return {key.partition("__")[2]: value for key, value in arrays.items() if key.startswith(f"{case}__")}


def assert_chooses(case, scores, order):
    """The lines are zea's up to its first repeat, and distinct after it."""
    chosen = k_greedy(np.asarray(scores), len(order), damping_window(len(case["window"])))
    distinct = list(dict.fromkeys(order.tolist()))
    assert chosen[: len(distinct)] == distinct
    assert len(set(chosen)) == len(order)


def by_line(case, pixel_map):
    return pixel_map.sum(dim=0).view(int(case["n_possible_actions"]), -1).sum(dim=1)


@pytest.mark.parametrize("name", GIG)
def test_gig_matches_zea(arrays, name):
    case = fields(arrays, name)
    entropy = pixel_entropy(torch.tensor(arrays["particles"]), float(case["entropy_sigma"]))
    assert_allclose(entropy, case["pixel_map"], atol=1e-5)
    assert_allclose(damping_window(len(case["window"])), case["window"], atol=1e-6)
    assert_chooses(case, by_line(case, entropy), case["order"])


@pytest.mark.parametrize(("rule", "prefix"), [("mean-gradient", ""), ("eq2", "eq2_")])
@pytest.mark.parametrize("name", TBIG)
def test_both_saliencies_match_their_references(arrays, name, rule, prefix):
    case = fields(arrays, name)
    variance = torch.tensor(case["particles"]).var(dim=0, correction=0)
    result = variance * gradient_weights(torch.tensor(case["gradients"]), rule)
    assert_allclose(result, case[f"{prefix}pixel_map"], rtol=1e-4, atol=1e-6)
    assert_chooses(case, by_line(case, result), case[f"{prefix}order"])


@pytest.mark.parametrize("name", GREEDY)
def test_the_greedy_step_matches_zea(arrays, name):
    case = fields(arrays, name)
    assert_chooses(case, case["line_scores"], case["order"])


def test_opposing_gradients_cancel_only_in_the_mean():
    gradients, variance = torch.tensor([[[3.0, 2]], [[-3, 2]]]), torch.tensor([[2.0, 0.5]])
    assert (variance * gradient_weights(gradients, "eq2")).tolist() == [[18, 2]]
    assert (variance * gradient_weights(gradients, "mean-gradient")).tolist() == [[0, 2]]


def test_a_nan_score_costs_no_line_and_the_scores_are_left_alone():
    scores = np.array([0, np.nan, 1, 0.9, 0, 0, 0.5])
    chosen = k_greedy(scores, 7, damping_window(5))
    assert chosen[:3] == [2, 6, 3]
    assert sorted(chosen) == list(range(7))
    assert scores[2] == 1


@pytest.mark.parametrize(("count", "points", "cause"), [(9, 5, "9 of 8"), (2, 4, "odd"), (2, 1, "odd")])
def test_impossible_choices_are_refused(count, points, cause):
    with pytest.raises(ValueError, match=cause):
        k_greedy(np.ones(8), count, damping_window(points))
