"""Minimising a separable convex function over mixtures of the vertices that an oracle gives."""
