"""Spanning trees: the set, and the flows that test a point, split a step and draw a tree."""
