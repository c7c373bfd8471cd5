"""Sets of 0/1 actions and their convex hulls: oracles, descriptions, decompositions and draws."""

from polytopes._base import Polytope
from polytopes._cardinality import AtMost, Hypercube, MSet
from polytopes._check import check
from polytopes._check_report import CheckReport, Counterexample
from polytopes._constraints import from_constraints
from polytopes._cvxpy import from_cvxpy
from polytopes._decomposition import Decomposition
from polytopes._description import Description
from polytopes._errors import OracleError, OutsideError
from polytopes._files import read_graph
from polytopes._matchings import Matchings
from polytopes._model import Model, read_model
from polytopes._oracle import from_oracle
from polytopes._paths import Paths
from polytopes._product import Product
from polytopes._rankings import Rankings
from polytopes._spanning_trees import SpanningTrees
from polytopes._vertices import from_vertices

__all__ = [
    "AtMost",
    "CheckReport",
    "Counterexample",
    "Decomposition",
    "Description",
    "Hypercube",
    "MSet",
    "Matchings",
    "Model",
    "OracleError",
    "OutsideError",
    "Paths",
    "Polytope",
    "Product",
    "Rankings",
    "SpanningTrees",
    "check",
    "from_constraints",
    "from_cvxpy",
    "from_oracle",
    "from_vertices",
    "read_graph",
    "read_model",
]
