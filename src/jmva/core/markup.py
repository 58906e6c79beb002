"""Summaries as HTML."""

from collections.abc import Iterable
from html import escape

from jmva.core.summary import MOST_ROWS, Grid, excerpt

# These classes keep MathJax from reading "$a$" in a name as a formula.
_FRAME = '<div class="jmva tex2jax_ignore mathjax_ignore" style="overflow-x: auto">\n{}\n</div>'
_LEFT = 'style="text-align: left; white-space: nowrap"'


def as_html(paragraphs: Iterable[str]) -> str:
    """Paragraphs and tables, in which every name is escaped."""
    return _FRAME.format(
        "\n".join(_table(p) if isinstance(p, Grid) else _text(p) for p in paragraphs)
    )


def _text(paragraph: str) -> str:
    return f'<p style="white-space: pre-wrap">{escape(paragraph)}</p>'


def _table(grid: Grid) -> str:
    columns, notes = excerpt(grid.values, grid.digits, MOST_ROWS)
    head = "".join(f'<th scope="col">{escape(str(name))}</th>' for name in grid.columns[:MOST_ROWS])
    body = [
        f'<tr><th scope="row" {_LEFT}>{escape(str(name))}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, *cells in zip(grid.rows, *columns, strict=False)
    ]
    return "\n".join(
        [
            '<table style="text-align: right; margin: 0 0 1em; border-spacing: 1em 0.1em">',
            f'<caption style="caption-side: top; text-align: left; white-space: nowrap">'
            f"{escape(grid.caption)}</caption>",
            f"<thead><tr><td></td>{head}</tr></thead>",
            "<tbody>",
            *body,
            "</tbody></table>",
            *map(_text, notes),
        ]
    )
