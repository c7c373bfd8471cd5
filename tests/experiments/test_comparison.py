import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ftrlcvx.experiments import Comparison, Run

ROUNDS = np.array([1, 10, 100])
REGRETS = {"many": [[1, 2, 10], [1, 4, 30], [1, 9, 110]], "one": [[0, 5, 7]]}
RESULTS = Comparison(
    runs={
        name: {
            number: Run(
                rounds=ROUNDS,
                regret=np.array(regret, dtype=float),
                loss=0.0,
                best_loss=0.0,
                best_action=np.ones(1),
            )
            for number, regret in reversed(list(enumerate(runs)))
        }
        for name, runs in REGRETS.items()
    },
    seed=0,
)


def test_the_frame_has_a_row_per_learner_run_and_round():
    frame = RESULTS.frame()
    assert list(frame) == ["learner", "run", "seed", "round", "regret"]
    assert frame.drop(columns="seed").to_numpy().tolist() == [
        [name, number, round, regret]
        for name, runs in REGRETS.items()
        for number, regrets in enumerate(runs)
        for round, regret in zip(ROUNDS, regrets, strict=True)
    ]


@pytest.mark.parametrize(("round", "values"), [(None, [10, 30, 110]), (1e1, [2, 4, 9])])
def test_the_summary_agrees_with_scipy(round, values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    expected = [3, np.mean(values), low, high, stats.tstd(values), values[1], values[2]]
    assert RESULTS.summary(round, confidence=0.9).loc["many"].tolist() == pytest.approx(expected)


def test_one_run_has_a_mean_but_no_interval():
    row = RESULTS.summary().loc["one"]
    assert row["mean"] == 7
    assert row[["low", "high", "sd"]].isna().all()


def test_a_round_that_was_not_recorded_is_refused_with_the_nearest():
    with pytest.raises(ValueError, match=r"round 12 was not recorded: the nearest .* is 10"):
        RESULTS.summary(12)


def test_a_confidence_in_percent_is_refused():
    with pytest.raises(ValueError, match="confidence must lie between 0 and 1"):
        RESULTS.summary(confidence=95)


def test_the_plot_shows_each_mean_with_the_summarys_interval():
    (ax,) = RESULTS.plot(until=50).axes
    assert [line.get_xydata().tolist() for line in ax.lines] == [
        [[1, 1], [10, 5]],
        [[1, 0], [10, 5]],
    ]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    interval = RESULTS.summary(10).loc["many", ["low", "high"]].tolist()
    assert [band.min(), band.max()] == pytest.approx(interval)


def test_results_survive_pickling_and_copying():
    assert "Regret after 100 rounds" in repr(RESULTS)
    for other in (copy.deepcopy(RESULTS), pickle.loads(pickle.dumps(RESULTS))):
        pd.testing.assert_frame_equal(other.frame(), RESULTS.frame())
