"""Numbers of subjects, for --T and --look: one, or a range of them."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import click

MOST_HORIZONS = 1000
FORM = "FIRST:LAST:STEP, as in 100:1000:100"


class Horizon(click.types.IntParamType):
    """For a command that takes only one."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if ":" in str(value):
            self.fail(f"{value} is a range, and this command takes one horizon.", param, ctx)
        return super().convert(value, param, ctx)


class Horizons(click.ParamType):  # type: ignore[type-arg]
    """N, or FIRST:LAST:STEP with both ends included. The step is 1 if it is left out."""

    name = "horizons"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return _spanned(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _spanned(text: str) -> Sequence[int]:
    if not re.fullmatch(r"\s*[+-]?\d[\d_]{0,17}\s*(:\s*-?\d{1,18}\s*){0,2}", text):
        raise ValueError(f"{text!r} is not a whole number, or a range {FORM}.")
    first, *rest = map(int, text.split(":"))
    last, step, *_ = *(rest or [first]), 1
    if last < first or step < 1:
        raise ValueError(f"The range {text} must rise. Write {FORM}.")
    if len(rest) == 2 and step > last:
        raise ValueError(f"The step comes last in a range. Did you mean {first}:{step}:{last}?")
    return range(first, last + 1, step)


def in_order(
    ctx: click.Context, param: click.Parameter, ranges: Sequence[Sequence[int]]
) -> tuple[int, ...]:
    if (count := sum(map(len, ranges))) > MOST_HORIZONS:
        what = "looks" if param.name == "look" else "horizons"
        raise click.BadParameter(
            f"That is {count:,} {what}, and the limit is {MOST_HORIZONS:,}. Take a longer step."
        )
    return tuple(chain.from_iterable(ranges))


def flattened(
    ctx: click.Context, param: click.Parameter, ranges: Sequence[Sequence[int]]
) -> tuple[int, ...]:
    """Each horizon once, in the order given."""
    return tuple(dict.fromkeys(in_order(ctx, param, ranges)))
