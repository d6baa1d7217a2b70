"""The named rules. Each scores one arm; docs/designs.md says how scores become an allocation."""

from math import log, sqrt
from typing import NamedTuple

from ..arrays import Floats
from ..design import Settings
from ..runtime.jit import step
from .indices import calibrate, kl_bound, lookahead

TIE = 1e-12
FIRST = 1e300  # the score of an arm that must come first: infinite, but it can tie


class Arm(NamedTuple):
    number: int  # from 0
    a: float  # the prior
    b: float
    s: float  # outcomes seen
    f: float
    n: float  # subjects allocated


class Others(NamedTuple):
    """What a coupled rule may know of the other arms."""

    best_mean: float
    least_failures: float  # b + f
    failures: float  # in all


class Trial(NamedTuple):
    t: int  # outcomes seen
    allocated: int
    log_t: float  # ln(t + 1)
    horizon: int
    arms: int
    settings: Settings
    work: Floats


@step
def mean(arm: Arm) -> float:
    return (arm.a + arm.s) / (arm.a + arm.b + arm.s + arm.f)


@step
def seen(arm: Arm) -> float:
    return arm.s + arm.f


@step
def untried(arm: Arm) -> float:
    """Of the arms with no outcome yet, those with no subject either come first."""
    return FIRST / 2 if arm.n else FIRST


def equal(arm: Arm, others: Others, trial: Trial) -> float:
    return 0.0


def alternate(arm: Arm, others: Others, trial: Trial) -> float:
    return -arm.n


def blocks(arm: Arm, others: Others, trial: Trial) -> float:
    """The arm's places left in the block."""
    size = trial.settings.size
    return max((trial.allocated // size + 1) * size / trial.arms - arm.n, 0.0)


def myopic(arm: Arm, others: Others, trial: Trial) -> float:
    return mean(arm)


def follow_the_leader(arm: Arm, others: Others, trial: Trial) -> float:
    return arm.s / seen(arm) if seen(arm) else untried(arm)


def least_failures(arm: Arm, others: Others, trial: Trial) -> float:
    return arm.a + arm.s if arm.b + arm.f - others.least_failures <= TIE else -1.0


def most_successes(arm: Arm, others: Others, trial: Trial) -> float:
    return arm.a + arm.s


def greatest_difference(arm: Arm, others: Others, trial: Trial) -> float:
    return (arm.a - arm.b) + (arm.s - arm.f)


def knowledge_gradient(arm: Arm, others: Others, trial: Trial) -> float:
    """The index less (T - t - 1) times the best mean, which all arms share: ties stay exact."""
    p, rival, weight = mean(arm), others.best_mean, arm.a + arm.b + arm.s + arm.f
    falls_behind = (1 - p) * max(rival - p + p / (weight + 1), 0.0)
    overtakes = p * max(p + (1 - p) / (weight + 1) - rival, 0.0)
    return p + (trial.horizon - trial.t - 1) * (falls_behind if p >= rival else overtakes)


def ucb(arm: Arm, others: Others, trial: Trial) -> float:
    alpha, delta = trial.settings.alpha, trial.settings.delta
    spread = -2 * log(delta) if delta else alpha * trial.log_t
    return (arm.s + sqrt(spread * seen(arm))) / seen(arm) if seen(arm) else untried(arm)


def kl_ucb(arm: Arm, others: Others, trial: Trial) -> float:
    return kl_bound(arm.s / seen(arm), trial.log_t / seen(arm)) if seen(arm) else untried(arm)


def gittins(arm: Arm, others: Others, trial: Trial) -> float:
    discount = trial.settings.discount
    pulls, annuity = lookahead(discount), 1 / (1 - discount)
    return calibrate(arm.a + arm.s, arm.b + arm.f, discount, pulls, annuity, trial.work)


def whittle(arm: Arm, others: Others, trial: Trial) -> float:
    return calibrate(arm.a + arm.s, arm.b + arm.f, 1.0, trial.horizon - trial.t, 1.0, trial.work)


def explore_then_commit(arm: Arm, others: Others, trial: Trial) -> float:
    """Once committed, an arm has more than the share that it had from taking turns.

    Whole cohorts, of `size` subjects, may hold more of one arm, so there it compares rates.
    """
    m, wait = trial.settings.m, trial.settings.wait
    moment = trial.arms * m + wait
    if trial.allocated < moment:
        return 1.0 if arm.number == trial.allocated % trial.arms else 0.0
    if trial.allocated == moment:
        return arm.s / max(seen(arm), 1.0) if trial.settings.size > 1 else arm.s
    return arm.n - (arm.number < wait % trial.arms)


def play_the_winner(arm: Arm, others: Others, trial: Trial) -> float:
    return trial.settings.balls + arm.s + others.failures


def biased_coin(arm: Arm, others: Others, trial: Trial) -> float:
    """y (y / x)^gamma, less the factors that both arms share."""
    gamma = trial.settings.gamma
    return float(mean(arm) ** ((1 + gamma) / 2) / arm.n**gamma) if arm.n else FIRST
