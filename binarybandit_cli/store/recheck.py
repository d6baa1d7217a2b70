"""Hold a design's actions and regret against the problem that its header states.

Late in a trial, the states that can follow a *root* are few. Plain backward induction over them,
in NumPy, gives their actions again. Roots lie where the arms are level, which is where a change to
the problem shows. A short trial has one root, its start, and so every state is checked.
"""

from collections.abc import Callable, Iterator
from itertools import product
from math import isclose
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..evidence.lead import expected_maximum
from ..model import AnyProblem
from .header import Header, require

LAYERS = {2: 20, 3: 8}  # from a root to the end, by the number of arms
ROOTS = 48
TOLERANCE = {64: 1e-11, 32: 1e-6}  # of the terminal reward's range: wider than any tie or error


def recheck_regret(header: Header) -> None:
    problem, _, solution = header
    if solution.regret is not None:
        best = header.subjects * expected_maximum(*problem.priors)
        regret = max(best - solution.value, 0)
        close = isclose(solution.regret, regret, abs_tol=1e-8 * header.subjects)
        require(close, "its regret does not follow from its priors and value")


def recheck_actions(header: Header, lookup_many: Callable[[Ints], NDArray[np.uint8]]) -> None:
    if (problem := header.problem).finale:
        return  # the file does not hold the rewards
    tolerance = TOLERANCE[header.precision] * max(problem.after + penalty_of(problem), 1)
    states, losses = map(np.concatenate, zip(*_losses(problem, _roots(problem)), strict=True))
    chosen = lookup_many(states)[:, None] >> np.arange(len(problem.priors)) & 1
    sound = chosen.any(axis=1).all() and (chosen * losses).max() <= tolerance
    require(sound, "its actions do not solve the problem in its header")


def penalty_of(problem: AnyProblem) -> int:
    return problem.horizon + problem.after if problem.min_per_arm else 0


def _roots(problem: AnyProblem) -> Ints:
    """By root, arm, and successes or failures. One arm has few subjects, or nearly its minimum."""
    arms, random = len(problem.priors), np.random.default_rng(0)
    if problem.horizon <= 2 * LAYERS[arms]:
        return np.zeros((1, arms, 2), np.int64)
    t, (a, b) = problem.horizon - LAYERS[arms], np.transpose(problem.priors)
    nearly = max(problem.min_per_arm - LAYERS[arms] // 4, 0)
    roots = []
    for at in range(ROOTS):
        few = [0, nearly, min(at // 8, t), int(random.integers(t // 2))][at // arms % 4]
        n = np.roll([few, *random.multinomial(t - few, random.dirichlet([1] * (arms - 1)))], at)
        low, high = (a / (a + b + n)).max(), ((a + n) / (a + b + n)).min()
        level = low + random.random() * (high - low)
        s = np.clip(np.rint(level * (a + b + n) - a), 0, n).astype(np.int64)
        roots.append(np.stack([s, n - s], axis=1))
    return np.array(roots)


def _blocks(roots: Ints, further: int) -> Iterator[tuple[tuple[int, ...], Ints]]:
    """Each way to share further subjects, and its states by successes on each arm and by root."""
    for some in product(range(further + 1), repeat=roots.shape[1] - 1):
        if sum(some) <= further:
            n = *some, further - sum(some)
            s = np.moveaxis(np.indices([x + 1 for x in n]), 0, -1)
            yield n, roots + np.stack([s, n - s], axis=-1)[..., None, :, :]


def _losses(problem: AnyProblem, roots: Ints) -> Iterator[tuple[Ints, Floats]]:
    """States, with how far each arm falls short of the best in them."""
    arms, left = len(problem.priors), problem.horizon - roots[0].sum()
    later: dict[tuple[int, ...], Any] = {}
    for further in range(left, -1, -1):
        values = {}
        for n, states in _blocks(roots, further):
            a, b = np.moveaxis(states + problem.priors, -1, 0)
            means = a / (a + b)
            if further == left:
                short = states.sum(axis=-1).min(axis=-1) < problem.min_per_arm
                values[n] = problem.after * means.max(axis=-1) - penalty_of(problem) * short
                continue
            worth = np.empty((arms, *means.shape[:-1]))
            for arm in range(arms):
                following, p = later[*n[:arm], n[arm] + 1, *n[arm + 1 :]], means[..., arm]
                failure, success = np.delete(following, -1, arm), np.delete(following, 0, arm)
                worth[arm] = p * (1 + success) + (1 - p) * failure
            best = worth.max(axis=0)
            values[n] = problem.randomize * best + (1 - problem.randomize) * worth.min(axis=0)
            yield states.reshape(-1, 2 * arms), (best - worth).reshape(arms, -1).T
        later = values
