"""Slow, obvious versions of the kernels. They share no code with the package."""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import count
from math import ceil, erfc, log, sqrt

import numpy as np
from scipy import integrate, optimize, special, stats

WIDE = np.longdouble


def layer_states(t):
    """Every state with t subjects, as rows (sC, fC, sD, fD)."""
    sC, fC, sD = np.indices((t + 1,) * 3).reshape(3, -1)
    states = np.stack([sC, fC, sD, t - sC - fC - sD], axis=1)
    return states[states[:, 3] >= 0]


def dense_solve(
    horizon,
    prior_c=(1, 1),
    prior_d=(1, 1),
    after=0,
    finale=None,
    randomize=1,
    min_per_arm=0,
    start=(0, 0, 0, 0),
):
    """Recurse on values over every state that follows `start`, in long double.

    Returns the value, the scale, and all states with their advantages. The start comes last.
    """

    def means(states):
        sC, fC, sD, fD = states.T.astype(WIDE)
        (aC, bC), (aD, bD) = np.array([prior_c, prior_d], WIDE)
        return (aC + sC) / (aC + bC + sC + fC), (aD + sD) / (aD + bD + sD + fD)

    left = horizon - sum(start)
    spread = np.ptp(1.0 * finale(*layer_states(horizon).T)) if finale else 0
    penalty = horizon + after + spread if min_per_arm else 0
    steps = layer_states(left)
    final = steps + start
    short = np.minimum(final[:, :2].sum(axis=1), final[:, 2:].sum(axis=1)) < min_per_arm
    values = np.zeros((left + 1,) * 3, WIDE)
    values[tuple(steps.T[:3])] = after * np.maximum(*means(final)) - WIDE(penalty) * short
    if finale:
        values[tuple(steps.T[:3])] += finale(*final.T)

    states, advantages = [], []
    for t in reversed(range(left)):
        steps = layer_states(t)
        i, j, k = steps.T[:3]
        pC, pD = means(steps + start)
        with_c = pC * (1 + values[i + 1, j, k]) + (1 - pC) * values[i, j + 1, k]
        with_d = pD * (1 + values[i, j, k + 1]) + (1 - pD) * values[i, j, k]
        best, worst = np.maximum(with_c, with_d), np.minimum(with_c, with_d)
        values[i, j, k] = WIDE(randomize) * best + (1 - WIDE(randomize)) * worst
        states.append(steps + start)
        advantages.append((with_c - with_d).astype(float))
    scale = max(1, after + spread + penalty)
    return float(values[0, 0, 0]), scale, np.concatenate(states), np.concatenate(advantages)


def wrong_actions(actions, advantages, scale=1):
    """Where an action is not the sign of the advantage, beyond the stated tolerance."""
    clear, tied = abs(advantages) > 1e-12 * scale, abs(advantages) < 1e-15 * scale
    return clear & (actions != np.where(advantages > 0, 1, 2)) | tied & (actions != 3)


def dense_law(rule, horizon, rates):
    """The probability of each final state. rates(state) gives both arms' chances of success."""
    layer = {(0, 0, 0, 0): 1.0}
    for _ in range(horizon):
        later = defaultdict(float)
        for state, mass in layer.items():
            c, (pC, pD) = rule(*state), rates(state)
            for step, chance in enumerate([c * pC, c * (1 - pC), (1 - c) * pD, (1 - c) * (1 - pD)]):
                if chance:
                    later[tuple(x + (i == step) for i, x in enumerate(state))] += mass * chance
        layer = later
    return layer


def dense_measures(law, horizon, theta):
    sC, fC, sD, fD = np.array(list(law), float).T
    mass, nC, nD = np.array(list(law.values())), sC + fC, sD + fD
    mean = mass @ (sC + sD)
    fields = {
        "successes_mean": mean,
        "successes_sd": np.sqrt(mass @ (sC + sD - mean) ** 2),
        "regret": horizon * max(theta) - mean,
        "share_c": mass @ nC / horizon,
        "prob_empty_arm": mass @ (nC * nD == 0),
    }
    if theta[0] != theta[1]:
        best, worst = (nC, nD) if theta[0] > theta[1] else (nD, nC)
        fields["share_best"] = mass @ best / horizon
        fields["prob_wrong_imbalance"] = mass @ (10 * (worst - best) > horizon)
    both = nC * nD > 0
    if mass[both].sum() > 1e-6:
        given = mass[both] / mass[both].sum()
        c, d = sC[both] / nC[both] - theta[0], sD[both] / nD[both] - theta[1]
        fields |= {"bias": given @ (d - c), "rmse": np.sqrt(given @ (d - c) ** 2)}
        for arm, miss in ("c", c), ("d", d):
            fields[f"bias_{arm}"] = given @ miss
            fields[f"se_{arm}"] = np.sqrt(given @ (miss - given @ miss) ** 2)
    return fields


def dense_p_values(rule, horizon):
    """For each final state that the design can reach, the p-values of z, Fisher and exact."""
    null = dense_law(rule, horizon, lambda state: (0.5, 0.5))

    def z2(sC, fC, sD, fD):
        spread = (sC + fC) * (sD + fD) * (sC + sD) * (fC + fD)
        return Fraction(horizon * (sC * fD - fC * sD) ** 2, spread) if spread else 0

    p_values, z = {}, {x: z2(*x) for x in null}
    for x in null:
        alike = [y for y in null if y[0] + y[2] == x[0] + x[2]]
        exact = sum(null[y] for y in alike if z[y] >= z[x]) / sum(null[y] for y in alike)
        p_values[x] = erfc(sqrt(z[x] / 2)), stats.fisher_exact([x[:2], x[2:]]).pvalue, exact
    return p_values


@cache
def calibrated_index(a, b, discount, pulls):
    """The known rate at which an arm is just worth pulling, by bisection."""

    def worth(rate):
        value = np.zeros(pulls + 1)
        for depth in reversed(range(pulls)):
            p = (a + np.arange(depth + 1)) / (a + b + depth)
            going = p - rate + discount * (p * value[1:] + (1 - p) * value[:-1])
            value = np.maximum(going, 0)
        return going[0]

    return optimize.brentq(worth, 0, 1, xtol=1e-15)


@cache
def prob_greater(a, b, c, d):
    """P(Beta(a, b) > Beta(c, d)), by quadrature over the first one's quantiles."""
    return integrate.quad(
        lambda u: special.betainc(c, d, special.betaincinv(a, b, u)),
        0,
        1,
        epsabs=1e-13,
        epsrel=1e-13,
        limit=200,
    )[0]


def kl_index(p, limit):
    def room(q):
        return limit - special.rel_entr(p, q) - special.rel_entr(1 - p, 1 - q)

    return 1.0 if p == 1 else optimize.brentq(room, p, 1 - 1e-16, xtol=1e-15)


def named_rule(name, horizon, priors, burn_in=0, clip=0, **settings):
    """A design's probability of C, straight from its definition."""

    def index(own, other, t):
        (s, f, a, b), n = own, own[0] + own[1]
        p, rival = (a + s) / (a + b + n), (other[0] + other[2]) / sum(other)
        if not n and name in ("follow-the-leader", "epsilon-greedy", "ucb", "kl-ucb"):
            return 1e9
        after = p * max((a + s + 1) / (a + b + n + 1), rival) + (1 - p) * max(
            (a + s) / (a + b + n + 1), rival
        )
        return {
            "equal": lambda: 0,
            "alternate": lambda: -n,
            "myopic": lambda: p,
            "follow-the-leader": lambda: s / n,
            "epsilon-greedy": lambda: s / n,
            "least-failures": lambda: -(b + f) if b + f != other[1] + other[3] else a + s,
            "most-successes": lambda: a + s,
            "greatest-difference": lambda: a + s - b - f,
            "knowledge-gradient": lambda: p + (horizon - t - 1) * after,
            "ucb": lambda: (
                s / n
                + sqrt(
                    (
                        2 * log(1 / settings["delta"])
                        if "delta" in settings
                        else settings["alpha"] * log(t + 1)
                    )
                    / n
                )
            ),
            "kl-ucb": lambda: kl_index(s / n, log(t + 1) / n),
            "gittins": lambda: calibrated_index(a + s, b + f, settings["discount"], 80),
            "whittle": lambda: calibrated_index(a + s, b + f, 1, horizon - t),
            "etc": lambda: s if t == 2 * settings["m"] else n,
        }[name]()

    def chance(sC, fC, sD, fD):
        c, d, t = (sC, fC, *priors[0]), (sD, fD, *priors[1]), sC + fC + sD + fD
        if name == "etc" and t < 2 * settings["m"]:
            return 1 - t % 2
        if name == "blocks":
            end = (t // settings["size"] + 1) * settings["size"] / 2
            c, d = max(end - sC - fC, 0), max(end - sD - fD, 0)
            return c / (c + d)
        if name == "play-the-winner":
            return (settings["balls"] + sC + fD) / (2 * settings["balls"] + t)
        if name == "thompson":
            posteriors = sC + c[2], fC + c[3], sD + d[2], fD + d[3]
            first, second = (
                prob_greater(*posteriors[i:], *posteriors[:i]) ** settings["power"] for i in (0, 2)
            )
            return first / (first + second)
        if name == "biased-coin":
            if not (sC + fC) * (sD + fD):
                return (1 + np.sign(sD + fD - sC - fC)) / 2
            roots = [sqrt((arm[0] + arm[2]) / sum(arm)) for arm in (c, d)]
            y, x, gamma = roots[0] / sum(roots), (sC + fC) / t, settings["gamma"]
            first, second = y * (y / x) ** gamma, (1 - y) * ((1 - y) / (1 - x)) ** gamma
            return first / (first + second)
        lead = index(c, d, t) - index(d, c, t)
        epsilon = settings.get("epsilon", 0)
        return epsilon / 2 + (1 - epsilon) * (0.5 if abs(lead) <= 1e-12 else lead > 0)

    def rule(sC, fC, sD, fD):
        if min(sC + fC, sD + fD) < burn_in:
            return (1 + np.sign(sD + fD - sC - fC)) / 2
        return min(max(chance(sC, fC, sD, fD), clip), 1 - clip)

    return rule


def three_arm_solve(horizon, priors):
    """The value, and the mask of the best arms in every state, in exact arithmetic."""
    masks = {}

    @cache
    def value(state):
        if sum(state) == horizon:
            return 0
        worths = []
        for arm, (a, b) in enumerate(priors):
            s, f = state[2 * arm : 2 * arm + 2]
            p = (Fraction(a) + s) / (Fraction(a) + Fraction(b) + s + f)
            won, lost = (
                tuple(x + (i == 2 * arm + step) for i, x in enumerate(state)) for step in (0, 1)
            )
            worths.append(p * (1 + value(won)) + (1 - p) * value(lost))
        masks[state] = sum(2**arm for arm in range(3) if worths[arm] == max(worths))
        return max(worths)

    return float(value((0,) * 6)), masks


def allowed_arms(name, horizon, arms, delay, history):
    """The arms that a design may pull after a history of (arm, outcome), with late outcomes."""
    t, known = len(history), history[: max(len(history) - delay, 0)]
    given = [sum(arm == k for arm, _ in history) for k in range(arms)]
    s, f = ([known.count((k, outcome)) for k in range(arms)] for outcome in (1, 0))
    if name == "elimination":
        live, start = list(range(arms)), 0
        for phase in count(1):
            end = start + len(live) * ceil(4**phase * log(arms * horizon))
            if t < end:
                return [live[(t - start) % len(live)]]
            seen = {
                k: [y for arm, y in history[start : max(end - delay, 0)] if arm == k] for k in live
            }
            rates = {k: Fraction(sum(ys), len(ys)) for k, ys in seen.items() if ys}
            live = [
                k for k in live if k not in rates or max(rates.values()) - rates[k] <= 2**-phase
            ]
            start = end

    def index(k):
        n, means = s[k] + f[k], [(1 + s[i]) / (2 + s[i] + f[i]) for i in range(arms)]
        if name == "etc:m=7":
            if t > 7 * arms + delay:
                return k == history[-1][0]
            return s[k] if t == 7 * arms + delay else k == t % arms
        if name == "least-failures":
            return s[k] - 10_000 * f[k]
        if name == "whittle":
            return round(calibrated_index(1 + s[k], 1 + f[k], 1, horizon - len(known)), 9)
        if name == "knowledge-gradient":
            rival, p = max(means[:k] + means[k + 1 :]), means[k]
            after = p * max((2 + s[k]) / (3 + n), rival) + (1 - p) * max(
                (1 + s[k]) / (3 + n), rival
            )
            return p + (horizon - len(known) - 1) * after
        if not n:
            return 1e9 - bool(given[k])
        limit = log(len(known) + 1) / n
        return s[k] / n + sqrt(2 * limit) if name == "ucb" else kl_index(s[k] / n, limit)

    scores = [index(k) for k in range(arms)]
    return [k for k in range(arms) if max(scores) - scores[k] < 1e-11]
