"""Options that commands share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from .ranges import Horizon, Horizons, flattened, in_order
from .usage import File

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
                help=f"Beta prior of arm {arm}.{' Repeats.' * multiple}  [default: 1 1]",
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

NAMED = "A design as NAME or NAME:KEY=VALUE (see bb evaluate --list), or your own as FILE.py:NAME."
STATE = "successes and failures on arm C, then on arm D"

design_file = click.argument("path", metavar="DESIGN", type=File("Name a design file first."))


def designs(hint: str) -> Decorator:
    return together(
        click.argument("files", metavar="[DESIGN]...", nargs=-1, type=File(hint)),
        click.option("--design", "names", multiple=True, metavar="NAME", help=f"{NAMED} Repeats."),
    )


def all_designs(files: Sequence[str], names: Sequence[str]) -> Any:
    from pathlib import Path

    return list(dict.fromkeys([*map(Path, files), *names]))


def horizon(help: str, **settings: Any) -> Decorator:
    """If it may repeat, it takes ranges too, and the command gets a tuple of horizons."""
    if settings.get("multiple"):
        help += " FIRST:LAST:STEP is a range, with both ends."
        settings |= {"type": Horizons(), "callback": flattened}
    settings.setdefault("type", Horizon())
    return click.option("-T", "--T", "--horizon", "horizon", metavar="N", help=help, **settings)


horizons = horizon("Number of subjects. Repeats.", multiple=True)

cases = together(
    click.option(
        "--theta",
        type=float,
        nargs=2,
        multiple=True,
        metavar="C D",
        help="True success rates. Repeats.  [default: average over the priors]",
    ),
    click.option(
        "--null",
        type=float,
        metavar="STEP",
        help="Equal rates 0, STEP, ... 1 on both arms. A STEP of 0.01 is usual.",
    ),
    click.option(
        "--grid", type=float, metavar="STEP", help="Every pair of the rates 0, STEP, ... 1."
    ),
    click.option("--tests", is_flag=True, help="Add the rejection rates of four tests."),
    click.option(
        "--unconditional",
        is_flag=True,
        help="As --tests, with the unconditional test even past T = 500.",
    ),
    click.option(
        "--interval", is_flag=True, help="Add the exact interval's coverage and mean width."
    ),
    click.option(
        "--level", default=0.95, show_default=True, metavar="P", help="The level of --interval."
    ),
)

drifts = click.option(
    "--drift",
    type=float,
    multiple=True,
    metavar="X",
    help="Both rates rise by X over the trial. Repeats.",
)

force = click.option("--force/--no-force", help="Replace an existing file.")

plot = together(file_option("--plot", help="Draw a picture in a PNG, SVG or PDF file."), force)

dry_run = click.option("--dry-run", is_flag=True, help="Only estimate the time and memory.")

target = click.option(
    "--power",
    type=float,
    metavar="P",
    help="The target that --plot marks on the power.  [default: a file's, or 0.8]",
)

schedule = together(
    click.option(
        "--cohort", type=int, metavar="B", help="Subjects enter in cohorts of B.  [default: 1]"
    ),
    click.option(
        "--delay",
        type=int,
        metavar="N",
        help="A cohort sees only the cohorts that ended N subjects before it.  [default: 0]",
    ),
)

stopping = together(
    click.option(
        "--look",
        type=Horizons(),
        callback=in_order,
        multiple=True,
        metavar="N",
        help="An interim analysis of the first N subjects, which may stop the trial. Repeats, "
        "and takes FIRST:LAST:STEP.",
    ),
    click.option("--one-sided", is_flag=True, help="Test only whether D is better."),
    click.option("--alpha", type=float, metavar="A", help="The tests' level.  [default: 0.05]"),
    click.option(
        "--spending",
        type=click.Choice(["obrien-fleming", "pocock"], case_sensitive=False),
        help="How alpha is spent over the looks.  [default: obrien-fleming]",
    ),
    click.option(
        "--efficacy",
        type=float,
        multiple=True,
        metavar="Z",
        help="In its place, a boundary for z: once for each look, and once for the end.",
    ),
    click.option(
        "--futility", type=float, metavar="Z", help="One-sided: stop at a look if z is at most Z."
    ),
    click.option(
        "--stop-if-best",
        type=float,
        metavar="X",
        help="In place of boundaries, decide for an arm whose P(best) is at least X.",
    ),
)

conduct = together(schedule, stopping)

power = together(
    click.option("--power", type=float, metavar="P", help="The power that the test must have."),
    click.option(
        "--difference", type=float, metavar="D", help="It must have it if D is this much better."
    ),
    click.option(
        "--control",
        type=float,
        nargs=2,
        metavar="LOW HIGH",
        help="The range of C's success rate in which it must have it.  [default: 0 1]",
    ),
)
