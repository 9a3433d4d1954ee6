"""The groups of `by=`, and whether each has moments of its own."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from npivo.caller import warn
from npivo.constants import RUNS_SHARE
from npivo.data.dataset import Dataset
from npivo.fit import Grouping
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import Schema

_SAMPLE_ROWS = 2000


class Split(NamedTuple):
    rows: Rows  # with their groups
    grouping: Grouping
    labels: pd.Index | None


def split(dataset: Dataset, by: Any) -> Split:
    labels, rows = dataset.groups(by)
    keys = dataset.listed(by)
    each_key = [rows] if len(keys) == 1 else [dataset.groups(key)[1] for key in keys]
    causes = [_cause(dataset.schema, each.sample(_SAMPLE_ROWS)) for each in each_key]
    if cause := next(filter(None, causes), ""):
        warn(
            f"The groups are set by {cause!r}, so the instruments cannot be used within them. Each "
            "group's figure averages the f of all rows, and holds only if groups differ in nothing "
            "that the covariates do not show."
        )
    grouping = Grouping(len(labels), attrgetter("group"), len(labels) > 1 and not cause)
    return Split(rows, grouping, labels)


def _cause(schema: Schema, sample: Block) -> str:
    """The outcome, treatment or instrument along which the groups lie in runs, if there is one."""
    assert sample.group is not None
    chance = 1 - np.sum((np.bincount(sample.group) / len(sample)) ** 2)
    for variable in (*schema.treatments, *schema.x, schema.y, *schema.z):
        values = getattr(sample, variable.role).reshape(len(sample), -1)[:, variable.columns]
        ordered = sample.group[np.lexsort(values.T)]
        # Even groups in perfect runs must change between them.
        changes = np.count_nonzero(np.diff(ordered)) - (len(np.unique(ordered)) - 1)
        if changes < RUNS_SHARE * chance * (len(sample) - len(np.unique(ordered))):
            return variable.name
    return ""
