"""The layouts that a design file may have."""

from collections.abc import Iterator

from ..runtime.files import PathLike
from .reader import DesignFile, open_as


def layouts() -> Iterator[type[DesignFile]]:
    """Each is imported only if those before it do not fit, to keep a lookup quick."""
    from .strips.file import TwoArmDesign

    yield TwoArmDesign
    from .cohorts.file import CohortDesign

    yield CohortDesign
    from .blocks.file import ThreeArmDesign

    yield ThreeArmDesign


def open_design(path: PathLike) -> DesignFile:
    """Open a file written by `solve`. Close it when done, or use it in a `with` block."""
    return open_as(path, layouts)
