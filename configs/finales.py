"""Terminal rewards for `bb solve --finale`. Each takes NumPy arrays of final counts."""


def variance(s, f):
    """The posterior variance of an arm's success rate, from a uniform prior."""
    mean = (s + 1) / (s + f + 2)
    return mean * (1 - mean) / (s + f + 3)


def precision(sC, fC, sD, fD):
    """Each 0.001 of variance in the estimated difference costs as much as one failure."""
    return -1000 * (variance(sC, fC) + variance(sD, fD))
