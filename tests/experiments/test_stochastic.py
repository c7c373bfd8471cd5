import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftrlcvx.experiments import Phased, TwoPoint, Uniform
from tests.experiments.helpers import draw


def sign(round):
    with mpmath.workdps(50):
        return 1 if int(mpmath.log(round) / mpmath.log(mpmath.mpf("1.1"))) % 10 < 5 else -1


def test_phased_means_follow_the_papers_formula():
    _, means = draw(Phased([-0.125, 0.125]), [500])
    expected = [[-0.125 + 0.875 * sign(t), 0.125 + 0.875 * sign(t)] for t in range(1, 501)]
    assert means.tolist() == expected


def test_every_phase_up_to_ten_million_rounds_starts_on_the_right_round():
    stream = Phased([0.0], None).start(np.random.default_rng(0))
    signs = np.concatenate([stream.draw(10**5)[1][:, 0].astype(np.int8) for _ in range(100)])
    starts = np.flatnonzero(np.diff(signs)) + 2
    assert len(starts) == 33  # 1.1^165 < 1e7 < 1.1^170
    for start in starts.tolist():
        assert (sign(start - 1), sign(start)) == (signs[start - 2], signs[start - 1])


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=4))
def test_the_default_shift_never_rounds_a_mean_out_of_range(means):
    assert np.abs(draw(Phased(means), [2])[1]).max() <= 1


def test_a_shift_may_be_one_number_or_one_per_label():
    assert draw(Phased([10, 20], Uniform(1), shift=5), [2])[1].tolist() == [[15, 25], [5, 15]]
    by_label = Phased([10, 20], None, shift={"b": -2, "a": 1})
    assert draw(by_label, [2], "ab")[1].tolist() == [[11, 18], [9, 22]]


def test_a_shift_past_what_the_noise_can_draw_is_refused():
    with pytest.raises(ValueError, match="the shifted means must lie between 0 and 1"):
        draw(Phased([0.1, 0.4], TwoPoint(0, 1)), [1])


def test_means_outside_the_papers_range_need_a_shift():
    with pytest.raises(ValueError, match="pass shift="):
        Phased([10, 20], Uniform(1))
