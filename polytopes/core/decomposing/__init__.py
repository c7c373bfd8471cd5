"""Writing a point as a mixture of actions: by peeling faces, or by projecting with the oracle."""
