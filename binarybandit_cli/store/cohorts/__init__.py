"""The layout of designs for a schedule: a plan for each situation."""
