"""Kernels: code that runs as plain Python, and that numba can compile as it stands."""
