"""Tables as plain text and as HTML."""

import html
from typing import NamedTuple


class Table(NamedTuple):
    """Columns of numbers, and after them columns of text."""

    numbers: list[str]
    texts: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        """Returns aligned lines."""
        rows = [[*self.numbers, *self.texts], *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligners = [str.rjust] * len(self.numbers) + [str.ljust] * len(self.texts)
        columns = list(zip(aligners, widths, strict=True))
        lines = (
            "  ".join(align(cell, width) for cell, (align, width) in zip(row, columns, strict=True))
            for row in rows
        )
        return "\n".join(f"  {line}".rstrip() for line in lines)

    def as_html(self) -> str:
        """Returns a `table` element."""
        sides = ["right"] * len(self.numbers) + ["left"] * len(self.texts)

        def row(tag: str, cells: list[str]) -> str:
            items = (
                f'<{tag} style="text-align:{side};white-space:pre">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(items)}</tr>"

        head = row("th", [*self.numbers, *self.texts])
        body = "\n".join(row("td", cells) for cells in self.rows)
        return f"<table><thead>{head}</thead><tbody>\n{body}\n</tbody></table>"


class Chapter(NamedTuple):
    """Tables under a title."""

    title: str
    tables: list[Table]

    def as_text(self) -> str:
        """Returns paragraphs."""
        return "\n\n".join([self.title, *(table.as_text() for table in self.tables)])

    def as_html(self) -> str:
        """Returns an element that can be folded."""
        tables = "\n".join(table.as_html() for table in self.tables)
        return (
            f"<details open><summary><b>{html.escape(self.title)}</b></summary>\n{tables}</details>"
        )
