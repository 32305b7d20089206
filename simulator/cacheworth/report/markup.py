"""A view as HTML."""

from html import escape
from typing import Final

from cacheworth.report.blocks import (
    LONGEST_NAME,
    LONGEST_TEXT,
    Block,
    Column,
    Notes,
    Table,
    Verdict,
    View,
    plain,
    visible,
)

MOST_ROWS: Final = 200
_UNBROKEN: Final = 32
"""Text in a cell wraps only if it is longer."""

# Colours are inherited or translucent, so that light and dark notebook themes both work.
STYLE: Final = (
    ".cacheworth{max-width:60em;overflow-wrap:anywhere}"
    ".cacheworth .verdict{font-size:1.1em;border-left:4px solid #0072b2;padding:.5em .9em;"
    "margin:.5em 0;background:#0072b214}"
    ".cacheworth h3,.cacheworth summary{font-size:1em;font-weight:600;margin:1.1em 0 .3em}"
    ".cacheworth summary{cursor:pointer}"
    ".cacheworth .scroll{overflow-x:auto;margin:.4em 0 .9em}"
    ".cacheworth table{border-collapse:collapse;margin:0;table-layout:auto}"
    ".cacheworth th,.cacheworth td{padding:.3em .7em;vertical-align:top;"
    "border-bottom:1px solid #8884}"
    ".cacheworth th{vertical-align:bottom;overflow-wrap:normal}"
    ".cacheworth td{white-space:pre}.cacheworth td.long{min-width:14em;white-space:normal}"
    ".cacheworth table tr .name,.cacheworth table tr .long{text-align:left}"
    ".cacheworth .figure{text-align:right;font-variant-numeric:tabular-nums}"
    ".cacheworth .strong{font-weight:600}"
    ".cacheworth ul{margin:.3em 0;padding-left:1.3em}"
)
# Notebooks typeset what stands between two dollar signs, unless these classes say not to.
_CLASSES: Final = "cacheworth tex2jax_ignore mathjax_ignore"


def render_fragment(view: View) -> str:
    return f'<style>{STYLE}</style>\n<div class="{_CLASSES}">\n{render_blocks(view)}\n</div>'


def render_blocks(view: View, *, fold: bool = True) -> str:
    return "\n".join(_block(block, fold) for block in visible(view))


def text(value: str, most: int = LONGEST_TEXT) -> str:
    return escape(plain(value, most))


def _block(block: Block, fold: bool) -> str:
    if isinstance(block, Table):
        return _heading(block.title) + _table(block)
    if isinstance(block, Notes):
        items = f"<ul>{''.join(f'<li>{text(item)}</li>' for item in block.items)}</ul>"
        if block.folded and fold:
            return f"<details><summary>{text(block.title)}</summary>{items}</details>"
        return _heading(block.title) + items
    opening = '<p class="verdict">' if isinstance(block, Verdict) else "<p>"
    return f"{opening}{text(block.text)}</p>"


def _heading(title: str) -> str:
    return f"<h3>{text(title)}</h3>" if title else ""


def _table(table: Table) -> str:
    columns = table.filled
    head = "".join(_cell("th", column, column.header) for column in columns)
    head = f"<thead><tr>{head}</tr></thead>" if any(c.header for c in columns) else ""
    count, rows = len(columns[0].cells), []
    for row in range(min(count, MOST_ROWS)):
        cells = "".join(
            _cell("td", column, column.cells[row], labelled=number >= table.keys)
            for number, column in enumerate(columns)
        )
        rows.append(f'<tr class="strong">{cells}' if row in table.strong else f"<tr>{cells}")
    body = "".join(f"{row}</tr>\n" for row in rows)
    more = f"<p>and {count - MOST_ROWS:,} more rows</p>" if count > MOST_ROWS else ""
    return f'<div class="scroll"><table>{head}<tbody>\n{body}</tbody></table></div>{more}'


def _cell(tag: str, column: Column, value: str, *, labelled: bool = False) -> str:
    """A narrow page shows each label before its value, in place of the table's head."""
    label = f' data-label="{text(column.header)}"' if labelled and column.header else ""
    name = "figure" if column.figures else "long" if len(value) > _UNBROKEN else "name"
    return f'<{tag} class="{name}"{label}>{text(value, LONGEST_NAME)}</{tag}>'
