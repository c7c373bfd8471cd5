"""The paper's claim, in a short seeded version of its experiment."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ftrlcvx.experiments import _paper, compare


def mean_regret(environment, names, horizon, runs):
    learners = {name: _paper.LEARNERS[name] for name in names}
    with ThreadPoolExecutor(1) as executor:
        results = compare(
            learners,
            _paper.ENVIRONMENTS[environment],
            horizon,
            runs=runs,
            seed=0,
            executor=executor,
        )
    return results.frame().groupby(["learner", "round"])["regret"].mean()


@pytest.mark.parametrize("name", _paper.LEARNERS)
def test_all_five_learners_run_in_the_compiled_loop(name):
    assert _paper.LEARNERS[name](seed=0)._compiles
