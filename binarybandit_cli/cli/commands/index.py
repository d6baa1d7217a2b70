"""bb index"""

import sys
from typing import Any

import click

from .. import options
from ..usage import Command

MAX_TABLE = 1000


@click.command(cls=Command)
@click.argument("prior", metavar="[A B]", type=float, nargs=2, default=(1.0, 1.0))
@click.option("--discount", type=float, metavar="D", help="Gittins's index, with this discount.")
@click.option("--remaining", type=int, metavar="N", help="Whittle's index, with N pulls left.")
@click.option(
    "--table", type=int, default=0, metavar="N", help="Every state with up to N more observations."
)
@options.computing
@options.common
def index(
    prior: tuple[float, float], table: int, progress: bool | None, style: str, **settings: Any
) -> None:
    """Find the Gittins or Whittle index of a Beta(A, B) arm.

    A and B are the parameters of the arm's prior, 1 1 by default.

    \b
    Example:
      bb index 2 1 --discount 0.9
      bb index --remaining 80 --table 5
    """
    import numpy as np

    from ...checks import whole
    from ...designs import index_api as indexing
    from ..progress import working
    from ..render.output import emit, write_rows

    n, s = np.tril_indices(whole("The size of the table", table, 0, MAX_TABLE) + 1)
    columns = {"s": s, "f": n - s, "a": prior[0] + s, "b": prior[1] + (n - s)}
    with working("Indexing", progress) as report:
        columns["index"] = indexing.index(columns["a"], columns["b"], **settings, progress=report)
    if table:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        write_rows(list(columns), rows, style, sys.stdout)
    else:
        emit([{name: columns[name].item() for name in ("a", "b", "index")}], style)
