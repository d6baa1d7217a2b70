"""Monte Carlo with any number of arms."""
