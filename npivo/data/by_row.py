"""A new dose for each row, from values or from a function of the rows' own doses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.build import Encoded
from npivo.data.dataset import Dataset
from npivo.data.design import attach
from npivo.data.index import PlainIndex
from npivo.data.naming import Named
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.rows.partitions import Lazy, Partitions

_GIVEN = "\0given"
_ROUNDING, _NEARLY = 1e-11, 1e-6  # in standard deviations
_PROBED_ROWS = 200  # of each partition

Policy = Callable[[pd.Series], Any]


@dataclass(frozen=True)
class NewDoses:
    """In the variable's encoded columns."""

    dataset: Dataset  # whose `Block.moves` end with each row's new dose less its own
    start: int  # of those
    doses: Floats  # (2, columns): the least and the greatest, as are the next
    moves: Floats
    outside: float  # the share of the weight that leaves the range of the data

    @property
    def one_dose(self) -> Floats | None:
        return self.doses[0] if np.ptp(self.doses, axis=0).max() <= _ROUNDING else None

    @property
    def one_move(self) -> Floats | None:
        if np.ptp(self.moves, axis=0).max() > _ROUNDING:
            return None
        return np.where(np.abs(self.moves[0]) < _ROUNDING, 0.0, self.moves[0])


def new_doses(dataset: Dataset, dose: Named, given: Any, argument: str) -> NewDoses:
    """`given` is a policy, or a value for each row."""
    partitions, source = dataset.partitions, partial(_under_policy, dose, given)
    if callable(given) and isinstance(partitions, Lazy):
        _check_rowwise(dose, given, dataset.partitions)
    elif not callable(given):
        if dataset.index is None and not isinstance(partitions, Lazy):
            raise NpivoError(
                f"{argument} has a value for each row, but the fit saved only a sample. Give a "
                "function of the dose instead."
            )
        index, table = dataset.index, dataset._with_table()
        if isinstance(given, pd.Series) and index is not None and given.index.is_unique:
            # A saved fit has only the rows that it used.
            given = (
                given.loc[index]
                if len(given) > len(index) == index.isin(given.index).sum()
                else given
            )
        (partitions,), name = attach((table,), given, _GIVEN, argument, Encoded.with_column)
        source = partial(Encoded.column, name=name)
    partitions = partitions.apply(partial(_with_moves, dose, source))
    found = [each for each in partitions.gather(partial(_extremes, dose)) if each]
    starts, doses, moves, outside = zip(*found, strict=True)
    ends = (np.array([np.min(each, (0, 1)), np.max(each, (0, 1))]) for each in (doses, moves))
    moved = replace(dataset, partitions=partitions)
    return NewDoses(moved, starts[0], next(ends), next(ends), sum(outside) / dataset.count)


def own_doses(dose: Named, encoded: Encoded) -> pd.Series:
    """As the user's column has them or, without that, from the encoded rows."""
    index = encoded.index.restore() if isinstance(encoded.index, PlainIndex) else encoded.index
    if encoded.table is not None and dose.name in encoded.table.names:
        return pd.Series(encoded.column(dose.name).array, index, name=dose.name, copy=True)
    values, levels = dose.decode(_columns(dose, encoded.block)), dose.variable.levels
    # Text would compare by the alphabet, where the column may have had an order of its own.
    values = pd.Categorical(values, levels) if str in map(type, levels) else values
    return pd.Series(values, index, name=dose.name)


def _columns(dose: Named, block: Block) -> Floats:
    return np.asarray(getattr(block, dose.variable.role)[:, dose.variable.columns])


def _under_policy(dose: Named, policy: Policy, encoded: Encoded) -> pd.Series:
    return _applied(dose, policy, own_doses(dose, encoded))


def _applied(dose: Named, policy: Policy, own: pd.Series) -> pd.Series:
    try:
        new = policy(own)
        if isinstance(new, pd.Series) and not new.index.equals(own.index):
            new = new.reindex(own.index)
        shape = np.shape(new)
    except Exception as error:
        raise NpivoError(
            f"The policy for {dose.name!r} failed on a pandas Series of the doses: {error}"
        ) from error
    if shape not in ((), own.shape):
        raise NpivoError(
            f"The policy for {dose.name!r} must give one dose for each of {len(own):,} rows; it "
            f"gave the shape {shape}."
        )
    return pd.Series(new if shape else [new] * len(own))


def _check_rowwise(dose: Named, policy: Policy, partitions: Partitions[Encoded]) -> None:
    """Each partition meets the policy alone, and again in every pass."""
    doses = pd.concat(partitions.gather(lambda each: own_doses(dose, each)[:_PROBED_ROWS]))
    doses = doses.sort_values(ignore_index=True)
    parts = (doses.iloc[rows] for rows in np.array_split(np.arange(len(doses)), 3))
    whole, *apart = (dose.encode(_applied(dose, policy, each)) for each in (doses, *parts))
    if not np.allclose(whole, np.vstack(apart), 0, _NEARLY):
        raise NpivoError(
            f"The policy for {dose.name!r} depends on other rows or on chance, so it would differ "
            "among a Dask frame's partitions. Compute any mean or quantile first, or pass the new "
            "doses as a series of the frame."
        )


def _with_moves(dose: Named, source: Callable[[Encoded], Any], encoded: Encoded) -> Encoded:
    block = encoded.block
    moves = _columns(dose, block)
    if len(block):
        moves = dose.encode(source(encoded)) - moves
    moves = moves if block.moves is None else np.hstack([block.moves, moves])
    return replace(encoded, block=replace(block, moves=moves))


def _extremes(dose: Named, encoded: Encoded) -> tuple[Any, ...]:
    block, variable = encoded.block, dose.variable
    if not len(block) or block.moves is None:
        return ()
    start = block.moves.shape[1] - variable.width
    moves = block.moves[:, start:]
    doses = _columns(dose, block) + moves
    outside = np.abs(doses - doses.clip(variable.low, variable.high)).max(axis=1) > _NEARLY
    ends = ([each.min(axis=0), each.max(axis=0)] for each in (doses, moves))
    return start, *ends, float(block.weights @ outside)
