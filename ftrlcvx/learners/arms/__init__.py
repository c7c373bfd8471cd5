"""Methods that are defined only for one arm in each round."""
