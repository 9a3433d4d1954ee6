"""A summary's sections as text, HTML and LaTeX."""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from statsmodels.iolib.summary import Summary as StatsmodelsSummary
from statsmodels.iolib.table import SimpleTable

WIDTH = 88
_PLAIN = {"header": "%s", "stub": "%s", "header_align": "r"}

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After a row's closing \\, these two would be read as its options.
    | {"[": "{[}", "*": "{*}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def escape_latex(text: str) -> str:
    return text.translate(_LATEX)


def format_estimates(values: Sequence[float], standard_error: float) -> list[str]:
    """The values to one common precision, which shows three digits of the standard error."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    unit = standard_error if 0 < standard_error < math.inf else largest or 1.0
    decimals = max(2 - math.floor(math.log10(unit)), 0)
    if decimals > 7 or largest >= 1e8:
        return [f"{value:.3e}" for value in values]
    return [f"{value:.{decimals}f}" for value in values]


@dataclass(frozen=True)
class Section:
    """A table of text, with paragraphs under it. One with no header is aligned to the left."""

    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    paragraphs: tuple[str, ...] = ()

    def table(self, escape: Callable[[str], str] = str) -> SimpleTable:
        aligns = "l" + "lr"[bool(self.header)] * (len(self.rows[0]) - 1)
        rows = [[escape(cell) for cell in row] for row in (self.header, *self.rows) if row]
        table = SimpleTable(rows, ltx_fmt={"replacements": {}}, data_aligns=aligns)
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

    def as_latex(self) -> list[str]:
        table = [self.table(_latex_cell).as_latex_tabular(**_PLAIN)] if self.rows else []
        return table + [rf"\noindent {escape_latex(text)}\par" for text in self.paragraphs]


def _latex_cell(text: str) -> str:
    return r"\quad " * text.startswith(" ") + escape_latex(text.strip())


class Summary(StatsmodelsSummary):
    """A statsmodels summary in which the user's names stay text in every format."""

    def __init__(self, title: str, sections: Sequence[Section]) -> None:
        super().__init__()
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
        """The summary as a fragment of LaTeX, which needs the booktabs package."""
        title = rf"\begin{{center}}\textbf{{{escape_latex(self._title)}}}\end{{center}}"
        parts = [line for section in self._with_added_text() for line in section.as_latex()]
        return "\n".join([title, *parts])

    def _added_text(self) -> list[str]:
        """What the user appended with statsmodels' `add_extra_txt`."""
        return self.extra_txt.splitlines() if self.extra_txt else []

    def _with_added_text(self) -> tuple[Section, ...]:
        return (*self._sections, Section(paragraphs=tuple(self._added_text())))
