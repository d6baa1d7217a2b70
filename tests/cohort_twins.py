"""Schedules and looks, one subject at a time. These share no code with the package."""

from collections import defaultdict
from functools import cache
from itertools import product
from math import sqrt

import numpy as np
from twins import layer_states, prob_greater


def z_of(sC, fC, sD, fD):
    nC, nD = sC + fC, sD + fD
    if not nC * nD * (sC + sD) * (fC + fD):
        return 0.0
    pooled = (sC + sD) / (nC + nD)
    return (sD / nD - sC / nC) / sqrt(pooled * (1 - pooled) * (1 / nC + 1 / nD))


def decision_of(
    state, at, priors, look=(), efficacy=(), one_sided=False, futility=None, stop_if_best=None
):
    z = z_of(*state)
    if stop_if_best:
        c, d = np.add(np.reshape(state, (2, 2)), priors).tolist()
        better = prob_greater(*d, *c)
        for_d, for_c = better >= stop_if_best - 1e-11, 1 - better >= stop_if_best - 1e-11
    else:
        boundary = efficacy[at] or np.inf
        for_d, for_c = z >= boundary - 1e-11, z <= -boundary + 1e-11
    if for_d or for_c and not one_sided:
        return "D" if for_d else "C"
    return "futile" if futility is not None and at < len(look) and z <= futility + 1e-11 else None


def moved(state, step):
    return tuple(x + (i == step) for i, x in enumerate(state))


def solve_by_subjects(
    horizon,
    cohort,
    delay,
    prior_c=(1, 1),
    prior_d=(1, 1),
    after=0,
    finale=None,
    randomize=1,
    min_per_arm=0,
    first=None,
    **stops,
):
    """The value, and the best plans by subjects so far, state and unseen counts on C.

    The list `first` gets what each plan for the first cohort is worth.
    """
    plans, priors = {}, (prior_c, prior_d)
    ends = np.vstack([layer_states(t) for t in (*stops.get("look", ()), horizon)])
    spread = np.ptp(1.0 * finale(*ends.T)) if finale else 0

    def mean(state, arm):
        (a, b), s, f = priors[arm], state[2 * arm], state[2 * arm + 1]
        return (a + s) / (a + b + s + f)

    @cache
    def revealing(t, state, arms, unseen):
        """The mean value once the subjects with these arms are seen. Successes count when seen."""
        if not arms:
            return value(t, state, unseen)
        p = mean(state, arms[0])
        won, lost = (revealing(t, moved(state, 2 * arms[0] + y), arms[1:], unseen) for y in (0, 1))
        return p * (1 + won) + (1 - p) * lost

    @cache
    def value(t, state, unseen):
        if unseen and (t == horizon or sum(state) + len(unseen[0]) <= t - delay):
            return revealing(t, state, unseen[0], unseen[1:])
        reward = float(finale(*np.array([state]).T)[0]) if finale else 0
        if t == horizon:
            short = min(sum(state[:2]), sum(state[2:])) < min_per_arm
            later = after * max(mean(state, 0), mean(state, 1))
            return reward + later - short * (horizon + after + spread)
        size, worths = min(cohort, horizon - t), []
        for plan in range(size + 1):
            worths.append(0)
            for kept in product([True, False], repeat=size):
                arms = tuple(sorted(int((at >= plan) == x) for at, x in enumerate(kept)))
                chance = randomize ** sum(kept) * (1 - randomize) ** (size - sum(kept))
                worths[-1] += chance * value(t + size, state, (*unseen, arms))
        if first is not None and not t:
            first[:] = worths
        near = [k for k in range(size + 1) if worths[k] > max(worths) - 1e-10]
        gap = min(abs(2 * k - size) for k in near)
        plans[t, state, tuple(x.count(0) for x in unseen)] = [
            k for k in near if abs(2 * k - size) == gap
        ]
        looks = stops.get("look", ())
        if sum(state) in looks and (
            word := decision_of(state, looks.index(sum(state)), priors, **stops)
        ):
            enrolled = sum(mean(state, arm) for arms in unseen for arm in arms)
            return enrolled + (horizon - t + after) * mean(state, int(word == "D")) + reward
        return max(worths)

    return value(0, (0, 0, 0, 0), ()), plans


def trials_by_subjects(chance, horizon, cohort, delay, rates, priors=((1, 1), (1, 1)), **stops):
    """The law of (state seen, state of all T, subjects enrolled, decision).

    chance(seen, allocated, each cohort's count on C) is that of C. rates(t, state) are both arms'.
    """
    running, ended, looks = {((0,) * 4, (), None): 1.0}, defaultdict(float), stops.get("look", ())
    for t in range(horizon):
        later = defaultdict(float)
        for (seen, unseen, stop), mass in running.items():
            if t % cohort == 0 and not stop:
                if unseen and sum(seen) + cohort <= t - delay:
                    seen, unseen = tuple(np.add(seen, unseen[0]).tolist()), unseen[1:]
                    if sum(seen) in looks and (
                        word := decision_of(seen, looks.index(sum(seen)), priors, **stops)
                    ):
                        stop = t, word
                unseen = (*unseen, (0,) * 4)
            whole = np.sum([seen, *unseen], axis=0)
            allocated, on_c = (
                (int(whole[:2].sum()), int(whole[2:].sum())),
                tuple(x[0] + x[1] for x in unseen),
            )
            c, (pC, pD) = (
                1.0 * (stop[1] != "D") if stop else chance(seen, allocated, on_c),
                rates(t, whole),
            )
            if stop:
                unseen = (tuple((whole - seen).tolist()),)
            for step, p in enumerate([c * pC, c * (1 - pC), (1 - c) * pD, (1 - c) * (1 - pD)]):
                if p:
                    later[seen, (*unseen[:-1], moved(unseen[-1], step)), stop] += mass * p
        running = later
    for (seen, unseen, stop), mass in running.items():
        whole = tuple(np.sum([seen, *unseen], axis=0).tolist())
        word = decision_of(whole, len(looks), priors, **stops) if stops and not stop else None
        ended[(seen, whole, *stop) if stop else (whole, whole, horizon, word)] += mass
    return ended
