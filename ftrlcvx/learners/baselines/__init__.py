"""The learners that FTRL is measured against, one in each file."""
