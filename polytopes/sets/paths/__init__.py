"""Paths through a network."""
