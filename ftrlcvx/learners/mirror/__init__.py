"""Online mirror descent, and the published methods that are made of it."""
