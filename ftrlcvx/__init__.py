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
    compare,
    read_losses,
    simulate,
)
from ftrlcvx.learners import (
    FTRL,
    LBINFV,
    Action,
    CombUCB,
    Exp2,
    Learner,
    LogBarrierFTRL,
    Thompson,
    TsallisINF,
)
from ftrlcvx.regularizers import (
    Hybrid,
    LogBarrier,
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
    "FTRL",
    "LBINFV",
    "Action",
    "Adaptive",
    "CombUCB",
    "Comparison",
    "Corrupted",
    "ExactSolver",
    "Exp2",
    "FastSolver",
    "Hybrid",
    "KernelError",
    "Learner",
    "LogBarrier",
    "LogBarrierFTRL",
    "NegativeEntropy",
    "Phased",
    "Regularizer",
    "Replay",
    "Report",
    "Run",
    "Separable",
    "Solution",
    "SolverError",
    "Stochastic",
    "Thompson",
    "Tsallis",
    "TsallisINF",
    "compare",
    "kernel",
    "read_losses",
    "simulate",
    "verify",
]
