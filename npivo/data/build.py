"""The one path from the user's data to checked, encoded rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Integers
from npivo.data.design import Design, Inputs
from npivo.data.encoder import Encoder, encode_block
from npivo.data.index import PlainIndex
from npivo.data.limits import MAX_CELLS_IN_MEMORY, MAX_COLUMNS, MIN_ROWS
from npivo.data.partitions import Partitions
from npivo.data.reading import Reading, Survey, learn_transforms, read, sample_designs, survey
from npivo.data.redundancy import Sums, redundant_variables, sums_of
from npivo.data.rows import Block
from npivo.data.schema import Schema
from npivo.data.table import Table
from npivo.data.variables import choose_variables, lay_out
from npivo.errors import NpivoError


@dataclass(frozen=True)
class Encoded:
    """One partition's encoded rows, and the way back to the user's table, unless it was saved."""

    block: Block
    index: pd.Index | PlainIndex | None
    table: Table | None = None
    used: Integers | None = None

    def column(self, name: str) -> pd.Series:
        """A column of the user's table, on the rows used."""
        assert self.table is not None
        series = self.table.column(name)
        return series if self.used is None else series.iloc[self.used]

    def with_column(self, name: str, values: Any, argument: str) -> Encoded:
        """Add values that are aligned with the user's table, or with the rows used."""
        assert self.table is not None
        if self.used is not None and np.shape(values)[:1] == (len(self.used),):
            used = Table(self.table.index[self.used], self.table.labelled)
            series = used.with_column(name, values, argument).column(name)
            series = series.convert_dtypes() if series.dtype.kind in "iu" else series  # long ids
            values = series.set_axis(self.used).reindex(range(len(self.table))).array
        return replace(self, table=self.table.with_column(name, values, argument))


@dataclass(frozen=True)
class Sample:
    partitions: Partitions[Encoded]
    counts: tuple[int, ...]  # of the rows used, by partition
    dropped: int


def build(inputs: Inputs) -> tuple[Encoder, list[Sample], tuple[str, ...]]:
    """Return the encoder, the encoded samples, and the notes on what the user should know."""
    design = learn_transforms(inputs)
    designs = sample_designs(design, len(inputs.samples))
    readings = [
        sample.apply(partial(read, own, inputs.scope))
        for sample, own in zip(inputs.samples, designs, strict=True)
    ]
    by_partition = [reading.gather(survey) for reading in readings]
    surveys = [reduce(Survey.merge, each) for each in by_partition]
    places = [""] if len(surveys) == 1 else [" of stage1_data", " of data"]
    notes = list(design.notes)
    for each, place in zip(surveys, places, strict=True):
        notes += _row_notes(design, each, place)
    variables, variable_notes = choose_variables(design, reduce(Survey.merge, map(_unit, surveys)))
    notes += variable_notes

    def encode(schema: Schema) -> list[Partitions[Encoded]]:
        return [
            reading.apply(partial(_encode, schema, each.weight / each.count))
            for reading, each in zip(readings, surveys, strict=True)
        ]

    schema = lay_out(design, variables)
    _check_size(schema, max(part.count for each in by_partition for part in each))
    encoded = encode(schema)
    left_out: set[str] = set()
    for partitions, each in zip(encoded, surveys, strict=True):
        sums = reduce(Sums.merge, partitions.gather(partial(_sums, schema, each.count)))
        names, audit_notes = redundant_variables(design, schema, sums)
        left_out |= names
        notes += audit_notes
    if left_out:
        del encoded, partitions  # so that only one copy of the rows is held at a time
        schema = lay_out(design, (each for each in variables if each.name not in left_out))
        encoded = encode(schema)
    samples = [
        Sample(partitions, tuple(part.count for part in parts), whole.dropped)
        for partitions, parts, whole in zip(encoded, by_partition, surveys, strict=True)
    ]
    return Encoder(design, schema, inputs.scope), samples, tuple(dict.fromkeys(notes))


def _unit(survey: Survey) -> Survey:
    """The survey with weights of mean 1, so that two samples count by their rows."""
    factor = survey.count / survey.weight
    profiles = {name: profile.reweighted(factor) for name, profile in survey.profiles.items()}
    return replace(survey, weight=survey.count, profiles=profiles)


def _row_notes(design: Design, survey: Survey, place: str) -> list[str]:
    where = ", ".join(f"{count:,} in {name!r}" for name, count in survey.gaps.most_common(8))
    where += ", ..." if len(survey.gaps) > 8 else ""
    total = survey.count + survey.dropped
    rows = f"{survey.dropped:,} of {total:,} rows{place}"
    if survey.dropped and design.missing == "raise":
        raise NpivoError(f'{rows} have missing values ({where}). missing="drop" leaves them out.')
    if survey.count < MIN_ROWS:
        weighted = "" if design.weights is None else " with a positive weight"
        cause = f" Another {survey.dropped:,} have missing values ({where})." if where else ""
        raise NpivoError(
            f"There are too few rows{place}: {survey.count}{weighted}, and a fit needs at least "
            f"{MIN_ROWS}.{cause}"
        )
    return [f"Dropped {rows} for missing values ({where})."] if survey.dropped else []


def _check_size(schema: Schema, rows: int) -> None:
    columns = sum(variable.width for variable in schema.variables)
    widest = max(schema.variables, key=lambda variable: variable.width)
    blame = f", {widest.width:,} of them for {widest.name!r}" if widest.width > 1 else ""
    if columns > MAX_COLUMNS:
        raise NpivoError(
            f"The model has {columns:,} columns{blame}; the limit is {MAX_COLUMNS:,}. A factor "
            "with many levels can be a control inside linear()."
        )
    if rows * columns > MAX_CELLS_IN_MEMORY:
        raise NpivoError(
            f"{rows:,} rows of {columns:,} columns{blame} need {8e-9 * rows * columns:,.0f} GB; "
            f"the limit is {8e-9 * MAX_CELLS_IN_MEMORY:,.0f} GB. Pass a Dask frame with smaller "
            "partitions."
        )


def _encode(schema: Schema, mean_weight: float, reading: Reading) -> Encoded:
    weights = np.ones(reading.count) if reading.weights is None else reading.weights / mean_weight
    block = encode_block(schema, reading.columns, weights, reading.used)
    index = reading.table.index if reading.used is None else reading.table.index[reading.used]
    return Encoded(block, index, reading.table, reading.used)


def _sums(schema: Schema, count: int, encoded: Encoded) -> Sums:
    return sums_of(schema, count, encoded.block)
