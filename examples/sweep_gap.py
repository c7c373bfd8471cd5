"""How regret depends on the gap between the best coordinates and the rest."""

from functools import partial

from ftrlcvx import FTRL, CombUCB, FastSolver, Stochastic, Thompson, sweep
from polytopes import MSet

actions = MSet(10, 5)
learners = {
    "hybrid": partial(FTRL, actions, solver=FastSolver),
    "CombUCB": partial(CombUCB, actions),
    "Thompson": partial(Thompson, actions),
}


def experiment(gap):
    return {"environment": Stochastic([-gap / 2] * 5 + [gap / 2] * 5)}


gaps = [0.01, 0.03, 0.1, 0.3, 1.0]
results = sweep(experiment, {"gap": gaps}, learners=learners, horizon=10_000, runs=5, seed=0)
print(results)
results.plot(log=True).savefig("gap.png")
