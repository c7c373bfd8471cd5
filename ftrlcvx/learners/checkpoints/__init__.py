"""Storing a learner, and telling whose a stored one is."""
