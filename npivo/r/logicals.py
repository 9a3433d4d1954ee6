"""The levels of logical variables as R writes them. A label that merely reads "True" stays."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from npivo.results import Results

LABELS = {"True": "TRUE", "False": "FALSE"}
_LEVEL = r"(?:True|False)\b"


def logical_names(results: Results, *groups: Any) -> set[str]:
    """Of the model's variables, and of any frames that group its rows."""
    variables = results._analysis.schema.variables
    names = {each.name for each in variables if each.levels and type(each.levels[0]) is bool}
    for by in groups:
        if isinstance(by, pd.DataFrame):
            names |= {str(name) for name in by if pd.api.types.is_bool_dtype(by[name])}
    return names


def in_text(text: str, names: Collection[str]) -> str:
    """Where it says `flag = True`, or `flag is 1 for True and 0 for False`."""
    for name in map(re.escape, names):
        statement = rf"(?:\s?=\s?{_LEVEL}|\sis\s1\sfor\s+{_LEVEL}\s+and\s+0\s+for\s+{_LEVEL})"
        text = re.sub(rf"(?<![\w.])({name})({statement})", lambda m: m[1] + _upper(m[2]), text)
    return text


def in_table(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    table = table.copy()
    if {"term", "contrast"} <= set(table):
        own = table["term"].str.replace(r"^.* ~ ", "", regex=True).isin(names)
        table.loc[own, "contrast"] = table.loc[own, "contrast"].map(_upper)
    if "hypothesis" in table:
        table["hypothesis"] = [in_text(str(each), names) for each in table["hypothesis"]]
    return table


def _upper(text: str) -> str:
    return re.sub(rf"\b{_LEVEL}", lambda match: LABELS[match[0]], text)
