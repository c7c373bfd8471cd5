"""Solvers of the hybrid step, right and wrong, that share no code with the library's."""

import math

import cvxpy as cp
import numba
import numpy as np


@numba.njit
def _coordinate(price, gamma):
    """Solve price - 1 / (2 sqrt x) - gamma log(1 - x) = 0 by bisection on log(x / (1 - x))."""
    low, high = -100.0, 100.0
    for _ in range(60):
        middle = (low + high) / 2
        odds = math.exp(middle)
        if price - 0.5 * math.sqrt(1 + 1 / odds) + gamma * math.log1p(odds) < 0:
            low = middle
        else:
            high = middle
    return 1 / (1 + math.exp(-low))


@numba.njit
def _coordinates(prices, gamma):
    x = np.empty_like(prices)
    for i in range(prices.size):
        x[i] = _coordinate(prices[i], gamma)
    return x


def on_cube(cost, gamma=1.0, constant=-1.0):
    return _coordinates(cost + gamma * constant, gamma)


def multiplier(cost, m, gamma=1.0):
    low, high = -cost.max() - 200, -cost.min() + 200
    while low < (middle := (low + high) / 2) < high and high - low > 1e-14:
        if _coordinates(cost + middle, gamma).sum() > m:
            low = middle
        else:
            high = middle
    return low


def on_mset(cost, m, gamma=1.0):
    return _coordinates(cost + multiplier(cost, m, gamma), gamma)


def newton(cost, m, start, steps):
    """Take some Newton steps on the multiplier; return x and the multiplier reached."""
    for _ in range(steps):
        x = _coordinates(cost + start, 1.0)
        rest = 1 - x
        response = np.sum(rest / (0.25 * rest * x**-1.5 + 1))
        start += np.clip((x.sum() - m) / max(response, 1e-12), -10, 10)
    return _coordinates(cost + start, 1.0), start


def two_newton_steps(cost, m):
    return newton(cost, m, -np.sort(cost)[m - 1 : m + 1].mean(), steps=2)[0]


class WarmNewton:
    """Right from a cold start and along a run, but lost after a jump in the cost."""

    def __init__(self, m):
        self.m, self.start = m, None

    def __call__(self, cost):
        if self.start is None:
            self.start = multiplier(cost, self.m)
        x, self.start = newton(cost, self.m, self.start, steps=8)
        return x


class NearbyCache:
    """Returns the last answer if the cost has hardly changed."""

    def __init__(self, m):
        self.m, self.cost, self.x = m, None, None

    def __call__(self, cost):
        if self.cost is None or not np.allclose(cost, self.cost, rtol=1e-5, atol=1e-2):
            self.cost, self.x = cost, on_mset(cost, self.m)
        return self.x


class RoundedCache:
    """Remembers every answer, under the cost rounded to one decimal."""

    def __init__(self, m):
        self.m, self.answers = m, {}

    def __call__(self, cost):
        return self.answers.setdefault(cost.round(1).tobytes(), on_mset(cost, self.m))


def plain_cvxpy(d, m):
    x, cost = cp.Variable(d), cp.Parameter(d)
    objective = cost @ x - cp.sum(cp.sqrt(x)) - cp.sum(cp.entr(1 - x))
    problem = cp.Problem(cp.Minimize(objective), [cp.sum(x) == m])

    def solve(values):
        cost.value = values
        with np.errstate(invalid="ignore"):  # cvxpy takes the root of its own negative answers.
            problem.solve(solver="CLARABEL")
        return x.value

    return solve
