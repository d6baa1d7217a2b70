"""The re-randomisation test, against the enumeration of every allocation."""

from contextlib import ExitStack
from functools import cache
from itertools import product
from math import sqrt

import numpy as np
import pytest
from cohort_twins import decision_of, z_of
from scipy.stats import binom, norm

import binarybandit_cli as bb
from binarybandit_cli.designs.resolve import state_designs
from binarybandit_cli.inference import repeats, rerandomize
from binarybandit_cli.inference.repeats import distinct
from binarybandit_cli.inference.rerandomize import Record, rerandomized_p
from binarybandit_cli.runtime.progress import unwatched
from binarybandit_cli.runtime.workers import Workers
from binarybandit_cli.trial.log import Log, Subject
from binarybandit_cli.trial.sight import next_chances

RUNS = 20_000
PENDING, MISSING = 2, 3


@pytest.fixture
def made(tmp_path):
    """A ready design, from a name, a function, or the keywords to solve it with."""
    with ExitStack() as stack:

        def make(design, horizon, **flags):
            if isinstance(design, dict):
                bb.solve(horizon, out=tmp_path / "design.h5", **design)
                design = tmp_path / "design.h5"
            (design,) = state_designs([design], [horizon], [None] * 2, stack, flags, running=True)
            return stack.enter_context(design.ready(1))

        yield make


def p_of(design, record, analysed=None, runs=RUNS, threads=1, progress=unwatched):
    with Workers(threads) as workers:
        analysed = analysed or len(record.arms)
        (p,) = rerandomized_p(design, record, analysed, runs, workers, progress)
        return p


def near(p, runs=RUNS):
    return pytest.approx(p, abs=4.5 * sqrt(max(p * (1 - p), 0) / runs) + 3 / runs)


def events_of(design, outcomes, lateness=0):
    subjects = np.arange(len(outcomes))
    due = [design.schedule.first_to_see(x + 1) for x in subjects]
    events = np.stack([due + np.asarray(lateness), subjects, outcomes], axis=1)
    return events[events[:, 0].argsort(kind="stable")]


def state_of(arms, outcomes):
    pairs = list(zip(arms, outcomes, strict=False))
    return tuple(pairs.count(x) for x in product((0, 1), (0, 1)))


def log_then(design, arms, events):
    """What `allocate` would have read, with these arms so far."""
    known = {subject: outcome for before, subject, outcome in events if before <= len(arms)}
    subjects = [Subject("", arm, known.get(at, PENDING), True, 1) for at, arm in enumerate(arms)]
    return Log({}, subjects, len(design.problem.priors))


def allocations(design, events, subjects):
    """Every sequence of arms that `allocate` can give, with its chance."""
    law = {(): 1.0}
    for _ in range(subjects):
        law = {
            (*arms, arm): law[arms] * chance
            for arms in law
            for arm, chance in enumerate(next_chances(design, log_then(design, arms, events)))
            if chance
        }
    return law


def enumerated(design, outcomes, law, obeys_futility=True):
    """For each sequence of arms, the analysis that ends it and its p-value."""
    stopping, outcomes, priors = design.stopping, outcomes.tolist(), design.problem.priors
    stops = {x: y for x, y in vars(stopping).items() if x not in ("alpha", "spending")}
    decided = cache(lambda state, at: decision_of(state, at, priors, **stops))

    def ranks(arms):
        """At each analysis: whether an earlier one rejected, whether this does, and z."""
        earlier, found, end = False, {}, None
        for at, look in enumerate((*stopping.look, len(outcomes))):
            state = state_of(arms[:look], outcomes)
            decision = decided(state, at) if at < len(stopping.look) else None
            z = round(z_of(*state) if stopping.one_sided else abs(z_of(*state)), 9)
            found[look] = earlier, decision in ("C", "D"), z
            earlier |= decision in ("C", "D")
            end = end or (look if earlier or decision and obeys_futility else None)
        return end or len(outcomes), found

    ranked = {arms: ranks(arms) for arms in law}

    @cache
    def p_at(end, rank):
        return sum(chance for arms, chance in law.items() if ranked[arms][1][end] >= rank)

    return {arms: (end, p_at(end, found[end])) for arms, (end, found) in ranked.items()}


def untidy(design, seed):
    """Outcomes of which some are late, one is missing, and the first is corrected."""
    rng, horizon = np.random.default_rng(seed), design.problem.horizon
    outcomes = rng.permutation(np.arange(horizon) % 2)
    outcomes[rng.integers(1, horizon)] = MISSING
    events = events_of(design, outcomes, rng.choice([0, 0, 0, 1, 3], horizon))
    outcomes[0] = 1 - outcomes[0]
    events = np.vstack([events, (events[events[:, 1] == 0][0, 0] + 2, 0, outcomes[0])])
    return outcomes, events[events[:, 0].argsort(kind="stable")]


def leaning(sC, fC, sD, fD, horizon):
    return (1 + 3 * sC + fD) / (2 + 3 * (sC + sD) + fC + fD)


def test_the_michigan_ecmo_trial(made):
    design = made("play-the-winner", 12, one_sided=True)
    arms, outcomes = np.array([1, 0] + [1] * 10), np.array([0, 1] + [0] * 10)
    record = Record(arms, outcomes, events_of(design, outcomes))
    assert p_of(design, record, runs=10**6) == near(1 / 26, 10**6)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("thompson", {"delay": 1}),
        ("play-the-winner", {"cohort": 2, "one_sided": True}),
        ("biased-coin", {}),
        ("ucb:burn-in=2", {"one_sided": True}),
        ("etc:m=1", {}),
        ("etc:m=2", {"delay": 1, "one_sided": True}),
        ("etc:m=1,clip=0.2", {"one_sided": True}),
        ("etc:m=1,clip=0.2", {"cohort": 3}),
        ("etc:m=1", {"cohort": 3, "one_sided": True}),
        (leaning, {"one_sided": True}),
        ("optimal:min-per-arm=3", {"delay": 2}),
        ({"randomize": 0.8, "min_per_arm": 2}, {"one_sided": True}),
        ({"cohort": 2, "delay": 1, "randomize": 0.9}, {"one_sided": True}),
        ({"cohort": 3}, {}),
        ({"cohort": 2, "look": 4, "efficacy": (1.5, 1.5), "randomize": 0.8}, {}),
        ("thompson", {"look": (4, 6), "efficacy": (1.7, 1.4, 1.5)}),
        ("thompson", {"look": (4, 6), "efficacy": (1.7, 1, 1), "one_sided": True, "futility": 0}),
        ("equal", {"look": (3, 7), "stop_if_best": 0.8}),
        (leaning, {"look": (3, 7), "stop_if_best": 0.75, "one_sided": True, "futility": 0.9}),
        ("equal", {}),
        ("equal:control=0.7", {"one_sided": True}),
        ("alternate", {"one_sided": True}),
        ("alternate:clip=0.3", {}),
        ("blocks:size=6", {"one_sided": True}),
        ("blocks:size=4,burn-in=1", {"cohort": 2}),
        ("myopic:clip=0.5,burn-in=2", {"one_sided": True}),
        ("myopic:burn-in=5", {}),
    ],
    ids=lambda x: getattr(x, "__name__", None) or str(x),
)
def test_it_agrees_with_enumeration(made, name, flags):
    design = made(name, 9, **flags)
    for seed in range(3 if design.exploration and not design.scoring.clip else 1):
        outcomes, events = untidy(design, seed)
        law = allocations(design, events, 9)
        exact = enumerated(design, outcomes, law)
        cases = sorted({case: arms for arms, case in exact.items()}.items())
        for (end, p), arms in cases[:: len(cases) // 8 + 1]:
            assert p_of(design, Record(np.array(arms), outcomes, events), end) == near(p)
        for found in exact, enumerated(design, outcomes, law, obeys_futility=False):
            for _, level in set(found.values()):
                assert sum(law[x] for x in law if found[x][1] <= level) <= level + 1e-9


@pytest.mark.parametrize(("successes", "futility"), [(1, None), (8, 1.5)])
def test_a_stop_for_the_best_comes_before_a_larger_z_that_does_not_stop(made, successes, futility):
    design = made("equal", 10, look=9, stop_if_best=0.75, one_sided=True, futility=futility)
    outcomes = 1 * (np.arange(10) >= successes)
    events = events_of(design, outcomes)
    exact = enumerated(design, outcomes, dict.fromkeys(product((0, 1), repeat=10), 2**-10))
    for (end, p), arms in {case: arms for arms, case in exact.items() if case[0] == 9}.items():
        assert p_of(design, Record(np.array(arms), outcomes, events), end) == near(p)


@pytest.mark.parametrize("size", [2, 6, 400, 200_000])
def test_long_logs_in_blocks_follow_the_normal_limit(made, size):
    """Each block has one failure in two. So z rises with the successes on D."""
    subjects = 200_000
    design = made(f"blocks:size={size}", subjects, one_sided=True)
    spread, outcomes = sqrt(subjects * size / (size - 1) / 16), np.arange(subjects) % 2
    arms = np.arange(subjects) // 2 % 2
    swaps = round(spread)
    arms[: 4 * swaps] = np.tile([1, 0, 1, 0], swaps)
    tail = norm.sf((swaps - 0.5) / spread)
    assert p_of(design, Record(arms, outcomes, np.empty((0, 3), int))) == near(tail)


@pytest.mark.parametrize("name", ["equal", "blocks:size=8", "blocks:size=200,burn-in=9"])
def test_drawing_the_counts_agrees_with_allocating_each_subject(made, monkeypatch, name):
    design, rng = made(name, 300, one_sided=True), np.random.default_rng(3)
    outcomes = rng.choice([0, 1, MISSING], 300, p=[0.4, 0.3, 0.3])
    record = Record(np.arange(300) % 2, outcomes, events_of(design, outcomes))
    drawn = p_of(design, record, runs=200_000)
    monkeypatch.setattr(rerandomize, "shuffle_of", lambda *_: None)
    assert 0.02 < drawn < 0.98
    assert p_of(design, record, runs=5000) == near(drawn, 5000)


def test_the_level_holds_under_delay_drift_and_dropout_where_z_fails(made):
    trials, horizon, rng = 300, 40, np.random.default_rng(1)
    design = made("thompson:power=2", horizon, delay=2)
    fails = rng.random((trials, horizon)) > np.linspace(0.05, 0.95, horizon)
    outcomes = np.where(rng.random(fails.shape) < 0.05 + 0.1 * fails, MISSING, fails)
    lateness = rng.integers(0, 2, fails.shape) + 2 * fails
    arms, subjects = np.zeros(fails.shape, int), np.arange(horizon)
    for t in range(horizon):
        codes = np.where((subjects + 3 + lateness <= t) & (outcomes < 2), 2 * arms + outcomes, -1)
        seen = np.stack([(codes == x).sum(axis=1) for x in range(4)], axis=1)
        on_d = arms.sum(axis=1)
        prob_c = design.chances(seen, np.stack([t - on_d, on_d], axis=1))[:, 0]
        arms[:, t] = rng.random(trials) >= prob_c
    by_z = sum(abs(z_of(*state_of(*x))) >= 1.645 for x in zip(arms, outcomes, strict=True))
    records = zip(arms, outcomes, lateness, strict=True)
    by_repeats = sum(
        p_of(design, Record(x, y, events_of(design, y, late)), runs=99) <= 0.1
        for x, y, late in records
    )
    low, high = binom.interval(0.99, trials, 0.1)
    assert low <= by_repeats <= high < by_z


@pytest.mark.parametrize("name", ["thompson", "blocks"])
def test_a_record_has_one_value_on_any_threads(made, monkeypatch, name):
    monkeypatch.setattr(repeats, "PART", 50)
    monkeypatch.setattr(rerandomize, "BATCH", 700)
    design, told = made(name, 30, delay=1), []
    record = Record(np.arange(30) // 2 % 2, *untidy(design, 0))
    values = {p_of(design, record, runs=2000, threads=x, progress=told.append) for x in (1, 1, 3)}
    assert len(values) == 1
    assert values.pop() == near(p_of(design, record, runs=2001), 1000)
    assert told[-1] == max(told) == 1


@pytest.mark.parametrize("span", [3, 10**4, 10**9])
def test_distinct_rows(span):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, span, (40, 5))[rng.integers(0, 40, 500)]
    places, which = distinct(list(rows.T))
    assert len(places) == len(set(map(tuple, rows)))
    assert (rows[places][which] == rows).all()
