"""Find the design that a user asks for, with boundaries that are exact for it."""
