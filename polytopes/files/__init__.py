"""Reading networks and models from files."""
