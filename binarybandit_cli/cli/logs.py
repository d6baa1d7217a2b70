"""What the commands on a subject log share."""

import os
import re
import sys
from dataclasses import fields
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from . import options
from .usage import Command, File

LABELS = "--arm-labels"


class TrialCommand(Command):
    """Click has no flag with any number of values, so each label gets the flag to itself."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        places = [at for at, word in enumerate(args) if word.partition("=")[0] == LABELS]
        if len(places) > 1:
            ctx.fail(f"{LABELS} is given {len(places)} times. Give it once, with every label.")
        for at in places:
            words = args[at].split("=", 1)[1:] + args[at + 1 :]
            if labels := _labels_in(words):
                args = [*args[:at], *(f"{LABELS}={x}" for x in labels), *words[len(labels) :]]
        return super().parse_args(ctx, args)


def _labels_in(words: list[str]) -> list[str]:
    """Two, or one with commas; and then any more, up to a flag or a file."""

    def is_label(word: str) -> bool:
        is_file = os.path.exists(word) and not os.path.isdir(word)
        return not (is_file or re.search(r"^-(\D|$)|\.(csv|tsv|txt|h5|hdf5)$", word, re.I))

    words = list(takewhile(lambda word: not word.startswith("--"), words))
    sure = 1 if words and "," in words[0] else 2
    return [*words[:sure], *takewhile(is_label, words[sure:])]


trial_options = options.together(
    click.argument(
        "files", metavar="[DESIGN] [LOG]", nargs=-1, type=File("Counts go after analyze's --state.")
    ),
    click.option("--design", metavar="NAME", help=f"{options.NAMED} In place of a design file."),
    options.horizon("That design's number of subjects."),
    click.option(
        "--arms",
        type=int,
        metavar="K",
        help="Its number of arms, up to 100.  [default: one for each label or prior, or 2]",
    ),
    options.priors(None),
    options.prior_arm,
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
        LABELS,
        multiple=True,
        default=("C", "D"),
        metavar="LABEL...",
        help="How the log spells the arms, with blanks or commas between.  [default: C D E ...]",
    ),
    click.option(
        "--control-arm",
        metavar="LABEL",
        help="The label or number of the arm to compare the others with.  [default: the first]",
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


def is_design_file(path: str) -> bool:
    from h5py import is_hdf5

    return os.path.isfile(path) and os.access(path, os.R_OK) and bool(is_hdf5(path))


def trial_arguments(settings: dict[str, Any], needs_log: bool = True) -> dict[str, Any]:
    """The settings as the library takes them. With no log named, it is stdin."""
    from ..trial.form import LogFormat

    files = list(settings.pop("files"))
    if len(files) == 2 and not is_design_file(files[0]) and is_design_file(files[1]):
        raise InputError(f"Name the design first, and then the log: {files[1]} {files[0]}")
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
