"""Keep every arm's chance over a floor. It runs with or without Numba."""

from ..arrays import Floats
from ..errors import InputError


def require_room(label: str, clip: float, control: float, arms: int) -> None:
    if (kept := max(clip, control) + (arms - 1) * clip) > 1 + 1e-12:
        raise InputError(
            f"{label}: the shares kept for the {arms} arms add up to {kept:g}, which is over 1."
        )


def raise_to_floors(chances: Floats, clip: float, control: float) -> None:
    """Lift the arms that are under their floors. The others share the rest, in proportion.

    That may take more of them under, so it repeats. The first arm is the control.
    """
    lifted, room, rest = 0, 1.0, 1.0
    while True:
        under, kept, others = 0, 0.0, 0.0
        for arm in range(len(chances)):
            floor = clip if arm else max(clip, control)
            if chances[arm] / rest * room < floor:
                under, kept = under + 1, kept + floor
            else:
                others += chances[arm]
        if under <= lifted or not others:
            break
        lifted, room, rest = under, 1 - kept, others
    for arm in range(len(chances)):
        chances[arm] = max(chances[arm] / rest * room, clip if arm else max(clip, control))
