"""What a view is made of. All text is plain; each renderer makes it safe for its medium."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from cacheworth.model.wording import printable

LONGEST_NAME: Final = 200
LONGEST_TEXT: Final = 4_000


class Verdict(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str


class Column(NamedTuple):
    """A column of figures is right-aligned and never wrapped."""

    header: str
    cells: Sequence[str]
    figures: bool = True


class Table(NamedTuple):
    """Columns whose cells are all empty are not shown, nor are headers that all are."""

    title: str
    columns: Sequence[Column]
    strong: Sequence[int] = ()
    """Rows to stand out."""
    keys: int = 1
    """How many leading columns name a row."""

    @property
    def filled(self) -> list[Column]:
        return [c for n, c in enumerate(self.columns) if n < self.keys or any(c.cells)]


class Notes(NamedTuple):
    title: str
    items: Sequence[str]
    folded: bool = False
    """Starts closed in a notebook."""


Block = Verdict | Paragraph | Table | Notes
View = list[Block]


def labels(header: str, cells: Sequence[str]) -> Column:
    return Column(header, cells, figures=False)


def facts(title: str, rows: Sequence[tuple[str, str]], *, figures: bool = False) -> Table:
    """A name and a value on each row."""
    names, values = [row[0] for row in rows], [row[1] for row in rows]
    return Table(title, [labels("", names), Column("", values, figures)])


def visible(view: View) -> View:
    """The blocks that have something in them."""
    return [block for block in view if _content(block)]


def plain(text: str, most: int = LONGEST_TEXT) -> str:
    """One line with no control characters, its middle left out if it is longer than `most`."""
    if len(text) > most:
        tail = (most - 1) // 2
        text = f"{text[: most - 1 - tail]}…{text[-tail:]}"
    return text if text.isprintable() else printable(text).replace("\n", "\\n")


def _content(block: Block) -> Sequence[str]:
    if isinstance(block, Table):
        return block.columns[0].cells
    return block.items if isinstance(block, Notes) else block.text
