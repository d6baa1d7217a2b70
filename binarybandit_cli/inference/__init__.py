"""Tests that allow for the design."""
