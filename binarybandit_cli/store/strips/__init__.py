"""The layout of two-arm designs: a switch point for each row."""
