"""A mixed-integer linear program, and HiGHS as the means to optimise over it."""

from dataclasses import dataclass

import highspy
import numpy as np
from scipy import sparse

from polytopes._arrays import Mask, Vector
from polytopes._description import Description
from polytopes._errors import OracleError
from polytopes._tolerances import FEASIBILITY, HIGHS_SCALE, NOISE

_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    # Not `threads`: the pool is shared by the process, and HiGHS refuses to run with another size.
    "parallel": "off",
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 0.0,
    "mip_feasibility_tolerance": FEASIBILITY,
    "primal_feasibility_tolerance": FEASIBILITY,
    "dual_feasibility_tolerance": FEASIBILITY,
    # These find good points early, which does not pay when the best one must be proved.
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}


@dataclass(frozen=True, eq=False)
class Program:
    """The points within `lower` and `upper` that meet `rows` and are whole where `integer`."""

    rows: Description
    lower: Vector
    upper: Vector
    integer: Mask

    def implied_bounds(self) -> tuple[Vector, Vector]:
        """Return the bounds, tightened by the rows that hold a single variable."""
        lower, upper = self.lower.copy(), self.upper.copy()
        rows = self.rows
        matrix = sparse.vstack([rows.A_ub, rows.A_eq, -rows.A_eq], format="csr")
        sides = np.concatenate([rows.b_ub, rows.b_eq, -rows.b_eq])
        single = np.flatnonzero(np.diff(matrix.indptr) == 1)
        columns, factors = matrix.indices[matrix.indptr[single]], matrix.data[matrix.indptr[single]]
        limits = sides[single] / factors
        np.minimum.at(upper, columns[factors > 0], limits[factors > 0])
        np.maximum.at(lower, columns[factors < 0], limits[factors < 0])
        return (
            np.where(self.integer, np.ceil(lower - FEASIBILITY), lower),
            np.where(self.integer, np.floor(upper + FEASIBILITY), upper),
        )


class Optimizer:
    """Finds best points of a program.

    Each call has a HiGHS instance of its own. So ties never depend on earlier calls, threads can
    share a set, and there is nothing that cannot be pickled.
    """

    def __init__(self, program: Program, time_limit: float) -> None:
        self._program, self._time_limit = program, time_limit
        rows = program.rows
        matrix = sparse.vstack([rows.A_eq, rows.A_ub], format="csr")
        largest = abs(matrix).max(axis=1).toarray().ravel() if matrix.nnz else np.zeros(0)
        scales = _scales(largest, 1.0, HIGHS_SCALE) if matrix.nnz else np.ones(matrix.shape[0])
        self._matrix = sparse.csc_array(sparse.diags_array(scales) @ matrix)
        self._least = scales * np.concatenate([rows.b_eq, np.full(rows.b_ub.size, -np.inf)])
        self._most = scales * np.concatenate([rows.b_eq, rows.b_ub])

    def solve(self, cost: Vector, *, relaxed: bool = False) -> Vector | None:
        """Return a point of least cost, or None if there is no point at all."""
        integer = self._program.integer & (not relaxed)
        highs = self._load(cost * _scales(np.abs(cost).max(), HIGHS_SCALE, HIGHS_SCALE), integer)
        highs.run()
        status = highs.getModelStatus()
        # Only variables in [0, 1] have a cost, so the program is never unbounded.
        if status.name in ("kInfeasible", "kUnboundedOrInfeasible"):
            return None
        if status.name == "kTimeLimit":
            raise OracleError(
                f"HiGHS found no provably best action within the time limit of "
                f"{self._time_limit:g} s: raise time_limit, or simplify the constraints"
            )
        if status.name != "kOptimal":
            raise OracleError(
                f"HiGHS stopped with the status {highs.modelStatusToString(status)!r}"
            )
        point = np.array(highs.getSolution().col_value)
        point[integer] = np.round(point[integer])
        values = self._matrix @ point
        if (np.maximum(self._least - values, values - self._most) > NOISE).any():
            raise OracleError(
                "HiGHS returned a point that breaks a constraint once it is rounded to 0/1: "
                "the coefficients span too many orders of magnitude"
            )
        return point

    def _load(self, cost: Vector, integer: Mask) -> highspy.Highs:
        highs = highspy.Highs()
        for name, value in {**_OPTIONS, "time_limit": self._time_limit}.items():
            highs.setOptionValue(name, value)
        matrix = self._matrix
        status = highs.passModel(
            matrix.shape[1],
            matrix.shape[0],
            matrix.nnz,
            int(highspy.MatrixFormat.kColwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            cost,
            self._program.lower,
            self._program.upper,
            self._least,
            self._most,
            matrix.indptr.astype(np.int32),
            matrix.indices.astype(np.int32),
            matrix.data,
            integer.astype(np.int32),
        )
        if status == highspy.HighsStatus.kError:
            raise ValueError("HiGHS refuses the constraints: a number in them is too large")
        return highs


def _scales(sizes: Vector, least: float, most: float) -> Vector:
    """Return powers of two, which cause no rounding, that bring sizes to about [least, most]."""
    _, exponents = np.frexp(sizes)
    _, wanted = np.frexp(np.clip(sizes, least, most))
    return np.ldexp(1.0, np.minimum(wanted - exponents, np.finfo(np.float64).maxexp - 1))
