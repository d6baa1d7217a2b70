"""A running or finished trial, from its subject log."""
