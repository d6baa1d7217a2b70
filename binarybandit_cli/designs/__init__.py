"""Allocation rules, each written once for any number of arms."""
