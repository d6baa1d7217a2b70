"""A stored design as text: which columns it reads in a list, and the lines that answer them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from ..arrays import Ints
from ..errors import InputError
from ..model import CohortProblem
from ..text.statelist import (
    StateRows,
    answer_lines,
    csv_header,
)
from .reader import DesignFile

if TYPE_CHECKING:
    from .cohorts.file import CohortDesign
    from .cohorts.listing import PlanListing


class ActionListing(StateRows):
    def __init__(self, design: DesignFile) -> None:
        super().__init__(design.problem)
        self._look_up = design.lookup_many

    def csv_header(self) -> str:
        return csv_header(self.problem)

    def lines(self, rows: Ints, style: str) -> str:
        return answer_lines(self.problem, rows, self._look_up, style)


def listing_of(design: DesignFile, pending: Sequence[int] = ()) -> "ActionListing | PlanListing":
    if isinstance(design.problem, CohortProblem):
        from .cohorts.listing import PlanListing

        return PlanListing(cast("CohortDesign", design), pending)
    if pending:
        raise InputError(
            f"{design.path} was solved for outcomes that are seen at once. Leave out --pending, "
            "or solve with --delay."
        )
    return ActionListing(design)
