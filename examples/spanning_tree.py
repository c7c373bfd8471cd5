"""A spanning tree: learn which links to broadcast over, from the packets lost on those used."""

import networkx as nx
import numpy as np

import ftrlcvx
import polytopes


def main():
    network = nx.wheel_graph(6)
    # Unknown to the learner: the links at the hub, node 0, rarely drop a packet.
    drop_rates = np.array([0.1 if 0 in link else 0.7 for link in network.edges])
    trees = polytopes.SpanningTrees(network)
    learner = ftrlcvx.FTRL(trees, loss_range=(0, 1), seed=0)
    rng = np.random.default_rng(0)
    for _ in range(200):
        action = learner.select()
        assert nx.is_tree(network.edge_subgraph(action.labels))
        learner.update(action, rng.random(trees.dim) < drop_rates)

    for link, rate, chance in zip(trees.labels, drop_rates, action.marginals, strict=True):
        print(f"link {link} drops {rate:.0%} and is used with probability {chance:.2f}")


if __name__ == "__main__":
    main()
