"""The search loop, the constraints on it, and their use with a network."""
