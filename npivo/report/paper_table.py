"""A table as a journal sets it, as text, HTML and LaTeX. The user's names stay text in each."""

from __future__ import annotations

import html
import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from npivo.errors import NpivoError

MARK = "\N{DAGGER}"  # after a figure, to point to a note
_NOTE_WIDTH = 72

# statsmodels leaves backslashes and braces live. pandas needs Jinja2, and leaves < > | [ and *.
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
        MARK: r"\dag{}",
        "\N{LESS-THAN OR EQUAL TO}": r"\ensuremath{\leq}",
        "\N{GREATER-THAN OR EQUAL TO}": r"\ensuremath{\geq}",
    }
)


def escape_latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def format_estimates(
    values: Sequence[float], standard_error: float, decimals: int | None = None
) -> list[str]:
    """The values to one common precision, by default to three digits of the standard error."""
    if decimals is None:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
        unit = standard_error if 0 < standard_error < math.inf else largest or 1.0
        decimals = max(2 - math.floor(math.log10(unit)), 0)
        if decimals > 7 or largest >= 1e8:
            return [f"{value:.3e}" for value in values]
    return [f"{value:.{decimals}f}" for value in values]


@dataclass(frozen=True)
class Row:
    """One with no cells heads the rows under it. Cells that are `figures` hold no user's text."""

    stub: str
    cells: tuple[str, ...] = ()
    figures: bool = False


@dataclass(frozen=True)
class PaperTable:
    """A rule follows the head, and each of the blocks."""

    head: tuple[Row, ...]
    blocks: tuple[tuple[Row, ...], ...]
    notes: tuple[str, ...]

    @property
    def _columns(self) -> int:
        return len(self.head[0].cells)

    def as_text(self, caption: str | None = None) -> str:
        parts = [
            [[stub, *map(_one_line, row.cells)] for stub, row in _indented(block, "  ", _one_line)]
            for block in (self.head, *self.blocks)
        ]
        full = (cells for part in parts for cells in part if len(cells) > 1)
        widths = [max(map(_width, column)) for column in zip(*full, strict=True)]
        total = sum(widths) + 3 * self._columns
        head, *blocks = ("\n".join(_text_line(cells, widths) for cells in part) for part in parts)
        body = f"\n{'-' * total}\n".join([head, *blocks])
        notes = (textwrap.fill(note, max(total, _NOTE_WIDTH)) for note in self.notes)
        return "\n".join([*filter(None, [caption]), "=" * total, body, "=" * total, *notes])

    def as_html(self, caption: str | None = None) -> str:
        rule, span = 'style="border-bottom: 1px solid"', self._columns + 1
        lines = ['<table class="npivo" style="border-collapse: collapse; border-top: 1px solid">']
        lines += [f"<caption>{html.escape(caption)}</caption>"] if caption else []
        for place, block in enumerate((self.head, *self.blocks)):
            group, cell = ("tbody", "td") if place else ("thead", "th")
            lines.append(f"<{group} {rule}>")
            for stub, row in _indented(block, "&emsp;", html.escape):
                start = (
                    f'<{cell} style="text-align: center; padding: 0 0.8em; white-space: nowrap">'
                )
                cells = "".join(f"{start}{_html_cell(row, each)}</{cell}>" for each in row.cells)
                kind = 'scope="row"' if cells else f'scope="rowgroup" colspan="{span}"'
                style = "font-weight: normal" if cells else "font-style: italic"
                lines.append(
                    f'<tr><th {kind} style="text-align: left; {style}">{stub}</th>{cells}</tr>'
                )
            lines.append(f"</{group}>")
        # With no width of its own, a note wraps to the table's and does not stretch it.
        notes = "<br>".join(map(html.escape, self.notes))
        small = "text-align: left; font-size: smaller; max-width: 0; white-space: normal"
        lines.append(f'<tfoot><tr><td colspan="{span}" style="{small}">{notes}</td></tr></tfoot>')
        return "\n".join([*lines, "</table>"])

    def as_latex(self, caption: str | None = None, label: str | None = None) -> str:
        """With a caption it is a float. It needs booktabs."""
        parts = [
            "\n".join(self._latex_row(*each) for each in _indented(block, r"\quad ", escape_latex))
            for block in (self.head, *self.blocks)
        ]
        lines = [
            r"\begin{center}",
            rf"\begin{{tabular}}{{l{'c' * self._columns}}}",
            r"\toprule",
            "\n\\midrule\n".join(parts),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{center}",
            *(rf"{{\footnotesize\noindent {_latex_note(note)}\par}}" for note in self.notes),
        ]
        if label is not None and not (caption and re.fullmatch(r"[\w:.\-]+", str(label), re.ASCII)):
            raise NpivoError(
                f"label needs a caption, and takes letters, digits and : . - _ only; got {label!r}."
            )
        if caption:
            title = rf"\caption{{{escape_latex(caption)}}}" + (rf"\label{{{label}}}" * bool(label))
            lines = [r"\begin{table}[htbp]", title, *lines, r"\end{table}"]
        return "\n".join(lines)

    def _latex_row(self, stub: str, row: Row) -> str:
        if not row.cells:
            return rf"\multicolumn{{{self._columns + 1}}}{{l}}{{\textit{{{stub}}}}} \\"
        cells = map(_latex_figure if row.figures else escape_latex, row.cells)
        return " & ".join([stub, *cells]) + r" \\"


def _indented(
    block: Sequence[Row], indent: str, escape: Callable[[str], str]
) -> list[tuple[str, Row]]:
    """Each row with its stub, which is set in under a heading."""
    headed = not block[0].cells
    return [(indent * bool(headed and row.cells) + escape(row.stub), row) for row in block]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _width(text: str) -> int:
    """On a terminal, where an accent takes no column and a Chinese character takes two."""
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def _text_line(cells: Sequence[str], widths: Sequence[int]) -> str:
    spare = [width - _width(cell) for cell, width in zip(cells, widths, strict=False)]
    pairs = zip(cells[1:], spare[1:], strict=True)
    centred = (" " * (gap - gap // 2) + cell + " " * (gap // 2) for cell, gap in pairs)
    return "   ".join([cells[0] + " " * spare[0], *centred]).rstrip()


def _html_cell(row: Row, text: str) -> str:
    if not row.figures:
        return html.escape(text)
    return (
        text.replace("-", "&minus;").replace("inf", "&infin;").replace(MARK, "<sup>&dagger;</sup>")
    )


def _latex_note(text: str) -> str:
    """TeX sets every straight quote as a closing one."""
    return re.sub(r"(?<!\S)'", "`", escape_latex(text))


def _latex_figure(text: str) -> str:
    if not text:
        return text
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text)
    text = re.sub(r",(?=\d)", "{,}", text).replace(", ", r",\ ").replace("inf", r"\infty")
    return "$" + text.replace("nan", r"\mathrm{NA}").replace(MARK, r"\rlap{$^\dagger$}") + "$"
