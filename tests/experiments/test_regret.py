import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftrlcvx.experiments._regret import Ledger, lemma_terms, recorded_rounds


@given(st.integers(1, 10**12))
def test_the_grid_is_small_and_serves_linear_and_log_axes(horizon):
    rounds = recorded_rounds(horizon)
    assert (rounds[0], rounds[-1]) == (1, horizon)
    assert len(rounds) < 350
    assert {10**k for k in range(13) if 10**k <= horizon} <= set(rounds.tolist())
    steps = np.diff(rounds)
    assert ((steps >= 1) & (steps <= horizon / 100 + 1) & (steps <= rounds[:-1] / 7 + 1)).all()


def test_a_small_regret_survives_ten_million_rounds_of_large_losses():
    means = np.array([1e6 + 0.1, 1e6 + 0.3])
    ledger, block = Ledger(2), np.tile([1.0, 0.0], (10**4, 1))
    ledger.add(np.tile([0.0, 1.0], (7, 1)), np.tile(means, (7, 1)))
    for _ in range(1000):
        ledger.add(block, np.broadcast_to(means, block.shape))
    exact = 7 * (Fraction(means[1]) - Fraction(means[0]))
    # The totals are 1e13, where floats are 0.002 apart.
    assert ledger.regret(np.array([1.0, 0.0])) == pytest.approx(exact, abs=1e-8)


def test_the_lemmas_term_takes_the_smaller_branch_and_vanishes_at_a_vertex():
    terms = lemma_terms(np.array([[0.04, 0.99], [0.0, 1.0]]), np.array([4, 5]))
    assert terms.tolist() == pytest.approx([(0.2 + 0.01 * (1 + math.log(100))) / 2, 0])
