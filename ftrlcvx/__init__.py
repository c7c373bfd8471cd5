"""Exact hybrid-regularizer FTRL for combinatorial semi-bandits.

Action sets are in the `polytopes` package. What you need only to extend the toolkit is in the
subpackages: `ftrlcvx.learners`, `ftrlcvx.experiments` and `ftrlcvx.verification`.
"""

from ftrlcvx import _release
from ftrlcvx.experiments import (
    Adaptive,
    Comparison,
    Corrupted,
    Phased,
    Replay,
    Run,
    Stochastic,
    Switching,
    compare,
    read_losses,
    simulate,
    sweep,
)
from ftrlcvx.learners import (
    BROAD,
    ESCB,
    FTPL,
    FTRL,
    LBINFV,
    SAO,
    SAPO,
    Action,
    CombUCB,
    DelayedFTRL,
    Exp2,
    EXP3PlusPlus,
    GaussianThompson,
    Greedy,
    Learner,
    LogBarrierFTRL,
    MirrorDescent,
    ScaleFreeFTRL,
    Thompson,
    TsallisINF,
)
from ftrlcvx.regularizers import (
    Convex,
    Hybrid,
    LogBarrier,
    Mapped,
    NegativeEntropy,
    Regularizer,
    Separable,
    Tsallis,
)
from ftrlcvx.solvers import ExactSolver, FastSolver, Solution, SolverError
from ftrlcvx.verification import Report, verify
from polytopes import KernelError, kernel

__version__ = _release.RELEASE

__all__ = [
    "BROAD",
    "ESCB",
    "FTPL",
    "FTRL",
    "LBINFV",
    "SAO",
    "SAPO",
    "Action",
    "Adaptive",
    "CombUCB",
    "Comparison",
    "Convex",
    "Corrupted",
    "DelayedFTRL",
    "EXP3PlusPlus",
    "ExactSolver",
    "Exp2",
    "FastSolver",
    "GaussianThompson",
    "Greedy",
    "Hybrid",
    "KernelError",
    "Learner",
    "LogBarrier",
    "LogBarrierFTRL",
    "Mapped",
    "MirrorDescent",
    "NegativeEntropy",
    "Phased",
    "Regularizer",
    "Replay",
    "Report",
    "Run",
    "ScaleFreeFTRL",
    "Separable",
    "Solution",
    "SolverError",
    "Stochastic",
    "Switching",
    "Thompson",
    "Tsallis",
    "TsallisINF",
    "compare",
    "kernel",
    "read_losses",
    "simulate",
    "sweep",
    "verify",
]
