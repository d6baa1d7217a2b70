"""Find the smallest horizon with a required power, which rises with T only on the whole.

Steps are aimed as if z were normal, when the probit of the power is linear in √T.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from math import inf, sqrt
from statistics import NormalDist

from ..errors import PowerError
from ..model import Requirement
from ..schedule import Stopping

CLEARLY = 1.05  # times the misses that the required power allows
SETTLED = 200  # the subjects from which a design's trend is believed


def _probit(chance: float) -> float:
    return NormalDist().inv_cdf(min(max(chance, 1e-9), 1 - 1e-9))


def _critical(stopping: Stopping) -> float:
    return -_probit(stopping.alpha / (2 - stopping.one_sided))


def normal_size(requirement: Requirement, stopping: Stopping) -> float:
    """The textbook size for 1:1 allocation, at the control rate that needs most."""
    (low, high), difference = requirement.rates, requirement.difference
    c = min(max((1 - difference) / 2, low), high)
    d, mean = c + difference, c + difference / 2
    null = _critical(stopping) * sqrt(2 * mean * (1 - mean))
    other = _probit(requirement.required_power) * sqrt(max(c * (1 - c) + d * (1 - d), 0))
    return 2 * (max(null + other, 0) / difference) ** 2


@dataclass
class Search:
    label: str
    horizons: range
    power_at: Callable[[int], float]
    required: float
    stopping: Stopping
    powers: dict[int, float] = field(default_factory=dict)  # of the horizons tried

    def power(self, horizon: int) -> float:
        if horizon not in self.powers:
            self.powers[horizon] = self.power_at(horizon)
        return self.powers[horizon]

    def enough(self, horizon: int) -> bool:
        return self.power(horizon) >= self.required

    def crossing(self, guess: float) -> int:
        """A horizon that has the power, when the one before it has not."""
        step, first = self.horizons.step, self.horizons[0]
        low = high = self._rounded(guess)
        for stride in (step * 2**x for x in count()):
            if not self.enough(high):
                self._require_hope(high)
                low, high = high, self._rounded(max(self._aim(high), high + stride))
            elif low > first and self.enough(low):
                low, high = self._rounded(min(self._aim(low), low - stride)), low
            else:
                break
        if self.enough(low):
            return low
        for turn in count():
            if high - low == step:
                break
            aim = self._rounded((low + high) / 2 if turn % 2 else self._aim(low))
            middle = min(max(aim, low + step), high - step)
            low, high = (low, middle) if self.enough(middle) else (middle, high)
        return high

    def lowest(self, horizon: int, run: int, clearly: float = CLEARLY) -> int:
        """Go down from a horizon that has the power, until so many in a row are clearly short."""
        short = 0
        for smaller in reversed(self.horizons[: self.horizons.index(horizon)]):
            horizon = smaller if self.enough(smaller) else horizon
            short = (short + 1) * (1 - self.power(smaller) > clearly * (1 - self.required))
            if short == run:
                break
        return horizon

    def _rounded(self, horizon: float) -> int:
        return self.horizons[min(bisect_left(self.horizons, horizon), len(self.horizons) - 1)]

    def _aim(self, horizon: int) -> float:
        """Within a factor of two."""
        critical = _critical(self.stopping)
        wanted, found = (
            max(critical + _probit(x), 1e-3) for x in (self.required, self.power(horizon))
        )
        return horizon * min(max((wanted / found) ** 2, 0.5), 2)

    def _require_hope(self, horizon: int) -> None:
        """Refuse at the limit, or sooner if the trend would take over twice as many subjects."""
        limit, power, most = self.horizons[-1], self.powers[horizon], max(self.powers.values())
        earlier = max((x for x in self.powers if 1.5 * x <= horizon), default=0)
        reach = inf
        if earlier and horizon >= SETTLED:
            gain = _probit(power) - _probit(self.powers[earlier])
            slope = gain / (sqrt(horizon) - sqrt(earlier))
            reach = _probit(power) + slope * (sqrt(2 * limit) - sqrt(horizon))
        if horizon == limit:
            raise PowerError(
                f"{self.label} has a power of only {power:.3g} at T = {limit:,}, the limit of the "
                "search. Ask for less power or a larger difference, or try another design.",
                most,
            )
        if reach < _probit(self.required):
            raise PowerError(
                f"{self.label} has a power of {self.powers[earlier]:.3g} at T = {earlier} and "
                f"{power:.3g} at T = {horizon}. At that rate it will not reach {self.required:g} "
                f"by T = {limit:,}, the limit of the search. Try a design that gives both arms "
                "more subjects"
                + ", or a lower --futility" * (self.stopping.futility is not None)
                + ".",
                most,
            )
