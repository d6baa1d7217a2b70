"""Run a test with many arms from each arm's totals, a cohort at a time."""
