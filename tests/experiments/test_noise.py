import numpy as np
import pytest
from scipy import stats

from ftrlcvx.experiments import Gaussian, Stochastic, TwoPoint, Uniform
from tests.experiments.helpers import draw

MEANS = np.array([-0.75, 0.125, 1.0])
ROUNDS = 40_000


@pytest.mark.parametrize(
    "noise", [TwoPoint(), TwoPoint(-1, 7), Uniform(2), Uniform(0.5, relative=True), Gaussian(1, 1)]
)
def test_losses_average_to_their_means(noise):
    losses, _ = draw(Stochastic(MEANS, noise), [ROUNDS])
    assert (abs(losses.mean(axis=0) - MEANS) <= 4 * losses.std(axis=0) / ROUNDS**0.5).all()


def test_two_point_losses_are_exactly_the_two_points():
    losses, _ = draw(Stochastic([0.2], TwoPoint(0.1, 0.3)), [100])
    assert set(losses.ravel()) == {0.1, 0.3}


def test_coordinates_are_independent():
    losses, _ = draw(Stochastic([0, 0]), [ROUNDS])
    assert abs(np.corrcoef(losses.T)[0, 1]) < 4 / ROUNDS**0.5


@pytest.mark.parametrize(
    ("noise", "low", "width"), [(Uniform(2), 8, 4), (Uniform(0.5, relative=True), 5, 10)]
)
def test_uniform_losses_fill_their_interval_evenly(noise, low, width):
    losses, _ = draw(Stochastic([10], noise), [ROUNDS])
    assert stats.kstest(losses.ravel(), stats.uniform(low, width).cdf).pvalue > 1e-3


def test_gaussian_losses_are_normal_up_to_the_cutoff():
    losses, _ = draw(Stochastic([1], Gaussian(0.5, cutoff=2)), [ROUNDS])
    assert (losses.min(), losses.max()) == (0, 2)
    assert np.mean(losses < 1.5) == pytest.approx(stats.norm.cdf(1), abs=0.01)


def test_any_function_of_the_means_and_a_generator_is_a_noise():
    losses, _ = draw(Stochastic([3.0], lambda means, rng: rng.poisson(means)), [ROUNDS])
    assert losses.var() == pytest.approx(3, rel=0.05)


def test_a_noise_cannot_change_the_means():
    def in_place(means, rng):
        means += 1
        return means

    with pytest.raises(ValueError, match="read-only"):
        draw(Stochastic([0.0], in_place), [1])


def test_a_noise_that_returns_one_row_for_a_block_is_refused():
    with pytest.raises(ValueError, match=r"one loss per mean, of shape \(5, 2\)"):
        draw(Stochastic([0, 0], lambda means, rng: rng.random(2)), [5])


def test_a_mean_that_two_points_cannot_have_is_refused():
    with pytest.raises(ValueError, match=r"between -1.0 and 1.0.*one is 12.0.*noise="):
        Stochastic([0, 12])


@pytest.mark.parametrize("noise", ["gaussian", 0.1, TwoPoint])
def test_what_is_not_a_noise_is_refused(noise):
    with pytest.raises(TypeError, match="noise must be"):
        Stochastic([0], noise)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (TwoPoint, (1, 1)),
        (TwoPoint, (0, np.inf)),
        (Uniform, (-1,)),
        (Uniform, ("1",)),
        (Gaussian, (np.nan,)),
        (Gaussian, (1, 0)),
    ],
)
def test_impossible_parameters_are_refused(kind, arguments):
    with pytest.raises((TypeError, ValueError), match="must be"):
        kind(*arguments)


def test_text_is_not_taken_for_a_flag():
    with pytest.raises(TypeError, match="relative must be True or False"):
        Uniform(0.1, relative="no")
