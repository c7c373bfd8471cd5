import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ftrlcvx.verification import assert_passed, verify_sampler
from polytopes import Hypercube, MSet, Paths, Routes, from_vertices

POINT = [0.9, 0.6, 0.4, 0.1]


def systematic(x, rng):
    return np.diff(np.floor(np.cumsum([rng.random(), *x])))


def toss(x, rng):
    return rng.random(x.size) < x


def proportional(x, rng):
    """A common mistake: drawing without replacement does not keep the marginals."""
    return np.isin(np.arange(x.size), rng.choice(x.size, 2, replace=False, p=x / x.sum()))


def test_systematic_sampling_passes_and_the_rate_is_stated():
    report = verify_sampler(systematic, MSet(5, 2), draws=1000)
    assert_passed(report)
    assert report.reproduction is None
    assert "probability at most 1e-06" in str(report)
    assert min(check.x[check.x > 0].min() for check in report.checks) < 1e-6


def test_the_sampler_of_paths_passes():
    paths = Paths(nx.DiGraph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4)]), 0, 4)
    assert_passed(verify_sampler(paths.sample, paths, draws=300))


def test_drawing_without_replacement_is_biased_and_reruns_alike():
    report = verify_sampler(
        proportional, MSet(4, 2, labels=list("abcd")), points=[POINT], draws=2000
    )
    (finding,) = report.findings
    assert finding.kind == "biased"
    assert "coordinate 'a'" in finding.message

    pasted = {"sampler": proportional}
    exec(report.reproduction, pasted)
    assert np.sum(pasted["draws"], axis=0).tolist() == report.checks[0].counts.tolist()


@pytest.mark.parametrize("polytope", [MSet(2, 1), from_vertices([[0, 1], [1, 0]])], ids=repr)
def test_right_marginals_do_not_excuse_a_draw_that_is_no_action(polytope):
    report = verify_sampler(toss, polytope, points=[[0.99, 0.01]])
    assert [finding.kind for finding in report.findings] == ["not an action"]

    pasted = {"sampler": toss}
    exec(report.reproduction, pasted)
    assert [draw.sum() == 1 for draw in pasted["draws"]][-2:] == [True, False]


def test_an_inflated_tiny_marginal_is_found():
    report = verify_sampler(
        lambda x, rng: toss(np.maximum(x, 2e-3), rng), Hypercube(2), points=[[0.5, 1e-8]]
    )
    assert "coordinate 1 " in report.findings[0].message


def test_one_draw_of_an_impossible_coordinate_is_enough():
    draws = iter([[1]] + [[0]] * 99)
    assert not verify_sampler(lambda x, rng: next(draws), Hypercube(1), points=[[0]], draws=100)


@pytest.mark.parametrize(
    ("sampler", "kind"),
    [
        (lambda x, rng: 1 / 0, "raised"),
        (lambda x, rng: [0, 1], "malformed"),
        (lambda x, rng: x * np.nan, "malformed"),
        (lambda x, rng: x, "not an action"),
    ],
)
def test_a_broken_sampler_is_a_finding(sampler, kind):
    report = verify_sampler(sampler, MSet(4, 2), points=[POINT])
    assert [finding.kind for finding in report.findings] == [kind]
    assert f"{kind} (points[0], draw 1)" in str(report)


def test_a_sampler_that_works_in_place_is_judged_on_the_original_point():
    def in_place(x, rng):
        x[:] = systematic(x, rng)
        return x

    report = verify_sampler(in_place, MSet(4, 2), points=[POINT], draws=500)
    assert report.passed
    assert "changes its argument" in str(report)


def test_false_alarms_are_as_rare_as_stated_also_for_tiny_marginals():
    """A normal approximation would fail over half of these runs."""
    point, cube = [0.5, *[1e-3] * 30], Hypercube(31)
    options = {"points": [point], "draws": 40, "false_alarm": 0.1}
    failures = sum(not verify_sampler(toss, cube, seed=seed, **options) for seed in range(200))
    assert 0 < failures <= 20


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_labelled_points_and_draws_are_matched_by_label(labelled):
    def backwards(x, rng):
        return labelled(dict(zip("dcba", systematic(x, rng)[::-1], strict=True)))

    points = pd.DataFrame([POINT[::-1]], columns=list("dcba"))
    report = verify_sampler(backwards, MSet(4, 2, labels=list("abcd")), points=points, draws=300)
    assert report.passed, report
    assert report.checks[0].x.tolist() == POINT


def test_the_rerun_of_labelled_draws_prints_their_means_by_label(capsys):
    def stuck(x, rng):
        return {"b": 0, "a": 1}

    report = verify_sampler(stuck, MSet(2, 1, labels=["a", "b"]), points=[[0.5, 0.5]], draws=100)
    exec(report.reproduction, {"sampler": stuck})
    assert capsys.readouterr().out.split()[:4] == ["b", "0.0", "a", "1.0"]


def test_a_generator_seeds_the_draws_as_its_own_seed_does():
    def counts(seed):
        report = verify_sampler(toss, Hypercube(4), seed=seed, points=[POINT], draws=200)
        return report.checks[0].counts.tolist()

    assert counts(np.random.default_rng(3)) == counts(3) != counts(4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"points": [[1, 1, 1, 1]]}, ValueError, r"points\[0\] lies outside"),
        ({"points": POINT}, ValueError, "rows of 4 numbers"),
        ({"draws": 0}, ValueError, "draws must be"),
        ({"false_alarm": 0}, ValueError, "between 0 and 1"),
        ({"false_alarm": "low"}, TypeError, "false_alarm must be a number"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        verify_sampler(systematic, MSet(4, 2), **options)


def ring_road(kind):
    return Routes(kind(nx.house_graph()), 0, 4)


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_the_sampler_of_routes_passes_though_its_mean_lies_below_x(kind):
    routes = ring_road(kind)
    report = verify_sampler(routes.sample, routes, draws=200)
    assert_passed(report)
    first = report.checks[0]
    assert first.has_cycles
    assert (first.x - first.counts / 200).max() > 0.3


def test_a_sampler_of_routes_fails_above_x_and_without_cycles_below_it_too():
    routes = ring_road(nx.DiGraph)
    report = verify_sampler(lambda x, rng: routes.minimize(1 - x), routes, draws=200)
    biased = {check.has_cycles for check in report.checks if check.finding}
    assert biased == {True, False}
    with pytest.raises(ValueError, match="outside the polytope"):
        verify_sampler(routes.sample, routes, points=[np.zeros(routes.dim)])
