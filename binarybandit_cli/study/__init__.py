"""Many evaluations at once, here or on a cluster."""
