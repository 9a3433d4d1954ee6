"""Run the README's first example, and rewrite the output and the plot that follow it."""

import contextlib
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt

README = Path(__file__).parents[1] / "README.md"
PLOT = Path(__file__).parent / "images" / "harvest.png"

if __name__ == "__main__":
    plt.switch_backend("Agg")
    text = README.read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", text, re.DOTALL)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(example[1], {})
    start, stop = example.span(2)
    README.write_text(text[:start] + printed.getvalue() + text[stop:], encoding="utf-8")
    plt.savefig(PLOT, dpi=110)
