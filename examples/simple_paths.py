"""All simple paths of a small cyclic network, including the detours that `Paths` leaves out."""

import networkx as nx
import numpy as np

import ftrlcvx
import polytopes

SOURCE, TARGET = "home", "work"
# Each two-way road, with the minutes on the map and the mean minutes in today's traffic.
ROADS = [
    ("home", "mill", 2, 9),
    ("home", "park", 6, 2),
    ("mill", "park", 1, 1),
    ("mill", "work", 9, 2),
    ("park", "work", 2, 9),
]


def main():
    town = nx.DiGraph()
    for u, v, mapped, actual in ROADS:
        town.add_edges_from([(u, v), (v, u)], mapped=mapped, actual=actual)
    minutes = np.array([actual for _, _, actual in town.edges(data="actual")])

    routes = list(nx.all_simple_edge_paths(town, SOURCE, TARGET))
    rows = [[edge in route for edge in town.edges] for route in routes]
    every = polytopes.from_vertices(rows, labels=town.edges)
    downhill = polytopes.Paths(town, SOURCE, TARGET, weight="mapped")
    print(f"Paths drops {downhill.dropped}.")
    print(f"Its best route takes {minutes @ downhill.minimize(minutes):g} minutes.")
    print(f"The best of all {len(routes)} takes {minutes @ every.minimize(minutes):g}.")

    learner = ftrlcvx.FTRL(every, loss_range=(0, 10), seed=0)
    rng = np.random.default_rng(0)
    for _ in range(200):
        action = learner.select()
        learner.update(action, minutes + rng.uniform(-1, 1, every.dim))

    for edge, chance in zip(every.labels, action.marginals, strict=True):
        if chance > 0:
            print(f"{edge[0]} to {edge[1]}: probability {chance:.2f}")


if __name__ == "__main__":
    main()
