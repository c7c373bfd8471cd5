import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftrlcvx import Thompson
from ftrlcvx.experiments import (
    Comparison,
    DynamicRegret,
    RegretAgainst,
    Replay,
    Stochastic,
    Switching,
    TwoPoint,
    simulate,
)
from polytopes import MSet
from tests.experiments.helpers import Scripted, draw
from tests.experiments.test_store import Counting, run

PAIRS = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]])


def switches(round):
    return round.previous is not None and (round.action != round.previous).any()


@given(
    st.dictionaries(st.integers(2, 350), st.integers(0, 99), max_size=6),
    st.lists(st.integers(0, 2), min_size=1, max_size=5),
)
def test_measures_are_the_sums_that_a_list_of_all_actions_gives(changes, script):
    levels = {t: np.random.default_rng(n).uniform(-1, 1, 3) for t, n in ({1: 0} | changes).items()}
    means = np.array([levels[max(s for s in levels if s <= t)] for t in range(1, 301)])
    played = PAIRS[np.resize(script, 300)]
    measures = {"dynamic": DynamicRegret(), "rival": RegretAgainst(PAIRS[1]), "switches": switches}
    learner = Scripted(MSet(3, 2), PAIRS[script])
    result = simulate(learner, Switching(levels), 300, seed=0, measures=measures)
    paid = (played * means).sum(axis=1)
    expected = {
        "dynamic": paid - (means @ PAIRS.T).min(axis=1),
        "rival": paid - means @ PAIRS[1],
        "switches": np.append(0, np.diff(played, axis=0).any(axis=1)),
    }
    for name, terms in expected.items():
        sums = np.cumsum(terms)[result.rounds - 1]
        np.testing.assert_allclose(result.measures[name], sums, atol=1e-10)


def test_a_measure_is_told_the_number_and_all_the_losses_of_each_round():
    measures = {"number": lambda round: round.number, "unseen": lambda round: round.losses[1]}
    environment = Stochastic([0.5, 0.5], TwoPoint(0, 1))
    first, second = (Scripted(MSet(2, 1), [action]) for action in ([1, 0], [0, 1]))
    result = simulate(first, environment, 501, seed=3, measures=measures)
    simulate(second, environment, 501, seed=3)
    assert result.measures["number"][-1] == 501 * 502 / 2
    assert result.measures["unseen"][-1] == np.nansum(second.feedback)


def test_measures_leave_a_run_compiled_and_unchanged():
    environment, measures = Stochastic([0.2, -0.2, 0]), {"dynamic": DynamicRegret(), "s": switches}
    plain, measured = (
        simulate(Thompson(MSet(3, 1), seed=0), environment, 500, seed=0, measures=each)
        for each in (None, measures)
    )
    assert (measured.compiled, measured.regret.tolist()) == (1, plain.regret.tolist())
    np.testing.assert_allclose(measured.measures["dynamic"], plain.regret, atol=1e-12)


def test_the_rival_may_be_given_by_label():
    learner = Scripted(MSet(2, 1, labels=["a", "b"]), [[1, 0]])
    measures = {"b": RegretAgainst({"b": 1, "a": 0})}
    result = simulate(learner, Replay([[1, 5], [2, 0]]), 2, measures=measures)
    assert (
        result.curve("b").tolist() == result.plot(measure="b").axes[0].lines[0].get_ydata().tolist()
    )
    assert result.curve("b").tolist() == [-4, -2]
    with pytest.raises(ValueError, match="'c' was not measured"):
        result.plot(measure="c")


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ([DynamicRegret()], "must map names to measures"),
        ({"regret": DynamicRegret()}, "name must be text other than"),
        ({"d": DynamicRegret}, r"must be DynamicRegret\(\)"),
        ({"r": RegretAgainst([1, 1])}, "no action of the set"),
        ({"f": lambda round: np.nan}, r"finite number(.|\n)*measures\['f'\] in round 1"),
        ({"f": lambda round: round.losses}, "finite number"),
        ({"f": lambda round: round.means.fill(0)}, "read-only"),
    ],
)
def test_a_bad_measure_is_named(measures, message):
    with pytest.raises((TypeError, ValueError), match=message):
        simulate(Scripted(MSet(2, 1), [[1, 0]]), Stochastic([0, 0]), 5, measures=measures)


def test_a_comparison_keeps_shows_and_guards_its_measures(tmp_path):
    results = run(tmp_path, measures={"switches": switches})
    assert Comparison.load(tmp_path).frame().equals(results.frame())
    final = results.frame().query("round == 30").groupby("learner")["switches"].mean().tolist()
    assert results.summary(measure="switches")["mean"].tolist() == final
    assert [
        line.get_ydata()[-1] for line in results.plot(measure="switches").axes[0].lines
    ] == final
    run(tmp_path, measures={"switches": switches}, executor=Counting(limit=0))
    with pytest.raises(ValueError, match="another set of measures"):
        run(tmp_path)
    with pytest.raises(ValueError, match="differs in its measure 'switches'"):
        run(tmp_path, measures={"switches": lambda round: 2 * switches(round)})


@pytest.mark.parametrize("cuts", [[6], [1] * 6, [2, 2, 2], [3, 3]])
def test_means_switch_at_the_given_rounds_however_they_are_drawn(cuts):
    environment = Switching({5: {"b": 0, "a": 3}, 1: {"a": 1, "b": 0}, 3: {"a": 2, "b": 0}}, None)
    losses, means = draw(environment, cuts, ["b", "a"])
    assert losses[:, 1].tolist() == means[:, 1].tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("means", "message"),
    [
        ({2: [0, 0]}, "from round 1 on"),
        ([[0, 0]], "from round 1 on"),
        ({1: [0, 0], 2.5: [0, 0]}, "a round of means"),
        ({1: [0, 0], 2: [0, 7]}, r"means\[2\]"),
        ({1: [0, 0], 2: [0, 0, 0]}, r"means\[2\]"),
    ],
)
def test_bad_switches_are_refused(means, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw(Switching(means), [1])
