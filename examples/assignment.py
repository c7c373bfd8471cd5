"""Assignment: learn which machine should run which job, from the times of the pairs tried."""

import cvxpy as cp
import numpy as np

import ftrlcvx
import polytopes

# Mean hours of each job (row) on each machine (column), unknown to the learner.
HOURS = np.array([[2, 7, 6, 8], [6, 7, 2, 6], [7, 3, 6, 8], [8, 6, 7, 3]])


def main():
    x = cp.Variable(HOURS.shape, boolean=True)
    rules = [cp.sum(x, axis=0) == 1, cp.sum(x, axis=1) == 1, x[0, 3] == 0]
    # Every vertex of these constraints is 0/1 (Birkhoff), so they may be used as they are.
    assignments = polytopes.from_cvxpy(x, rules, integral=True)
    learner = ftrlcvx.FTRL(assignments, loss_range=(0, 10), seed=0)
    rng = np.random.default_rng(0)
    for _ in range(300):
        action = learner.select()
        learner.update(action, {pair: HOURS[pair] + rng.uniform(-2, 2) for pair in action.labels})

    print("The probability of each job (row) on each machine (column):")
    print(action.marginals.reshape(HOURS.shape).round(2))
    print("The best assignment:")
    print(assignments.minimize(HOURS.ravel()).reshape(HOURS.shape))


if __name__ == "__main__":
    main()
