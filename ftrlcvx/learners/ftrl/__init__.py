"""Follow the regularized leader, its parts, and the published methods that are made of them."""
