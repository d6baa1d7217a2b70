"""Explain the usual slips on a command line, some of which Click would let through."""

import os
import re
from collections import Counter
from itertools import pairwise
from typing import Any

import click

from . import COMMANDS


def _options(command: click.Command | None) -> dict[str, click.Option]:
    options = (x for x in command.params if isinstance(x, click.Option)) if command else ()
    return {flag: option for option in options for flag in option.opts}


def _commands_with(flag: str, ctx: click.Context) -> list[str]:
    group: Any = ctx.find_root().command
    return [name for name in COMMANDS if flag in _options(group.get_command(ctx, name))]


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {} if ctx.resilient_parsing else _options(self)
        for flag, value in pairwise(args):
            if not (option := options.get(flag)) or option.is_flag:
                continue
            if value.startswith("--"):  # as when a script's variable is empty
                ctx.fail(f"{flag} needs a value, and is followed by {value.partition('=')[0]}.")
            if option.nargs > 1 and re.fullmatch(r"[\d.]+(,[\d.]*)+", value):
                ctx.fail(f"Write {flag} {option.metavar}, with blanks between and no commas.")
        try:
            if options:
                self._refuse_repeats(ctx, args)
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not (others := _commands_with(error.option_name, ctx)):
                raise
            ctx.fail(f"{error.option_name} is not for {self.name}. It is for {', '.join(others)}.")

    def _refuse_repeats(self, ctx: click.Context, args: list[str]) -> None:
        """Click would keep the last value, and drop the others in silence."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and option in self.params:
                flag = "/".join(option.opts + option.secondary_opts)
                ctx.fail(f"{flag} is given {count} times, and {self.name} takes it only once.")


class File(click.Path):
    """A file to read. A number in its place has strayed from a flag or from a state."""

    def __init__(self, hint: str) -> None:
        super().__init__(readable=False, allow_dash=True)
        self.hint = hint

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if re.fullmatch(r"\d[\d.,]*", value) and not os.path.exists(value):
            raise click.UsageError(f"{value} is not a file. {self.hint}", ctx)
        return super().convert(value, param, ctx)
