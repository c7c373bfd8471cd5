import pickle

import numpy as np
import pytest

from polytopes import MSet, OutsideError, Product, from_vertices


def test_the_decomposition_is_coupled_so_it_does_not_multiply():
    x = np.random.default_rng(0).dirichlet(np.ones(4), 10).ravel()
    found = Product(*[MSet(4, 1)] * 10).decompose(x)
    assert len(found.weights) <= 10 * 3 + 1
    np.testing.assert_allclose(found.mean, x, rtol=1e-12)


def test_a_product_is_described_only_if_every_factor_is():
    assert Product(MSet(2, 1), Product(MSet(3, 1))).description().A_eq.shape == (2, 5)
    assert Product(MSet(2, 1), from_vertices([[1, 0]])).description() is None


def test_a_point_outside_names_the_factor():
    with pytest.raises(OutsideError, match=r"in set 1 of the product.*must be 1, but is 0\.5"):
        Product(MSet(2, 1), MSet(2, 1)).decompose([1, 0, 0.25, 0.25])


def test_anything_but_sets_is_refused():
    with pytest.raises(ValueError, match="at least one"):
        Product()
    with pytest.raises(TypeError, match="number 0 is a list"):
        Product([MSet(2, 1), MSet(2, 1)])


def test_nesting_past_the_limit_is_refused_and_up_to_it_works():
    nested = MSet(2, 1)
    for _ in range(32):
        nested = Product(nested, MSet(2, 1))
    copy = pickle.loads(pickle.dumps(nested))
    assert copy._signature() == nested._signature()
    assert copy.sample(np.full(66, 0.5), np.random.default_rng(0)).sum() == 33
    with pytest.raises(ValueError, match=r"nested 32 deep.*Product\(\*sets\)"):
        Product(nested, MSet(2, 1))


def test_a_subclass_keeps_its_factors_unless_it_overrides_a_method():
    class Named(Product):
        pass

    class Tied(Product):
        def minimize(self, cost):
            return np.tile(self.factors[0].minimize(cost[:2] + cost[2:]), 2)

    assert len(Named(MSet(2, 1), MSet(2, 1))._factors) == 2
    assert Tied(MSet(2, 1), MSet(2, 1))._factors == ()
    assert Tied(MSet(2, 1), MSet(2, 1))._kernel() is None
