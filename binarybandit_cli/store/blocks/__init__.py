"""The layout of three-arm designs: a mask for each state."""
