"""A figure as a stack of sections, and users' text made fit to draw in it."""

from collections.abc import Callable, Iterable, Sequence
from textwrap import fill, wrap
from typing import TYPE_CHECKING, Any, NamedTuple

from .output import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LETTERS = 30  # in a line of a label
MOST_NAMED = 4  # horizons in a title


class Section(NamedTuple):
    width: float  # in inches
    height: float
    draw: Callable[[Any], None]  # on a subfigure


def stack(figure: "Figure", title: str, sections: Sequence[Section]) -> None:
    width, heights = max(7.5, *(x.width for x in sections)), [x.height for x in sections]
    title = "\n".join(fill(line, int(9.5 * width)) for line in title.splitlines())
    figure.set_size_inches(width, sum(heights) + 0.25 * (2 + title.count("\n")))
    figure.suptitle(title)
    parts = figure.subfigures(len(sections), squeeze=False, height_ratios=heights)
    for section, part in zip(sections, parts.flat, strict=True):
        section.draw(part)


def drawable(text: str, letters: int = LETTERS) -> str:
    """In a few short lines, with both of its ends. What the font lacks is spelt as an escape."""
    from matplotlib.font_manager import findfont, get_font

    font = get_font(findfont("DejaVu Sans"))
    text = "".join(x if font.get_char_index(ord(x)) else ascii(x)[1:-1] for x in printable(text))
    if len(text) > 3 * letters:
        text = f"{text[:letters]}…{text[-2 * letters + 4 :]}"
    lines = [""]
    for word in text.replace(",", ",\n").replace(":", ":\n").replace("/", "/\n").split("\n"):
        if len(lines[-1] + word) <= letters:
            lines[-1] += word
        else:
            lines += wrap(word, letters)
    return "\n".join(filter(None, map(str.strip, lines)))


def horizons_text(horizons: Iterable[int]) -> str:
    each = sorted({*horizons})
    if len(each) > MOST_NAMED:
        return f"T = {each[0]} to {each[-1]}"
    return f"T = {', '.join(map(str, each))}"
