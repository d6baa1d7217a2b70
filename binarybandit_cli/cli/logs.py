"""What the commands on a subject log share."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from . import options
from .usage import File

trial_options = options.together(
    click.argument(
        "files", metavar="[DESIGN] [LOG]", nargs=-1, type=File("Counts go after analyze's --state.")
    ),
    click.option("--design", metavar="NAME", help=f"{options.NAMED} In place of a design file."),
    options.horizon("That design's number of subjects."),
    options.priors(None),
    options.conduct,
    *(
        click.option(
            f"--{name}-column",
            default=name,
            metavar="NAME",
            help=f"The log's column for the {name}.  [default: {name}]",
        )
        for name in ("subject", "arm", "outcome")
    ),
    click.option(
        "--arm-labels",
        nargs=2,
        default=("C", "D"),
        metavar="C D",
        help="How the log spells the arms.",
    ),
    click.option(
        "--success",
        multiple=True,
        metavar="CODE",
        help="How the log spells a success; * is any other value. Repeats. Needed with "
        "--outcome-column.  [default: 1, yes or true]",
    ),
    click.option(
        "--failure",
        multiple=True,
        metavar="CODE",
        help="Likewise a failure.  [default: 0, no or false]",
    ),
    click.option(
        "--missing", multiple=True, metavar="CODE", help="Likewise an outcome that will never come."
    ),
)


date_options = options.together(
    click.option(
        "--enrolled-column",
        metavar="NAME",
        help="The log's column for the date or time of enrolment, in ISO 8601.",
    ),
    click.option(
        "--known-column",
        metavar="NAME",
        help="Likewise for when the outcome became known. Those enrolled strictly later saw it.",
    ),
)


def export_journal(journal: str, out: str) -> None:
    from io import StringIO

    from ..runtime.files import new_file
    from ..trial.journal import journal_records
    from ..trial.journal_file import read_journal
    from .render.output import write_records

    write_records(journal_records(read_journal(journal)), "csv", text := StringIO())
    with new_file(out) as file:
        file.write(text.getvalue().encode())


def require_exportable(journal: str | None, out: str) -> None:
    if journal is None:
        raise InputError("--journal-csv writes out a journal. Name it with --journal.")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists. Choose another name for --journal-csv.")


def trial_arguments(settings: dict[str, Any], needs_log: bool = True) -> dict[str, Any]:
    """The settings as the library takes them. With no log named, it is stdin."""
    from ..trial.form import LogFormat

    files = list(settings.pop("files"))
    if settings["design"] is None and files:
        settings["design"] = Path(files.pop(0))
    if not files and needs_log and sys.stdin and not sys.stdin.isatty():
        files = ["-"]
    if settings["design"] is None or len(files) > 1:
        raise InputError("Give a design file or --design NAME, and then one log.")
    if needs_log and not files:
        raise InputError("The log is missing. Name it after the design, or pipe it in.")
    form = LogFormat(
        **{
            field.name: settings.pop(field.name)
            for field in fields(LogFormat)
            if field.name in settings
        }
    )
    return settings | {"form": form, "log": files[0] if files else None}


correct_option = click.option(
    "--correct",
    metavar="ID",
    multiple=True,
    help="Take this subject's outcome from the log, though the journal has corrected it. Repeats.",
)
