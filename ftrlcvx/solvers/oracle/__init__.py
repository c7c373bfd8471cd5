"""Solving a step from the oracle alone, by generating vertices."""
