"""Read and write users' delimited text."""
