"""Ad slots under a budget: learn which slots to buy each day, from the clicks of those bought."""

import numpy as np

import ftrlcvx
import polytopes

SLOTS = ["banner", "sidebar", "footer", "video", "search", "newsletter"]
PRICES = np.array([5, 3, 1, 7, 4, 2])
BUDGET = 9
CLICK_RATES = np.array([0.3, 0.7, 0.1, 0.5, 0.9, 0.6])  # unknown to the learner


def main():
    affordable = polytopes.from_constraints(A_ub=[PRICES], b_ub=[BUDGET], labels=SLOTS)
    # A click is a loss of -1. An empty slot loses 0, as does a slot that was not bought.
    learner = ftrlcvx.FTRL(affordable, loss_range=(-1, 0), seed=0)
    rng = np.random.default_rng(0)
    for _ in range(150):
        action = learner.select()
        assert PRICES @ action.vector <= BUDGET
        clicks = rng.random(len(SLOTS)) < CLICK_RATES
        learner.update(action, -1.0 * clicks)

    best = affordable.minimize(-CLICK_RATES)
    for slot, chance, wanted in zip(SLOTS, action.marginals, best, strict=True):
        print(f"{slot:<11} bought with probability {chance:.2f}{'  (best)' if wanted else ''}")


if __name__ == "__main__":
    main()
