"""Number the clusters, or the groups of `by=`, in the same way in every partition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.build import Encoded
from npivo.data.encoder import Encoder
from npivo.data.limits import MAX_GROUPS
from npivo.data.options import listed
from npivo.errors import NpivoError
from npivo.rows.partitions import Partitions
from npivo.schema import Variable
from npivo.spelling import Spelling


@dataclass(frozen=True)
class Key:
    """What rows are grouped by: a column of the user's table, or a variable of the model."""

    name: str
    column: str = ""
    variable: Variable | None = None
    encoder: Encoder | None = None

    def values(self, encoded: Encoded) -> Any:
        if (variable := self.variable) is None or self.encoder is None:
            return encoded.column(self.column).array
        columns = getattr(encoded.block, variable.role)[:, variable.columns]
        values = self.encoder.decode_values(variable, columns)
        if variable.levels and not variable.dated:
            return pd.Categorical(values, variable.levels)
        whole = variable.support and not variable.dated and not np.mod(variable.support, 1).any()
        return values.astype(np.int64) if whole else values


def with_clusters(
    partitions: Partitions[Encoded], column: str
) -> tuple[Floats, Partitions[Encoded]] | None:
    """Each cluster's share of the weight, and the rows with their codes; None if some have none."""
    seen = partitions.gather(partial(_weight_by_label, column))
    weights = pd.concat([each for each in seen if len(each)])
    if weights.index.hasnans:
        return None
    labels = _in_order(weights.index.unique())
    shares = np.bincount(labels.get_indexer(weights.index), weights / weights.sum())
    return shares.astype(float), partitions.apply(partial(_number_clusters, column, labels))


def labelled_groups(
    partitions: Partitions[Encoded], keys: Sequence[Key], count: int
) -> tuple[pd.Index, Partitions[Encoded]]:
    """The labels of the groups that occur, in order, and the rows with their codes."""
    limit = min(MAX_GROUPS, count // 2)
    seen = partitions.gather(lambda encoded: _few(keys, limit, _key_frame(keys, encoded)))
    frame = _few(keys, limit, pd.concat([each for each in seen if len(each)], ignore_index=True))
    frame = frame.iloc[np.lexsort([_ranks(pd.Index(frame[k])) for k in reversed(frame.columns)])]
    names = [key.name for key in keys]
    columns = [pd.Index(np.asarray(frame[k]), name=name) for k, name in enumerate(names)]
    labels = columns[0] if len(keys) == 1 else pd.MultiIndex.from_arrays(columns)
    return labels, partitions.apply(partial(_number_groups, keys, frame))


def _weight_by_label(column: str, encoded: Encoded) -> pd.Series:
    codes, labels = encoded.column(column).factorize(use_na_sentinel=False)
    if isinstance(labels, pd.CategoricalIndex):
        labels = pd.Index(np.asarray(labels))
    return pd.Series(np.bincount(codes, encoded.block.weights), labels)


def _in_order(labels: pd.Index) -> pd.Index:
    return labels[np.argsort(_ranks(labels))]


def _ranks(labels: pd.Index) -> Any:
    """Missing values come last; numbers come before text where a column holds both."""
    codes, _ = pd.factorize(labels, sort=True)
    return np.where(codes < 0, len(codes), codes)


def _number_clusters(column: str, labels: pd.Index, encoded: Encoded) -> Encoded:
    codes = labels.get_indexer(pd.Index(encoded.column(column)))
    return replace(encoded, block=replace(encoded.block, cluster=codes))


def _key_frame(keys: Sequence[Key], encoded: Encoded) -> pd.DataFrame:
    return pd.DataFrame({place: key.values(encoded) for place, key in enumerate(keys)})


def _few(keys: Sequence[Key], limit: int, frame: pd.DataFrame) -> pd.DataFrame:
    distinct = frame.drop_duplicates()
    if len(distinct) > limit:
        raise NpivoError(
            f"by={listed(key.name for key in keys)} makes at least {len(distinct):,} groups; the "
            f"limit here is {limit}. Bin a continuous variable first, for example with ",
            Spelling("pd.qcut", "cut()"),
            ".",
        )
    return distinct


def _number_groups(keys: Sequence[Key], groups: pd.DataFrame, encoded: Encoded) -> Encoded:
    both = pd.concat([groups, _key_frame(keys, encoded)] if len(encoded.block) else [groups])
    codes = (
        both.groupby(list(both), sort=False, dropna=False, observed=True)
        .ngroup()
        .to_numpy(np.int64)
    )
    return replace(
        encoded, block=replace(encoded.block, group=np.asarray(codes, np.int64)[len(groups) :])
    )
