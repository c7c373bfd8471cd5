import pytest

from polytopes import OutsideError, Rankings


def test_labels_are_item_then_slot():
    rankings = Rankings(3, 2)
    best = rankings.minimize([label not in [(2, 0), (0, 1)] for label in rankings.labels])
    assert best.reshape(3, 2).tolist() == [[0, 1], [0, 0], [1, 0]]


def test_more_slots_than_items_are_refused():
    with pytest.raises(ValueError, match="2 items cannot fill 3 slots"):
        Rankings(2, 3)


@pytest.mark.parametrize(
    ("shape", "x", "cause"),
    [
        ((3, 2), [1, 0, 0, 0.5, 0, 0], "in slot 1 must be 1"),
        ((3, 2), [0, 0, 0, 0, 1, 1], "of item 2 must be at most 1"),
        ((3, 3), [0.25] * 3 + [0.5] * 3 + [0.25] * 3, "of item 1 must be 1"),
    ],
)
def test_a_point_outside_names_the_slot_or_the_item(shape, x, cause):
    with pytest.raises(OutsideError, match=cause):
        Rankings(*shape).decompose(x)


def test_items_and_slots_may_have_names():
    page = Rankings(3, 2, items=["news", "sport", "ads"], slots=["top", "side"])
    assert page.labels[:3] == (("news", "top"), ("news", "side"), ("sport", "top"))
    with pytest.raises(OutsideError, match="slots of item 'news' must be at most 1"):
        page.decompose([1, 1, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="3 items, but 2 names"):
        Rankings(3, 2, items=["news", "sport"])
