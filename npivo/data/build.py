"""The one path from the user's data to checked, encoded rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Integers, Mask
from npivo.data.design import Design, Inputs
from npivo.data.encoder import Encoder, encode_block
from npivo.data.index import PlainIndex
from npivo.data.limits import MAX_CELLS_IN_MEMORY, MAX_COLUMNS, MIN_ROWS
from npivo.data.options import listed
from npivo.data.reading import Reading, Survey, learn_transforms, read, sample_designs, survey
from npivo.data.redundancy import redundant_variables
from npivo.data.singletons import HeightFactors, emptied_levels
from npivo.data.table import Table
from npivo.data.variables import choose_variables, lay_out
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.partitions import Partitions
from npivo.schema import Schema, Variable
from npivo.spelling import Spelling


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
class EncodedSample:
    partitions: Partitions[Encoded]
    counts: tuple[int, ...]  # of the rows used, by partition
    dropped: int  # for missing values
    singletons: int

    @property
    def blocks(self) -> Partitions[Block]:
        return self.partitions.apply(attrgetter("block"))


@dataclass(frozen=True)
class _Read:
    """A sample before it is encoded."""

    readings: Partitions[Reading]
    counts: tuple[int, ...]
    survey: Survey
    singletons: int = 0

    @classmethod
    def of(cls, readings: Partitions[Reading]) -> _Read:
        parts = readings.gather(survey)
        return cls(readings, tuple(p.count for p in parts), reduce(Survey.merge, parts))

    def encoded(self, schema: Schema) -> EncodedSample:
        mean_weight = self.survey.weight / self.survey.count
        partitions = self.readings.apply(partial(_encode, schema, mean_weight))
        return EncodedSample(partitions, self.counts, self.survey.dropped, self.singletons)

    def without_singletons(self, schema: Schema) -> _Read:
        factors = HeightFactors.of(schema)
        if not factors.levels:
            return self
        coded = replace(schema, x=(), z=(), o=(), linear=())
        tallies = self.encoded(coded).partitions.gather(lambda each: factors.tally(each.block))
        tally = np.sum(tallies, axis=0)
        lost = (emptied := emptied_levels(tally)) & (tally[:, 0] > 0)
        if not lost.any():
            return self
        left = _Read.of(self.readings.apply(partial(_outside, coded, factors, emptied)))
        if left.survey.count < MIN_ROWS:
            names = listed(schema.absorbed[at].name for at in factors.columns)
            raise NpivoError(
                f"There are too few rows: all but {left.survey.count} of {self.survey.count:,} are "
                f"alone in a level of {names}, so its fixed effects explain them in full."
            )
        return replace(left, singletons=self.survey.count - left.survey.count)


def build(inputs: Inputs) -> tuple[Encoder, list[EncodedSample], tuple[str, ...]]:
    """Return the encoder, the encoded samples, and the notes on what the user should know."""
    design = learn_transforms(inputs)
    designs = sample_designs(design, len(inputs.samples))
    reads = [
        _Read.of(sample.apply(partial(read, own, inputs.scope)))
        for sample, own in zip(inputs.samples, designs, strict=True)
    ]
    places = [""] if len(reads) == 1 else [" of stage1_data", " of data"]
    notes = list(design.notes)
    for each, place in zip(reads, places, strict=True):
        notes += _row_notes(design, each.survey, place)
    variables, variable_notes = _variables(design, reads)
    reads = [each.without_singletons(lay_out(design, variables)) for each in reads]
    if any(each.singletons for each in reads):
        before = {each.name: each.levels for each in variables}
        variables, variable_notes = _variables(design, reads)
        variables = [_with_lone_levels(each, before[each.name]) for each in variables]
        notes += [_singletons_note(*pair) for pair in zip(reads, places, strict=True)]
    notes += variable_notes

    schema = lay_out(design, variables)
    _check_size(schema, max(count for each in reads for count in each.counts))
    samples = [each.encoded(schema) for each in reads]
    left_out: set[str] = set()
    for sample in samples:
        names, audit_notes = _audit(design, schema, sample)
        left_out |= names
        notes += audit_notes
    if left_out:
        del samples, sample  # so that only one copy of the rows is held at a time
        schema = lay_out(design, (each for each in variables if each.name not in left_out))
        samples = [each.encoded(schema) for each in reads]
    return Encoder(design, schema, inputs.scope), samples, tuple(dict.fromkeys(filter(None, notes)))


def _variables(design: Design, reads: list[_Read]) -> tuple[list[Variable], list[str]]:
    return choose_variables(design, reduce(Survey.merge, (_unit(each.survey) for each in reads)))


def _with_lone_levels(variable: Variable, before: tuple[Any, ...]) -> Variable:
    kept = set(variable.levels)
    return replace(variable, lone=tuple(level for level in before if level not in kept))


def _audit(design: Design, schema: Schema, sample: EncodedSample) -> tuple[set[str], list[str]]:
    return redundant_variables(design, schema, Rows(sample.blocks, sample.counts))


def _outside(schema: Schema, factors: HeightFactors, emptied: Mask, reading: Reading) -> Reading:
    return reading.only(~emptied[factors.places(_encode(schema, 1.0, reading).block)].any(axis=1))


def _singletons_note(read: _Read, place: str) -> str:
    return bool(read.singletons) * (
        f"Dropped {read.singletons:,} of {read.singletons + read.survey.count:,} rows{place} as "
        "singletons: each is alone in a level of a fixed effect, which explains it in full."
    )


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
            f"the limit is {8e-9 * MAX_CELLS_IN_MEMORY:,.0f} GB. ",
            Spelling(
                "Pass a Dask frame with smaller partitions.",
                "Fit a sample of the rows, or move factors with many levels into linear().",
            ),
        )


def _encode(schema: Schema, mean_weight: float, reading: Reading) -> Encoded:
    weights = np.ones(reading.count) if reading.weights is None else reading.weights / mean_weight
    block = encode_block(schema, reading.columns, weights, reading.used)
    index = reading.table.index if reading.used is None else reading.table.index[reading.used]
    return Encoded(block, index, reading.table, reading.used)
