"""Slow, obvious versions of the kernels. They share no code with the package."""

import numpy as np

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
