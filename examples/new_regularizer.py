"""Try a new regularizer: write it down, check a step, and race it against the hybrid."""

import cvxpy as cp
import numpy as np

import ftrlcvx
import polytopes

# It treats choosing a coordinate and leaving it out alike. The derivatives are derived.
SYMMETRIC = ftrlcvx.Separable(lambda x: -cp.sqrt(x) - cp.sqrt(1 - x))


def main():
    actions = polytopes.MSet(10, 5)
    step = ftrlcvx.ExactSolver(actions, SYMMETRIC).solve(np.linspace(-100, 100, 10))
    print(f"One step: x runs from {step.x.min():.3g} to {step.x.max():.6f}, gap {step.gap:.1g}")

    environment = ftrlcvx.Stochastic([-0.25] * 5 + [0.25] * 5)
    for regularizer in (ftrlcvx.Hybrid(), SYMMETRIC):
        learner = ftrlcvx.FTRL(actions, regularizer, solver=ftrlcvx.FastSolver, audit=100, seed=0)
        run = ftrlcvx.simulate(learner, environment, 1000, seed=0)
        print(
            f"{regularizer!r}: regret {run.regret[-1]:.1f} after {run.rounds[-1]} rounds, "
            f"audited steps within {learner.worst_audit_error:.1g}"
        )


if __name__ == "__main__":
    main()
