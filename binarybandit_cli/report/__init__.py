"""A design and its operating characteristics, as one page for a protocol."""
