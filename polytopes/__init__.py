"""Sets of 0/1 actions and their convex hulls: oracles, descriptions, decompositions and draws."""

from polytopes._base import Polytope
from polytopes._cardinality import AtMost, Hypercube, MSet
from polytopes._decomposition import Decomposition
from polytopes._description import Description
from polytopes._errors import OracleError, OutsideError
from polytopes._oracle import from_oracle
from polytopes._paths import Paths
from polytopes._vertices import from_vertices

__all__ = [
    "AtMost",
    "Decomposition",
    "Description",
    "Hypercube",
    "MSet",
    "OracleError",
    "OutsideError",
    "Paths",
    "Polytope",
    "from_oracle",
    "from_vertices",
]
