"""A view as terminal text. Names wrap; figures never do."""

import re
from itertools import count, zip_longest
from typing import Final

from cacheworth.report.blocks import (
    LONGEST_NAME,
    Block,
    Column,
    Notes,
    Table,
    Verdict,
    View,
    plain,
    visible,
)

_GAP: Final = "  "
_NARROWEST_NAME: Final = 20
_NARROWEST_PAGE: Final = 30
# Where a word too long for its line may break: after a separator, but not inside a number.
_JOINTS: Final = re.compile(r"(?<=[/\\;+@=])|(?<=,)(?!\d)")


def render_text(view: View, width: int, *, styled: bool = False) -> str:
    writer = _Writer(max(width, _NARROWEST_PAGE), styled)
    return "\n\n".join("\n".join(writer.lines(block)) for block in visible(view))


class _Writer:
    def __init__(self, width: int, styled: bool) -> None:
        self._width, self._styled = width, styled

    def lines(self, block: Block) -> list[str]:
        if isinstance(block, Table):
            return self._heading(block.title) + self._table(block)
        if isinstance(block, Notes):
            items = [wrap(plain(item), self._width - 2) for item in block.items]
            bullets = [("  " if n else "- ") + line for it in items for n, line in enumerate(it)]
            return self._heading(block.title) + bullets
        if isinstance(block, Verdict):
            return self._heading(block.text)
        return wrap(plain(block.text), self._width)

    def _heading(self, text: str) -> list[str]:
        return [self._bold(line) for line in wrap(plain(text), self._width) if line]

    def _bold(self, line: str) -> str:
        return f"\x1b[1m{line}\x1b[0m" if self._styled else line

    def _table(self, table: Table) -> list[str]:
        """Columns that do not fit go in another table below, under the same row names."""
        columns = [_cleaned(column) for column in table.filled]
        keys, parts = columns[: table.keys], [list[Column]()]
        for column in columns[table.keys :]:
            if parts[-1] and _span(list(map(_least, [*keys, *parts[-1], column]))) > self._width:
                parts.append([])
            parts[-1].append(column)
        grids = [self._grid([*keys, *part], table) for part in parts]
        return [line for grid in grids for line in ["", *grid]][1:]

    def _grid(self, columns: list[Column], table: Table) -> list[str]:
        widths, lines = _widths(columns, self._width), []
        if any(column.header for column in columns):
            headers = [wrap(c.header, width) for c, width in zip(columns, widths, strict=True)]
            height = max(map(len, headers))
            lines += _row([[""] * (height - len(h)) + h for h in headers], columns, widths)
            lines.append(_GAP.join("-" * width for width in widths))
        for number, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
            wrapped = [wrap(cell, width) for cell, width in zip(cells, widths, strict=True)]
            row = _row(wrapped, columns, widths)
            lines += map(self._bold, row) if number in table.strong else row
        return lines


def wrap(text: str, width: int) -> list[str]:
    if _length(text) <= width:
        return [text]
    lines = [""]
    for word in text.split(" "):
        for number, piece in enumerate(_pieces(word, width)):
            joined = lines[-1] + " " * (number == 0 and bool(lines[-1])) + piece
            if _length(joined) <= width:
                lines[-1] = joined
            else:
                lines.append(piece)
    return lines


def _pieces(word: str, width: int) -> list[str]:
    if _length(word) <= width:
        return [word]
    from rich.cells import chop_cells

    return [piece for part in _JOINTS.split(word) for piece in chop_cells(part, width)]


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cleaned(column: Column) -> Column:
    cells = [plain(cell, LONGEST_NAME) for cell in column.cells]
    return Column(plain(column.header, LONGEST_NAME), cells, column.figures)


def _natural(column: Column) -> int:
    return max(map(_length, [*column.cells, *column.header.split(" ")]))


def _least(column: Column) -> int:
    return _natural(column) if column.figures else min(_natural(column), _NARROWEST_NAME)


def _span(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _widths(columns: list[Column], page: int) -> list[int]:
    """Names give up room, the widest first; spare room unwraps the headers."""
    widths = list(map(_natural, columns))
    names = [number for number, column in enumerate(columns) if not column.figures]
    for _ in range(_span(widths) - page if names else 0):
        widest = max(names, key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, min(widths[widest], 4))
    for lines in (1, 2):
        roomier = [_holding(c.header, lines, w) for c, w in zip(columns, widths, strict=True)]
        if _span(roomier) <= page:
            return roomier
    return widths


def _holding(header: str, lines: int, least: int) -> int:
    return next(width for width in count(max(least, 1)) if len(wrap(header, width)) <= lines)


def _row(cells: list[list[str]], columns: list[Column], widths: list[int]) -> list[str]:
    lines = []
    for parts in zip_longest(*cells, fillvalue=""):
        padded = []
        for part, column, width in zip(parts, columns, widths, strict=True):
            room = " " * (width - _length(part))
            padded.append(room + part if column.figures else part + room)
        lines.append(_GAP.join(padded).rstrip())
    return lines
