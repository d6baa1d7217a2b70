"""The forward pass under a schedule, a cohort at a time: the transpose of its solver."""
