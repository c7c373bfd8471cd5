"""How regret grows with the delay of the feedback, for the hybrid and for a method made for delay.

Interrupt it and run it again: it goes on from the runs that it has kept in the folder "delay".
"""

from functools import partial

from ftrlcvx import FTRL, DelayedFTRL, FastSolver, Stochastic, sweep
from polytopes import MSet

arms = MSet(8, 1)
results = sweep(
    lambda delay: {"delay": delay},
    {"delay": [0, 10, 100, 1000]},
    learners={
        "FTRL": partial(FTRL, arms, solver=FastSolver),
        "DelayedFTRL": partial(DelayedFTRL, arms, solver=FastSolver),
    },
    environment=Stochastic([-0.25] + [0.25] * 7),
    horizon=10_000,
    runs=5,
    seed=0,
    output="delay",
)
print(results)
results.plot(log=True).savefig("delay.png")
