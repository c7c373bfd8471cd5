"""The sources of losses."""
