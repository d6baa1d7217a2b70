"""What a dry run prints."""

from typing import Any

import click

from .output import emit


def print_costs(job: str, costs: dict[str, Any], style: str) -> None:
    emit([costs], style)
    if style == "table" and not costs["fits"]:
        verdict = "may" if costs["fits"] is None else "will"
        click.echo(f"\nThis {job} {verdict} not fit in the memory that is available here.")
