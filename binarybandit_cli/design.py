"""The one type of a design."""
