import copy
import io
import pickle
import subprocess
import sys
from functools import partial
from itertools import count
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polytopes
from ftrlcvx.regularizers import NegativeEntropy
from ftrlcvx.verification import assert_passed, verify
from ftrlcvx.verification._display import literal
from polytopes import MSet, from_oracle
from tests.verification import candidates

MSET = MSet(3, 1)
COSTS = np.random.default_rng(0).normal(size=(12, 3)) * np.geomspace(1, 1e3, 12)[:, None]
ODD_TEXT = "<b>$\\frac$ \x1b[2J\n&"
bisection = partial(candidates.on_mset, m=1)
biased = partial(bisection, gamma=1.01)


def rerun(report, candidate):
    pasted = {"candidate": candidate}
    exec(report.reproduction, pasted)
    return pasted


@pytest.fixture(scope="module")
def failed():
    return verify(biased, MSET, costs=COSTS)


def test_the_worst_case_reruns_bit_for_bit_and_alone(failed):
    assert failed.worst.error == max(check.error for check in failed.checks)
    assert failed.reproduction in str(failed)
    pasted = rerun(failed, biased)
    assert pasted["costs"] == [failed.worst.cost.tolist()]
    assert pasted["x"].tobytes() == failed.worst.x.tobytes()
    assert pasted["exact"].tobytes() == failed.worst.exact.tobytes()


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30))
def test_literals_keep_every_bit(values):
    assert eval(literal(np.array(values), "np.array(", ")")).tobytes() == np.array(values).tobytes()


def test_a_candidate_that_breaks_for_good_is_rerun_from_its_first_call():
    def make():
        calls = count()
        return lambda cost: bisection(cost) * (1 if next(calls) < 9 else np.nan)

    pasted = rerun(verify(make(), MSET, costs=COSTS), make())
    assert pasted["costs"] == COSTS[:10].tolist()
    assert np.isnan(pasted["x"]).all()


def test_the_first_call_that_raises_is_the_worst_case():
    def overflowing(cost):
        if abs(cost).max() > 100:
            raise OverflowError
        return biased(cost)

    report = verify(overflowing, MSET, costs=COSTS)
    assert report.worst.cost.tolist() == COSTS[abs(COSTS).max(axis=1) > 100][0].tolist()
    with pytest.raises(OverflowError):
        rerun(report, overflowing)


def test_a_long_worst_case_is_pointed_to():
    report = verify(lambda cost: np.zeros(300), MSet(300, 1), costs=[np.sin(np.arange(300))])
    assert len(str(report).splitlines()) < 30
    assert "`report.reproduction`" in str(report)
    assert "costs = [" in report._repr_html_()


def test_speed_is_compared_by_medians(failed):
    times = np.array([(check.exact_seconds, check.seconds) for check in failed.checks])
    assert failed.speedup == pytest.approx(np.divide(*np.median(times, axis=0)))
    assert "the exact solver's speed" in str(failed)


def test_users_text_stays_text_in_terminal_notebook_and_plot():
    class Named(MSet):
        def __repr__(self):
            return ODD_TEXT

    def candidate(cost):
        if abs(cost).max() > 100:
            raise ValueError(ODD_TEXT + "!" * 100_000)
        return biased(cost)

    report = verify(candidate, Named(3, 1, labels=["<b>", "<b", "</b>"]), costs=COSTS)
    assert "\x1b" not in str(report)
    assert len(str(report)) < 4000
    page = ElementTree.fromstring(report._repr_html_())
    assert "".join(page.itertext()).count(r"<b>$\frac$ \x1b[2J\n&") == 2
    report.plot().savefig(io.BytesIO())


def test_the_plot_shows_each_error_at_the_size_of_its_cost(failed):
    points = failed.plot().axes[0].lines[0].get_xydata()
    assert points[:, 0].tolist() == abs(COSTS).max(axis=1).tolist()
    errors = [abs(biased(cost) / bisection(cost) - 1).max() for cost in COSTS]
    np.testing.assert_allclose(points[:, 1], errors, rtol=1e-4)


@pytest.mark.parametrize("answer", [None, [1e308] * 3, [1 / 3] * 3])
def test_the_plot_copes_with_no_errors_and_infinite_ones(answer):
    verify(lambda cost: answer, MSET, costs=[[0, 0, 0]]).plot().savefig(io.BytesIO())


def test_verifying_prints_nothing_and_leaves_pyplot_alone():
    script = """
import sys, polytopes, ftrlcvx
ftrlcvx.verify(lambda cost: cost, polytopes.MSet(2, 1), costs=[[0, 1]]).plot()
assert "matplotlib.pyplot" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout == b""


def test_a_report_survives_pickle_and_deepcopy(failed):
    assert str(pickle.loads(pickle.dumps(failed))) == str(copy.deepcopy(failed)) == str(failed)


def test_the_assertion_carries_the_whole_report(failed):
    assert not failed
    with pytest.raises(AssertionError) as raised:
        assert_passed(failed)
    assert str(raised.value) == str(failed)
    assert_passed(verify(bisection, MSET, costs=COSTS[:1]))


def test_the_assertion_takes_the_report_on_a_set():
    assert_passed(polytopes.check(MSET))
    with pytest.raises(AssertionError, match="oracle: minimize returns"):
        assert_passed(polytopes.check(from_oracle(lambda cost: np.eye(3)[cost.argmax()], 3)))


def test_the_assertion_refuses_what_is_no_report():
    with pytest.raises(TypeError, match="must come from verify"):
        assert_passed(bisection)


def test_rounding_two_costs_to_one_vertex_is_not_called_a_cache():
    def rounded(cost):
        return np.eye(3)[cost.argmin()]

    report = verify(rounded, MSET, NegativeEntropy(), costs=[[0, 900, 900], [0, 50, 50]])
    assert [bool(check.findings) for check in report.checks] == [False, True]
    assert not report.causes
