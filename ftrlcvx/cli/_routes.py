"""Ways of choosing a route link by link: all routes alike, or by a learner's marginals."""

import math
from collections import Counter

import numpy as np

from polytopes import Paths
from polytopes.support import Vector


def uniform_choice(paths: Paths) -> tuple[int, Vector]:
    """Return the number of routes, and the share of them that uses each link."""
    arcs = list(zip(*(array.tolist() for array in paths._arcs), strict=True))  # In path order.
    source, target = 0, int(paths._arcs.heads.max())
    # Python's integers, because the counts outgrow a float.
    to, onward = Counter({source: 1}), Counter({target: 1})
    for _, tail, head in arcs:
        to[head] += to[tail]
    for _, tail, head in reversed(arcs):
        onward[tail] += onward[head]
    shares = np.zeros(paths.dim)
    for link, tail, head in arcs:
        shares[link] = to[tail] * onward[head] / to[target]
    return to[target], shares


def likeliest_route(paths: Paths, marginals: Vector) -> tuple[Vector, float]:
    """Return the route that `paths.sample(marginals)` draws most often, and its probability."""
    links, tails, _ = paths._arcs
    flow = np.maximum(marginals[links], np.finfo(np.float64).tiny)
    neg_log_chance = np.zeros(paths.dim)
    neg_log_chance[links] = np.log(np.bincount(tails, flow)[tails]) - np.log(flow)
    route = paths.minimize(neg_log_chance)
    return route, math.exp(-neg_log_chance @ route)
