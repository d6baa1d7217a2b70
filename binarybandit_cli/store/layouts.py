"""The layouts that a design file may have."""

from ..runtime.files import PathLike
from .blocks.file import ThreeArmDesign
from .cohorts.file import CohortDesign
from .reader import DesignFile, open_as
from .strips.file import TwoArmDesign

LAYOUTS: list[type[DesignFile]] = [TwoArmDesign, ThreeArmDesign, CohortDesign]


def open_design(path: PathLike) -> DesignFile:
    """Open a file written by `solve`. Close it when done, or use it in a `with` block."""
    return open_as(path, LAYOUTS)
