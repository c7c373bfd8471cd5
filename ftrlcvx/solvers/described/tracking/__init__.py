"""The compiled Newton method of the fast solver."""
