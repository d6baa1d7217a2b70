"""Exact operating characteristics, from the law of the final state."""
