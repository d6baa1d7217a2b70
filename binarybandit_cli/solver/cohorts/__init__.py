"""The solver for cohorts, delays and looks: a dense recursion on values, a cohort at a time."""
