"""Solving a step over a linear description: the conic model, the refinement, the certificate."""
