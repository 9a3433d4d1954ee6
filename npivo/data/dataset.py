"""Checked and encoded data, as models and results hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.build import Encoded, build
from npivo.data.clusters import FEW_PARTS_COST, clustered, each_way, renumbered, why_few_parts
from npivo.data.design import Inputs, attach
from npivo.data.encoder import Encoder
from npivo.data.expressions import Scope
from npivo.data.index import PlainIndex
from npivo.data.labelling import Key, labelled_groups
from npivo.data.leniency import Leniencies
from npivo.data.options import check_covariance, listed
from npivo.data.table import Table, is_frame, named_columns
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.rows.dependence import INDEPENDENT, Dependence
from npivo.rows.fold import Rows, by_row
from npivo.rows.partitions import Lazy, Local, Partitions, lazy_series
from npivo.schema import Schema
from npivo.spelling import Spelling

SAVED_SAMPLE_ROWS = 10_000
_SAMPLE_SAVED = "all the rows, and a fit on a Dask frame is saved with only a sample of them"
_NONE_SAVED = Spelling(
    "the rows, and the fit was saved with rows=False",
    "the rows, and the fit lost them to drop_rows() or rows = FALSE",
)
CLUSTERS = "\0groups"
_EMPTY = np.empty((0, 0))
NO_ROWS = Block(np.empty(0), _EMPTY, _EMPTY, _EMPTY, _EMPTY, _EMPTY.astype(np.int64), np.empty(0))


@dataclass(frozen=True)
class Dataset:
    """One sample. Of two, the first has NaN for `y` and the second for `x`."""

    encoder: Encoder
    partitions: Partitions[Encoded]
    counts: tuple[int, ...]  # of the rows used, by partition
    dropped: int  # rows with missing values; those with zero weight are not counted
    notes: tuple[str, ...]  # to raise when fitting, and to repeat in the summary
    dependence: Dependence = INDEPENDENT
    sampled: bool = False  # it was saved with only a sample of its rows, from Dask, or with none
    singletons: int = 0  # rows dropped for being alone in a level of a fixed effect

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def index(self) -> pd.Index | None:
        """Of the rows used; None for Dask."""
        index = self.partitions.item.index if isinstance(self.partitions, Local) else None
        return index.restore() if isinstance(index, PlainIndex) else index

    @property
    def has_rows(self) -> bool:
        return not isinstance(self.partitions, Local) or len(self.partitions.item.block) > 0

    def require_rows(self) -> None:
        if not self.has_rows:
            _refuse(_NONE_SAVED)

    def held_rows(self) -> tuple[Dataset, list[str]]:
        """A saved dataset's rows as a dataset of their own, and warnings on what they lack."""
        self.require_rows()
        if not self.sampled:
            return self, []
        assert isinstance(self.partitions, Local)
        block, dependence, caveats = self.partitions.item.block, self.dependence, []
        if len(block) < self.count:
            caveats.append(
                f"This answer is from a fit to the saved sample, {len(block):,} of the "
                f"{self.count:,} rows, so it is less precise than the whole Dask frame's."
            )
        if block.cluster is not None:
            block, dependence = renumbered(block)
        elif dependence.maxlags:
            dependence = INDEPENDENT
            caveats.append(
                "The rows saved from a Dask frame have lost their order, so the errors of this "
                "answer ignore serial correlation."
            )
        rows = Local(Encoded(block, None))
        return Dataset(self.encoder, rows, (len(block),), 0, self.notes, dependence), caveats

    def for_covariance(self, cov_type: str, cov_kwds: Mapping[str, Any] | None = None) -> Dataset:
        """The data to fit on: it knows its clusters, and has lost the rows that have none."""
        return for_covariance([self], cov_type, cov_kwds)[0]

    def rows(self, progress: bool | None = None) -> Rows:
        """The rows, under the dependence that `for_covariance` gave this dataset."""
        blocks = self.partitions.apply(attrgetter("block"))
        return (SampledRows if self.sampled else Rows)(
            blocks, self.counts, self.dependence, progress
        )

    def series(self, function: Callable[[Block], Floats], name: str) -> Any:
        """The function's value for each row, with the data's index; lazy for Dask."""
        self.require_rows()
        if self.sampled:
            _refuse(_SAMPLE_SAVED)
        evaluate = partial(_series, function, name)
        if isinstance(self.partitions, Lazy):
            return lazy_series(self.partitions.apply(evaluate), name)
        return self.partitions.gather(evaluate)[0]

    def groups(self, by: Any) -> tuple[pd.Index, Rows]:
        """The groups' labels, and rows whose `Block.group` is each one's place among them.

        `by` is a column's name, values aligned with the data, or a list or a frame of these. The
        labels are a MultiIndex where there are several. Missing values form a group of their own.
        """
        if self.sampled:
            _refuse(_SAMPLE_SAVED)
        unaligned = isinstance(self.partitions, Local) and self.index is None
        partitions, keys = self.partitions if unaligned else self._with_table(), []
        variables = {each.name: each for each in self.schema.variables if each.role != "y"}
        for place, given in enumerate(self.listed(by), 1):
            if isinstance(given, str) and given in variables:
                keys.append(Key(given, variable=variables[given], encoder=self.encoder))
                continue
            if unaligned:
                raise NpivoError(
                    "A fit on a Dask frame is saved with a sample of its rows and no index, so by "
                    f"must name variables of the model: {listed(variables)}."
                )
            (partitions,), column = attach(
                (partitions,), given, f"\0by{place}", "by", Encoded.with_column
            )
            name = given if isinstance(given, str) else getattr(given, "name", None)
            keys.append(Key(str(name or f"group{place if place > 1 else ''}"), column))
        labels, partitions = labelled_groups(partitions, keys, self.count)
        return labels, replace(self, partitions=partitions).rows()

    def detach(self) -> Dataset:
        """The same as plain data, without the user's frame or functions. Dask leaves a sample."""
        if isinstance(self.partitions, Local):
            block, index = self.partitions.item.block, self.index
        else:
            block, index = self.rows().sample(SAVED_SAMPLE_ROWS), None
        encoded = Encoded(block, None if index is None else PlainIndex.of(index))
        encoder = replace(self.encoder, scope=None)
        return replace(self, encoder=encoder, partitions=Local(encoded), sampled=index is None)

    def trusted(self) -> Dataset:
        """A detached dataset whose terms may run any code, with the user's consent."""
        return replace(self, encoder=self.encoder.trusted())

    def listed(self, by: Any) -> list[Any]:
        """Each of the things that `by` groups the rows by."""
        if is_frame(by):
            columns = named_columns(by, "by", "group")
            return [
                values.rename(name) if isinstance(values, pd.Series) else values
                for name, values in columns.items()
            ]
        several = isinstance(by, list | tuple) and len(by) < self.count
        if several and not by:
            raise NpivoError("by is empty; name a column, or leave it out.")
        return list(by) if several else [by]

    def _with_table(self) -> Partitions[Encoded]:
        """A saved dataset has lost its table, but values can still be aligned with its rows."""
        if isinstance(self.partitions, Local) and self.partitions.item.table is None:
            assert self.index is not None
            names = tuple(each.name for each in self.schema.variables)
            table = Table(self.index, True, title="the saved fit", unread=names)
            return Local(replace(self.partitions.item, table=table))
        return self.partitions


class SampledRows(Rows):
    """The rows of a fit that was saved with a sample of them, or with none."""

    def fold(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse(_SAMPLE_SAVED)

    score_moments = fold

    def sample(self, size: int, seed: int = 0) -> Block:
        if not len(self.block):
            _refuse(_NONE_SAVED)
        # Drawing the kept sample again would thin it, and would reweigh its rare levels twice.
        return self.block if size >= SAVED_SAMPLE_ROWS else Rows.of(self.block).sample(size, seed)


def datasets_of(inputs: Inputs) -> tuple[Dataset, ...]:
    """A dataset for each sample, all under one schema."""
    encoder, samples, notes = build(inputs)
    return tuple(
        Dataset(encoder, s.partitions, s.counts, s.dropped, notes, singletons=s.singletons)
        for s in samples
    )


def for_covariance(
    datasets: Sequence[Dataset], cov_type: Any, cov_kwds: Mapping[str, Any] | None
) -> tuple[Dataset, ...]:
    """`Dataset.for_covariance` for the samples of one model, which must keep one schema."""
    setting = check_covariance(cov_type, cov_kwds)
    if cov_type != "cluster":
        dependence = Dependence(cov_type, maxlags=setting or 0)
        if dependence.maxlags >= (count := min(each.count for each in datasets)):
            raise NpivoError(f"maxlags is {setting:,}, but there are only {count:,} rows.")
        return _with_leniencies([_under(dependence, each) for each in datasets])

    samples, names = tuple(each._with_table() for each in datasets), []
    for place, given in enumerate(ways := each_way(setting), 1):
        unnamed = CLUSTERS + f" {place}" * (len(ways) > 1)
        samples, name = attach(samples, given, unnamed, "groups", Encoded.with_column)
        names.append(name)
    names = list(dict.fromkeys(names))
    labelled = [clustered(sample, names) for sample in samples]
    encoder = datasets[0].encoder
    if None in labelled:
        if not isinstance(encoder.scope, Scope):
            raise NpivoError("groups has missing values, and a saved fit cannot drop rows.")
        originals = tuple(sample.apply(attrgetter("table")) for sample in samples)
        inputs = Inputs(replace(encoder.design, clusters=tuple(names)), originals, encoder.scope)
        return for_covariance(datasets_of(inputs), cov_type, {"groups": names})

    pairs = zip(datasets, filter(None, labelled), strict=True)
    return _with_leniencies([_under(how, replace(d, partitions=rows)) for d, (how, rows) in pairs])


def _with_leniencies(datasets: Sequence[Dataset]) -> tuple[Dataset, ...]:
    first = datasets[0]
    if not any(each.coded for each in first.schema.z):
        return tuple(datasets)
    found = Leniencies.of(first.schema, first.partitions, first.rows())
    encoder = replace(first.encoder, schema=found.schema)
    return tuple(
        replace(d, encoder=encoder, partitions=d.partitions.apply(found)) for d in datasets
    )


def _under(dependence: Dependence, dataset: Dataset) -> Dataset:
    """The dataset with this dependence, and with a note if it leaves few independent parts."""
    notes = tuple(note for note in dataset.notes if not note.endswith(FEW_PARTS_COST))
    if cause := why_few_parts(dependence, dataset.count):
        notes += (f"{cause}. {FEW_PARTS_COST}",)
    return replace(dataset, dependence=dependence, notes=notes)


def _series(function: Callable[[Block], Floats], name: str, encoded: Encoded) -> pd.Series:
    index = encoded.index.restore() if isinstance(encoded.index, PlainIndex) else encoded.index
    values = by_row(encoded.block, function) if len(encoded.block) else np.empty(0)
    return pd.Series(values, index, float, name)


def _refuse(cause: str | Spelling) -> NoReturn:
    raise NpivoError("This needs ", cause, ". Ask before saving, or fit again.")
