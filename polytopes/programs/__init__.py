"""Sets given by linear constraints, and their oracle, HiGHS."""
