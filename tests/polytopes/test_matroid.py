import pytest

from polytopes import Matroid, check


@pytest.mark.parametrize(
    ("dim", "is_independent", "fault"),
    [
        (3, lambda chosen: chosen in ([0], [1], [2], [0, 2]), "can be added"),
        (3, lambda chosen: chosen in ([0], [0, 1]), "[0, 1] is independent, but [1] is not"),
        (30, lambda chosen: sum(1 + i % 3 for i in chosen) <= 12, "can be added"),
    ],
    ids=["matchings", "not hereditary", "knapsack"],
)
def test_check_finds_a_test_of_independence_that_is_no_matroid(dim, is_independent, fault):
    [finding] = check(Matroid(dim, is_independent)).findings
    assert finding.kind == "matroid"
    assert fault in finding.message


def test_a_matroid_too_large_to_enumerate_passes():
    assert check(Matroid(14, lambda chosen: len(chosen) <= 4), trials=10, draws=10).passed


def test_the_oracle_refuses_a_basis_that_is_too_small():
    with pytest.raises(ValueError, match=r"no matroid: \[1\] cannot be extended"):
        Matroid(3, lambda chosen: chosen in ([0], [1], [2], [0, 2])).minimize([1, 0, 1])


@pytest.mark.parametrize("is_independent", [3, lambda chosen: None, len])
def test_anything_but_a_function_to_true_or_false_is_refused(is_independent):
    with pytest.raises(TypeError, match="is_independent"):
        Matroid(3, is_independent)
