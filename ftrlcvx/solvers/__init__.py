"""Solvers for one FTRL step."""

from ftrlcvx.solvers._exact import ExactSolver
from ftrlcvx.solvers._solution import Solution, SolverError

__all__ = ["ExactSolver", "Solution", "SolverError"]
