"""An episodic MDP with known transitions: learn a policy from the losses along each trajectory."""

import numpy as np

import ftrlcvx
import polytopes
from ftrlcvx.experiments import TwoPoint

EPISODES = 16_000


def main():
    # A machine starts sound (state 0) and may wear out (state 1). Each day it is run (action 0) or
    # serviced (action 1). day[s, a, t] is the chance that action a takes state s to state t.
    day = np.array([[[0.6, 0.4], [1.0, 0.0]], [[0.0, 1.0], [0.9, 0.1]]])
    mdp = polytopes.Occupancy([day[:1], day, day, day])
    # Unknown to the learner: the chance of losing a day's output, by state and action.
    risk = np.array([[0.1, 0.7], [0.8, 0.5]])
    environment = ftrlcvx.Stochastic(
        [risk[state, action] for _, state, action in mdp.labels], TwoPoint(0, 1)
    )
    learner = ftrlcvx.FTRL(mdp, loss_range=(0, 1), solver=ftrlcvx.FastSolver, seed=0)
    run = ftrlcvx.simulate(learner, environment, EPISODES, seed=0)

    quarters = np.linspace(0, EPISODES, 5)
    added = np.diff(np.interp(quarters, [0, *run.rounds], [0, *run.regret]))
    print("regret against the best policy, in each quarter of the run:", added.round(1))
    for layer, rule in enumerate(mdp.policy(learner.marginals())):
        print(f"day {layer}: chance of a service, if sound and if worn: {rule[:, 1].round(3)}")


if __name__ == "__main__":
    main()
