import numpy as np
import pandas as pd
import pytest

import polytopes
from polytopes import Decomposition, Description, MSet, Polytope, from_oracle, from_vertices


class OneOfThree(Polytope):
    def __init__(self, rows=None):
        super().__init__(3, ["a", "b", "c"])
        self.rows = rows

    def minimize(self, cost):
        return np.eye(3)[np.argmin(cost)]

    def description(self):
        return self.rows


@pytest.mark.parametrize(
    ("labels", "error", "cause"),
    [
        (["a", "b"], ValueError, "3 in all, not 2"),
        (["a", "b", "a"], ValueError, "'a' occurs 2 times"),
        ("abc", TypeError, "not a str"),
        ({"a", "b", "c"}, TypeError, "not a set"),
        ([[1], [2], [3]], TypeError, "hashable"),
    ],
)
def test_unusable_labels_are_refused(labels, error, cause):
    with pytest.raises(error, match=cause):
        MSet(3, 1, labels=labels)


def test_labels_from_an_array_become_plain_values():
    assert repr(MSet(2, 1, labels=np.array(["a", "b"])).labels) == "('a', 'b')"


def test_a_series_is_read_by_label_and_not_by_position():
    menu = MSet(3, 1, labels=["a", "b", "c"])
    assert menu.minimize(pd.Series({"c": 1, "a": 2, "b": 3})).tolist() == [0, 0, 1]
    assert menu.decompose(pd.Series({"b": 1, "c": 0, "a": 0})).mean.tolist() == [0, 1, 0]
    assert menu.minimize(pd.Series([1, 2, 3])).tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="no value for 'c'"):
        menu.minimize(pd.Series({"b": 1, "a": 2, "C": 3}))


def test_a_signature_depends_on_labels_but_not_on_their_addresses():
    signatures = [
        MSet(2, 1, labels=labels)._signature()
        for labels in ([object(), "b"], [object(), "b"], ["a", "b"], ["b", "a"])
    ]
    assert signatures[0] == signatures[1]
    assert len(set(signatures)) == 3


@pytest.mark.parametrize(
    ("answer", "error", "cause"),
    [
        ([0.5, 0.5], ValueError, "0/1 vector, but its coordinate 0 is 0.5"),
        ([0, 2], ValueError, "coordinate 1 is 2"),
        ([1], ValueError, "2 in all"),
        (None, ValueError, "shape is"),
        ([np.nan, 1], ValueError, "finite"),
    ],
)
def test_an_oracle_that_gives_no_action_is_refused_at_once(answer, error, cause):
    with pytest.raises(error, match=cause):
        from_oracle(lambda cost: answer, 2)


def test_an_oracle_may_carry_solver_noise_and_overwrite_its_argument():
    def oracle(cost):
        cost[:] = 0
        return [1 - 1e-9, -1e-9]

    cost = np.ones(2)
    assert from_oracle(oracle, 2).minimize(cost).tolist() == [1, 0]
    assert cost.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("vertices", "cause"),
    [
        ([], "empty"),
        ([1, 0], "one row per action"),
        ([[1, 0], [0, 0.5]], "row 1, column 1 is 0.5"),
        ([[np.nan, 0]], "row 0, column 0 is nan"),
    ],
)
def test_a_list_that_is_not_of_actions_is_refused(vertices, cause):
    with pytest.raises(ValueError, match=cause):
        from_vertices(vertices)


def test_a_large_cost_that_listed_actions_share_does_not_hide_a_small_one():
    listed = from_vertices([[1, 0, 1], [1, 1, 0]])
    assert listed.minimize([1e20, 1, 2]).tolist() == [1, 1, 0]
    assert listed.minimize([1e20, 2, 1]).tolist() == [1, 0, 1]


def test_a_description_of_the_wrong_kind_or_width_is_refused():
    with pytest.raises(TypeError, match="Description or None"):
        OneOfThree(rows=([[1, 1, 1]], [1])).contains([1, 0, 0])
    with pytest.raises(ValueError, match="2 columns"):
        OneOfThree(Description(A_eq=[[1, 1]], b_eq=[1])).contains([1, 0, 0])


def test_a_description_that_is_a_mere_relaxation_gives_no_silent_draw():
    loose = OneOfThree(Description(A_ub=[[1, 1, 1]], b_ub=[2]))
    with pytest.raises(ValueError, match="only a relaxation"):
        loose.decompose([0.6, 0.6, 0.6])


def test_a_subclass_s_own_decomposition_is_what_it_draws_from():
    class Direct(OneOfThree):
        def decompose(self, x):
            return Decomposition([1.0], [[0, 0, 1]])

    direct = Direct(Description(A_eq=[[1, 1, 1]], b_eq=[1]))
    assert direct.sample([1, 0, 0], np.random.default_rng(0)).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("weights", "vertices", "cause"),
    [
        ([0.5, 0.4], [[1], [0]], "sum to 1"),
        ([1.5, -0.5], [[1], [0]], "positive"),
        ([1], [[1], [0]], "one row per weight"),
        ([1], [[0.5]], "0 or 1"),
    ],
)
def test_a_decomposition_must_be_a_lottery_over_actions(weights, vertices, cause):
    with pytest.raises(ValueError, match=cause):
        Decomposition(weights, vertices)


def test_a_mapping_is_read_by_label_and_foreign_labels_never_by_position():
    numbered = polytopes.MSet(3, 1, labels=[1, 2, 3])
    assert numbered.minimize({3: 0, 2: 5, 1: 9}).tolist() == [0, 0, 1]
    for cost in (pd.Series({"3": 0, "2": 5, "1": 9}), {0: 0, 1: 5, 2: 9}):
        with pytest.raises(ValueError, match="matched to the action set by label"):
            numbered.minimize(cost)
    with pytest.raises(ValueError, match="4, which is not a label"):
        numbered.minimize({1: 0, 2: 0, 3: 0, 4: 0})


def test_the_columns_of_a_frame_of_vertices_are_its_labels():
    frame = pd.DataFrame([[1, 0, 0]], columns=["c", "b", "a"])
    assert polytopes.from_vertices(frame).labels == ("c", "b", "a")
    assert polytopes.from_vertices(frame, labels=["a", "b", "c"]).bounds[0].tolist() == [0, 0, 1]


def test_the_signature_ignores_the_order_of_rows_but_not_their_content():
    def signature(A_ub, b_ub):
        return polytopes.from_constraints(A_ub=A_ub, b_ub=b_ub)._signature()

    plain = signature([[1, 1, 0], [0, 1, 2]], [1, 2])
    assert plain == signature([[0, 1, 2], [1, 1, 0]], [2, 1])
    assert plain != signature([[1, 1, 0], [0, 1, 2]], [2, 1])
