"""Linear algebra on the rows of a description."""
