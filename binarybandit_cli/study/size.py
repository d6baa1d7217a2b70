"""The number of subjects that a design needs for a required power."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ..design import Design
from ..designs.catalogue import CATALOGUE, COMMON, parse_design
from ..designs.resolve import DesignLike, expanded, is_named, two_arm_designs
from ..errors import InputError, PowerError
from ..evaluation.api import evaluate
from ..evaluation.cases import Pair
from ..inference.power import assess
from ..model import Requirement
from ..planning.api import solve
from ..planning.power import MOST_SUBJECTS
from ..runtime.progress import Progress, between, foretell, unwatched
from ..runtime.workers import Workers
from ..schedule import SPENDINGS, Flags, Schedule, Stopping, conduct_of, given_in
from .search import Search, normal_size

MAX_SIZE = 1000
EVEN = "alternate"
NEIGHBOURS = 4  # on each side
RUN_SUBJECTS, RUN_SIZES = 8, NEIGHBOURS  # that are clearly short, before the search goes no lower
RUN_SOLVES = 2  # that fail
LARGER = 1.1, 1.25, 1.5
PER_CUBE = 5e-5  # seconds for a search of solved designs, roughly, over its horizon cubed


@dataclass(frozen=True)
class Size:
    """One design at one horizon. docs/size.md defines the fields."""

    design: str
    horizon: int
    power: float
    type_one_error: float | None = None
    efficacy: tuple[float | None, ...] | None = None
    successes_prior: float | None = None
    theta_c: float | None = None
    theta_d: float | None = None
    successes_mean: float | None = None
    subjects_mean: float | None = None


@dataclass(frozen=True)
class Sizing:
    requirement: Requirement
    smallest: Size
    larger: list[Size]  # for `optimal`, what more subjects buy
    neighbours: list[Size]
    even: Size | None  # the smallest with 1:1 allocation, if it was sought and found
    powers: dict[int, float]  # of every horizon that was tried

    @property
    def horizon(self) -> int:
        return self.smallest.horizon


def size(
    design: DesignLike,
    *,
    power: float,
    difference: float,
    control: Pair | None = None,
    prior_c: Pair | None = None,
    prior_d: Pair | None = None,
    after: int | None = None,
    randomize: float | None = None,
    min_per_arm: int | None = None,
    compare: bool = False,
    threads: int | None = None,
    progress: Progress = unwatched,
    **flags: Unpack[Flags],
) -> Sizing:
    """The smallest horizon, in whole cohorts, at which a design's unconditional test has the power.

    Args:
        design: A name, "FILE.py:NAME" or a function. "optimal" is what `solve` finds for the power.
        power, difference, control: The power is required wherever θC is in the range `control`,
            and θD is at least `difference` above it.
        after, randomize, min_per_arm: As for `solve`, and for "optimal" only.
        compare: Find the size for 1:1 allocation too, as is always done for "optimal".
        flags: The schedule and the test: `cohort`, `delay`, `look`, `alpha` and the rest.
    """
    if len(expanded([design], 2, None)) > 1:
        raise InputError("A size is for one design. To compare all, use bb evaluate with --tests.")
    requirement = Requirement(power, difference, (0, 1) if control is None else control)
    variant = _variant(design, {"after": after, "randomize": randomize, "min-per-arm": min_per_arm})
    given = given_in(flags)
    for name in sorted(given.keys() & {"efficacy", "stop_if_best"}):
        raise InputError(
            f"Each size gets its own exact boundaries. Leave out --{name.replace('_', '-')}."
        )
    priors = {name: x for name, x in (("prior_c", prior_c), ("prior_d", prior_d)) if x is not None}
    with Workers(threads) as workers, tempfile.TemporaryDirectory() as folder:
        flags = {"spending": SPENDINGS[0], **given}  # type: ignore[typeddict-item]
        sizer = Sizer(requirement, priors, flags, workers, Path(folder), progress)
        if variant is not None:
            sizing = sizer.optimal(str(design), variant)
        else:
            sizing = sizer.named(design)
            sizing = replace(sizing, even=sizer.even()) if compare else sizing
    progress(1.0)
    return sizing


def _variant(design: Any, flags: dict[str, Any]) -> dict[str, Any] | None:
    """What `solve` is to be given, if the design is `optimal`."""
    given = {key: x for key, x in flags.items() if x is not None}
    name, settings = "", dict[str, float]()
    if isinstance(design, str) and is_named(design):
        name, settings = parse_design(design)
    elif isinstance(design, Design | PathLike) or str(design).endswith((".h5", ".hdf5")):
        raise InputError("A stored design has its own horizon. Give --design a name.")
    if name != "optimal":
        for key in given:
            raise InputError(f"--{key} is for --design optimal only. Leave it out.")
        return None
    for key in COMMON:
        if settings.pop(key):
            raise InputError(f"A design that is solved for its power takes no {key}. Leave it out.")
    for key, x in given.items():
        if settings[key] not in (x, CATALOGUE[name].parameters[key].default):
            raise InputError(f"--{key} {x:g} contradicts {design}. Give one of them.")
    return {key.replace("-", "_"): x for key, x in (settings | given).items()}


@dataclass
class Sizer:
    requirement: Requirement
    priors: dict[str, Any]
    flags: Flags
    workers: Workers
    folder: Path  # for solved designs
    progress: Progress
    done: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        self.schedule, self.stopping = conduct_of(self.flags, Schedule(), Stopping())

    def named(self, design: DesignLike) -> Sizing:
        search, smallest, row_at = self._search_named(design)
        at = search.horizons.index(smallest)
        near = search.horizons[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS + 1]
        rows = {horizon: row_at(horizon) for horizon in near}
        best = rows.pop(smallest)
        return Sizing(self.requirement, best, [], [*rows.values()], None, search.powers)

    def even(self) -> Size | None:
        try:
            _, smallest, row_at = self._search_named(EVEN)
        except PowerError:
            return None
        return row_at(smallest)

    def optimal(self, label: str, variant: dict[str, Any]) -> Sizing:
        rows: dict[int, Size] = {}

        def power_at(horizon: int) -> float:
            rows[horizon] = self._solved(label, horizon, variant)
            return rows[horizon].power

        search = self._search(label, power_at, 2 * variant["min_per_arm"], MOST_SUBJECTS)
        even = self.even()
        guess = even.horizon if even else normal_size(self.requirement, self.stopping)
        foretell(PER_CUBE * guess**3)
        smallest = search.lowest(search.crossing(guess), RUN_SOLVES, clearly=1)
        step = self.schedule.cohort
        wanted = {round(smallest * x / step) * step for x in LARGER}
        larger = [x for x in search.horizons if x in wanted and x > smallest]
        for horizon in larger:
            search.power(horizon)
        near = [rows[x] for x in sorted(rows) if 0 < abs(x - smallest) <= NEIGHBOURS * step]
        near = [x for x in near if x.horizon not in larger]
        bought = [rows[x] for x in larger]
        return Sizing(self.requirement, rows[smallest], bought, near, even, search.powers)

    def _search(
        self, label: str, power_at: Callable[[int], float], least: int = 0, limit: int = MAX_SIZE
    ) -> Search:
        """Over the whole cohorts that leave room for the looks."""
        step, required = self.schedule.cohort, self.requirement.required_power
        least = max(least, 2, *(self.schedule.first_to_see(x) + 1 for x in self.stopping.look))
        needed = max(least, step, round(normal_size(self.requirement, self.stopping)))
        if needed > limit // step * step:
            raise PowerError(
                f"This trial needs about {needed:,} subjects or more, and the search stops at "
                f"T = {limit:,}. Check a size that large with bb evaluate or bb simulate."
            )
        horizons = range(self.schedule.count(least) * step, limit + 1, step)
        return Search(label, horizons, power_at, required, self.stopping)

    def _search_named(self, design: DesignLike) -> tuple[Search, int, Callable[[int], Size]]:
        found: dict[int, tuple[Design, Size]] = {}

        def power_at(horizon: int) -> float:
            priors = self.priors.get("prior_c"), self.priors.get("prior_d")
            with ExitStack() as stack:
                (made,) = two_arm_designs([design], horizon, *priors, stack, self.flags)
            x = assess(made, self.requirement, self.workers, self._stage(0.05))
            row = Size(made.label, horizon, x.power, x.type_one_error, x.design.stopping.boundaries)
            found[horizon] = x.design, row
            return x.power

        def row_at(horizon: int) -> Size:
            search.power(horizon)
            return self._valued(*found[horizon])

        search = self._search(getattr(design, "__name__", str(design)), power_at)
        crossing = search.crossing(normal_size(self.requirement, self.stopping))
        run = max(self.schedule.count(RUN_SUBJECTS), RUN_SIZES)
        return search, search.lowest(crossing, run), row_at

    def _solved(self, label: str, horizon: int, variant: dict[str, Any]) -> Size:
        requirement, path = self.requirement, self.folder / f"{horizon}.h5"
        try:
            x = solve(
                horizon,
                power=requirement.required_power,
                difference=requirement.difference,
                control=requirement.control,
                out=path,
                threads=self.workers.threads,
                progress=self._stage(0.15),
                **self.priors | variant,
                **self.flags,
            )
        except PowerError as error:
            return Size(label, horizon, min(error.most, requirement.required_power - 1e-9))
        assert x.power is not None
        return self._valued(path, Size(label, horizon, x.power, x.type_one_error, x.efficacy))

    def _valued(self, design: Design | Path, row: Size) -> Size:
        """With its successes over the priors, and in the middle of the control range."""
        c = round(sum(self.requirement.rates) / 2, 12)
        d = min(round(c + self.requirement.difference, 12), 1.0)
        (prior,), (middle,) = (
            evaluate(design, theta=theta, threads=self.workers.threads) for theta in (None, (c, d))
        )
        return replace(
            row,
            successes_prior=prior.successes_mean,
            theta_c=c,
            theta_d=d,
            successes_mean=middle.successes_mean,
            subjects_mean=middle.subjects_mean,
        )

    def _stage(self, share: float) -> Progress:
        """The number of steps is unknown, so each takes a share of what is left."""
        start, self.done = self.done, self.done + share * (1 - self.done)
        return between(self.progress, start, self.done)
