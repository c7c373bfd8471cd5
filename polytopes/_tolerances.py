"""The tolerances and size limits of the action sets."""

# How far a coordinate may lie from where it should, and a point from a constraint's hyperplane.
# Conic solvers stop near 1e-8, and HiGHS calls a value within 1e-6 of an integer whole.
NOISE = 1e-6

# What is left of a number, relative to its size, after a few dozen subtractions that should have
# cancelled it in float64.
ROUNDING = 1e-14

# A vector this long takes 80 MB, and a round needs several dozen of them.
MAX_DIM = 10_000_000

# A decomposition's vertices are a dense array: this many entries take 1 GiB.
MAX_DECOMPOSITION_ENTRIES = 2**27
