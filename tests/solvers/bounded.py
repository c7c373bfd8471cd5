"""Sets whose rows do not imply x <= 1, and steps on them that are built backwards."""

import itertools

import mpmath as mp
import networkx as nx
import numpy as np

import polytopes
from tests.solvers.problems import REGULARIZERS


def assignment(side, total):
    ones, identity = np.ones((1, side)), np.eye(side)
    rows = np.vstack([np.kron(identity, ones), np.kron(ones, identity)])
    return polytopes.from_constraints(A_eq=rows, b_eq=np.full(2 * side, total), integral=True)


def nested_quotas(depth, leaf=4):
    """Blocks of `leaf` coordinates, pairs of blocks, and so on, each with a tighter share."""
    dim, rows, sides = leaf * 2**depth, [], []
    for level in range(depth + 1):
        rows.extend(np.kron(np.eye(dim // (leaf * 2**level)), np.ones(leaf * 2**level)))
        sides += [round(2 * 1.7**level)] * (dim // (leaf * 2**level))
    return polytopes.from_constraints(A_ub=rows, b_ub=sides, integral=True)


def flows():
    """Unit flows with cycles, through a one-way chain of three links that has a bypass."""
    graph = nx.DiGraph([(0, 1), (1, 2), (2, 3), (3, 4), (0, 5), (5, 4), (4, 1), (5, 0), (1, 5)])
    graph.add_edges_from([(4, 6), (4, 7), (7, 6), (6, 7), (6, 8), (7, 8), (8, 4)])
    rows = nx.incidence_matrix(graph, range(9), oriented=True)
    return polytopes.from_constraints(A_eq=rows, b_eq=[-1, *[0] * 7, 1], integral=True)


SETS = {
    "assignment": lambda: assignment(4, 2),
    "quotas": lambda: nested_quotas(2, leaf=3),
    "flows": flows,
}


def actions_of(polytope):
    rows = polytope.description()
    cube = np.array(list(itertools.product([0.0, 1.0], repeat=polytope.dim)))
    equal, less = cube @ rows.A_eq.T == rows.b_eq, cube @ rows.A_ub.T <= rows.b_ub
    return cube[equal.all(axis=1) & less.all(axis=1)]


@mp.workdps(150)
def bounded_step(polytope, actions, name, rng):
    """Return a cost, weights and the minimiser, which lies on a face where some bounds bind."""
    _, derivative, least = REGULARIZERS[name]
    rows, dim = polytope.description(), polytope.dim
    normal = rows.A_eq.T @ rng.integers(-1000, 1000, rows.b_eq.size)
    limits = np.vstack([np.eye(dim) * (name != "hybrid"), rows.A_ub.toarray()])
    sides, first = np.concatenate([np.ones(dim), rows.b_ub]), actions[rng.integers(len(actions))]
    for row in rng.permutation(np.flatnonzero(limits @ first == sides))[: rng.integers(1, dim)]:
        face = actions[actions @ limits[row] == sides[row]]
        if face.any(axis=0).all() and (name != "hybrid" or not face.all(axis=0).any()):
            actions, normal = face, normal - limits[row] * rng.choice([0, 1e-3, 1, 50])
    actions = rng.permutation(actions)
    seen = np.cumsum(actions, axis=0), np.cumsum(1 - actions, axis=0)
    actions = actions[
        ((seen[0] == 1) & (actions == 1) | (seen[1] == 1) & (actions == 0)).any(axis=1)
    ]
    shares = [mp.mpf(least) ** (rng.random() ** 0.5) for _ in actions]
    for heavy in rng.integers(len(actions), size=rng.integers(1, 3)):
        shares[heavy] = mp.mpf(1)
    x = [mp.fdot(shares, column) / mp.fsum(shares) for column in actions.T]
    weights = np.exp(rng.normal(size=dim)) if rng.random() < 0.5 else np.ones(dim)
    cost = [float(normal[i] - mp.mpf(weights[i]) * derivative(x[i])) for i in range(dim)]
    return np.array(cost), weights, np.array(x, dtype=float)
