"""Reading tables of losses."""
