"""The design file (docs/format.md). Only `encode` and `writer` need Numba."""
