"""The solver for two arms and immediate outcomes, which keeps a band of advantages."""
