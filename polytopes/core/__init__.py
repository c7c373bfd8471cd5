"""What every action set is: the base class, descriptions and decompositions."""
