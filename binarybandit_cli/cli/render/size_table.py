"""The size that a design needs, among its neighbours."""

import click

from ...model import Requirement
from ...study.size import Size, Sizing
from .output import print_table, printable, readable


def requirement_text(requirement: Requirement) -> str:
    low, high = requirement.rates
    control = f"{low:g}" if low == high else f"{low:g} to {high:g}"
    return (
        f"power {requirement.required_power:g} for a difference of {requirement.difference:g}, "
        f"with control {control}"
    )


def _cell(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _cells(row: Size, note: str) -> list[str]:
    return [
        note,
        str(row.horizon),
        _cell(int(row.power * 1e4) / 1e4, 4),  # so that a near miss never reads as enough
        _cell(row.type_one_error, 4),
        readable("efficacy", row.efficacy, 4),
        _cell(row.successes_prior, 2),
        _cell(row.successes_mean, 2),
        _cell(row.subjects_mean, 1),
    ]


def print_sizing(sizing: Sizing) -> None:
    best, required = sizing.smallest, sizing.requirement.required_power
    rows = []
    for row in sorted([best, *sizing.neighbours, *sizing.larger], key=lambda x: x.horizon):
        note = f"{row.horizon / best.horizon - 1:+.0%}" * (row in sizing.larger)
        rows.append(_cells(row, "short" if row.power < required else note))
        rows[-1][0] += "smallest" * (row is best)
    if sizing.even:
        rows.append(_cells(sizing.even, "1:1"))
    at = f"\nat {best.theta_c:g} {best.theta_d:g}"
    header = ["", "T", "Least\npower", "Type I\nerror", "Boundaries\nfor z"]
    header += ["Successes\nover priors", "Successes" + at, "Subjects" + at]
    columns = len(header) - (len(best.efficacy or ()) < 2)  # without looks, every subject enters
    click.echo(
        f"{printable(best.design)} needs T = {best.horizon} to have "
        f"{requirement_text(sizing.requirement)}.\n"
    )
    print_table([row[:columns] for row in rows], header[:columns])
    short = [
        x for x, power in sorted(sizing.powers.items()) if x > best.horizon and power < required
    ]
    if short:
        click.echo(f"\nA larger trial can fall short, as at T = {', '.join(map(str, short))}.")
