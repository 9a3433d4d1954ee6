"""A summary's sections as text and HTML."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from statsmodels.iolib.summary import Summary as StatsmodelsSummary
from statsmodels.iolib.table import SimpleTable

from npivo.report.paper_table import PaperTable

WIDTH = 88
_PLAIN = {"header": "%s", "stub": "%s", "header_align": "r"}


@dataclass(frozen=True)
class Section:
    """A table of text, with paragraphs under it. One with no header is aligned to the left."""

    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    paragraphs: tuple[str, ...] = ()

    def table(self, escape: Callable[[str], str] = str) -> SimpleTable:
        aligns = "l" + "lr"[bool(self.header)] * (len(self.rows[0]) - 1)
        rows = [[escape(cell) for cell in row] for row in (self.header, *self.rows) if row]
        table = SimpleTable(rows, data_aligns=aligns)
        if self.header:
            table[0].dec_below = "header_dec_below"
            for place, cell in enumerate(table[0]):
                cell.datatype = "header" if place else "stub"
        return table

    def as_text(self) -> list[str]:
        lines = []
        if self.rows:
            rules = dict.fromkeys(("table_dec_above", "table_dec_below", "header_dec_below"))
            text = self.table().as_text(colwidths=self._widths(), colsep="", **_PLAIN, **rules)
            lines = [line.rstrip() for line in text.splitlines()]
        for paragraph in self.paragraphs:
            lines += textwrap.wrap(paragraph, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        return lines

    def _widths(self) -> list[int]:
        """A table of figures fills the line."""
        columns = zip_longest(self.header, *self.rows, fillvalue="")
        widths = [max(map(len, column)) + 2 for column in columns]
        if not self.header:
            return widths
        spare, figures = max(WIDTH - sum(widths), 0), len(widths) - 1
        extra = min(spare // figures, 5)
        return [widths[0] + spare - extra * figures, *(width + extra for width in widths[1:])]

    def as_html(self) -> list[str]:
        table = [self.table(html.escape).as_html()] if self.rows else []
        return table + [f"<p>{html.escape(paragraph)}</p>" for paragraph in self.paragraphs]


class Summary(StatsmodelsSummary):
    """A statsmodels summary in which the user's names stay text in every format."""

    def __init__(self, title: str, sections: Sequence[Section], paper: PaperTable) -> None:
        super().__init__()
        self._paper = paper
        self._title = title
        self._sections = tuple(sections)
        self.tables = [section.table() for section in sections if section.rows]

    def __repr__(self) -> str:
        return self.as_text()

    def as_text(self) -> str:
        """The summary in plain text."""
        body = f"\n{'-' * WIDTH}\n".join("\n".join(part.as_text()) for part in self._sections)
        lines = [self._title.center(WIDTH).rstrip(), "=" * WIDTH, body, "=" * WIDTH]
        return "\n".join(lines + self._added_text())

    def as_html(self) -> str:
        """The summary as a fragment of HTML."""
        parts = [line for section in self._with_added_text() for line in section.as_html()]
        return "\n".join([f"<p><b>{html.escape(self._title)}</b></p>", *parts])

    def as_latex(self) -> str:
        """A table for a paper, with the rest of the summary as its notes. It needs booktabs."""
        return replace(self._paper, notes=(*self._paper.notes, *self._added_text())).as_latex()

    def _added_text(self) -> list[str]:
        """What the user appended with statsmodels' `add_extra_txt`."""
        return self.extra_txt.splitlines() if self.extra_txt else []

    def _with_added_text(self) -> tuple[Section, ...]:
        return (*self._sections, Section(paragraphs=tuple(self._added_text())))
