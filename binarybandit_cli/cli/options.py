"""Options that commands share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def configure(ctx: click.Context, param: click.Parameter, path: str | None) -> None:
    if path is not None and not ctx.resilient_parsing:
        from .config import apply_config

        apply_config(ctx, param, path)


def file_option(*names: str, help: str, **settings: Any) -> Decorator:
    return click.option(
        *names, type=click.Path(readable=False), metavar="FILE", help=help, **settings
    )


config = file_option(
    "--config",
    help="Read settings from this command's table in a TOML file. Flags win.",
    is_eager=True,
    expose_value=False,
    callback=configure,
)

style = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    help="How to print results; json is one object a line.  [default: table]",
)

common = together(style, config)

progress = click.option(
    "--progress/--no-progress", default=None, help="Show a progress bar.  [default: on a terminal]"
)

threads = click.option(
    "--threads", type=int, metavar="N", help="Threads to use.  [default: every CPU]"
)

computing = together(threads, progress)


def priors(default: tuple[float, float] | None, multiple: bool = False) -> Decorator:
    return together(
        *(
            click.option(
                f"--prior-{arm.lower()}",
                type=float,
                nargs=2,
                default=default,
                multiple=multiple,
                metavar="A B",
                help=f"Beta prior of arm {arm}.  [default: 1 1]",
            )
            for arm in "CD"
        )
    )


prior_arm = click.option(
    "--prior-arm",
    type=float,
    nargs=2,
    multiple=True,
    metavar="A B",
    help="Beta prior: once for all arms, or once for each.  [default: 1 1]",
)

designs = together(
    click.argument("files", metavar="[DESIGN]...", nargs=-1, type=click.Path(readable=False)),
    click.option(
        "--design",
        "names",
        multiple=True,
        metavar="NAME",
        help="A named design, or FILE.py:NAME for your own rule. Repeats.",
    ),
)


def all_designs(files: Sequence[str], names: Sequence[str]) -> Any:
    from pathlib import Path

    return list(dict.fromkeys([*map(Path, files), *names]))


horizons = click.option(
    "--T",
    "--horizon",
    "horizon",
    type=int,
    multiple=True,
    metavar="N",
    help="Number of subjects. Repeats.",
)

cases = together(
    click.option(
        "--theta",
        type=float,
        nargs=2,
        multiple=True,
        metavar="C D",
        help="True success rates. Repeats.  [default: average over the priors]",
    ),
    click.option("--null", type=float, metavar="STEP", help="Equal rates from 0 to 1."),
    click.option("--grid", type=float, metavar="STEP", help="Every pair of rates from 0 to 1."),
    click.option("--tests", is_flag=True, help="Add the rejection rates of three tests."),
    click.option(
        "--alpha", type=float, default=0.05, metavar="A", help="Their level.  [default: 0.05]"
    ),
)

force = click.option("--force/--no-force", help="Replace an existing file.")

plot = together(file_option("--plot", help="Draw a picture in a PNG, SVG or PDF file."), force)
