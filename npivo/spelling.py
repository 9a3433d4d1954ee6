"""The code in a message, as Python and as R write it.

A message is a sequence of parts. Plain text, and so whatever the user named, is the same in both
languages; only a `Spelling` differs.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

Language = Literal["python", "r"]

_MOST_ITEMS = 12


class Spelling(NamedTuple):
    python: str
    r: str


MISSING = Spelling("NaN", "NA")


def spell(parts: Iterable[str | Spelling], language: Language) -> str:
    return "".join(getattr(p, language) if isinstance(p, Spelling) else str(p) for p in parts)


def as_code(value: object) -> Spelling:
    """A setting's value, as each language's user would type it."""
    return Spelling(repr(value), _r_code(value))


def _r_code(value: object) -> str:
    import numpy as np  # here, so that importing the errors stays instant
    import pandas as pd

    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return _r_call("list", [f"{_r_name(str(k))} = {_r_code(v)}" for k, v in value.items()])
    if isinstance(value, list | tuple | pd.api.extensions.ExtensionArray):
        items = list(value[: _MOST_ITEMS + 1])
        flat = items and all(map(pd.api.types.is_scalar, items))
        return _r_call("c" if flat else "list", [_r_code(item) for item in items])
    if value is None:
        return "NULL"
    if value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return "NA"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return f"{value:.15g}" if math.isfinite(value) else "Inf" if value > 0 else "-Inf"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _r_name(name: str) -> str:
    return name if name.isidentifier() and name[0] != "_" else f"`{name}`"


def _r_call(function: str, items: list[str]) -> str:
    more = ", ..." if len(items) > _MOST_ITEMS else ""
    return f"{function}({', '.join(items[:_MOST_ITEMS])}{more})"
