"""The entry point: finds commands, and turns failures and signals into exit codes."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn, cast

import click

from .. import __version__
from ..errors import BanditError, InputError
from . import COMMANDS, GROUPS
from .process import dying_by_signals, settle_environment, settle_stderr


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f".commands.{cmd_name}", __package__)
        return cast(click.Command, getattr(module, cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in GROUPS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{x.name:{width}}", x.get_short_help_str(limit=200)) for x in commands]
                )


@click.group(
    cls=Commands,
    commands=dict.fromkeys(COMMANDS),  # only their names, for suggestions after a typo
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="bb")
def bb() -> None:
    """Bayes-optimal designs for trials with success/failure outcomes.

    \b
    Example:
      bb solve --T 2000 --out design.h5
      bb lookup design.h5 412 390 37 51
    """


def fail(message: str, code: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    sys.exit(code)


def main() -> None:
    settle_stderr()
    settle_environment()
    gc.set_threshold(200_000, 50, 100)  # imports and row batches make many objects, and no cycles
    if not sys.stdout:
        fail("Standard output is closed. Send it to /dev/null instead.", 2)
    try:
        with dying_by_signals():
            bb(prog_name="bb")
    except BanditError as error:
        fail(str(error), 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        fail("There is not enough memory. Try a smaller problem, or free some memory.", 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or a full stdout fails again at exit
        fail(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.", 1)
    finally:
        gc.freeze()  # spares the collection at exit
