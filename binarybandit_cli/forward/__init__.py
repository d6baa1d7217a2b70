"""Push probability through a design, to the law of the state in which a trial ends."""
