"""Reading users' files."""

from polytopes._files._graphs import read_graph
from polytopes._files._names import find_node

__all__ = ["find_node", "read_graph"]
