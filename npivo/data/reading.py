"""Evaluate a design's terms on each partition, and settle which rows are used."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import map_threads
from npivo.data.columns import Column, as_column
from npivo.data.design import Design, FormulaTerm, Inputs
from npivo.data.expressions import Expression, Scope
from npivo.data.limits import MAX_ROWS_IN_MEMORY
from npivo.data.profile import Profile, profile_of
from npivo.data.table import Table
from npivo.errors import NpivoError
from npivo.rows.partitions import Local
from npivo.spelling import Spelling

THREADED_ROWS = 50_000


@dataclass(frozen=True)
class Reading:
    """One partition's terms, on all its rows."""

    table: Table
    columns: dict[str, Column]
    terms: dict[str, str]  # the term of each column
    used: Integers | None  # None where every row is
    weights: Floats | None  # of the rows used
    gaps: Counter[str]  # the number of missing values, by term
    dropped: int

    @property
    def count(self) -> int:
        return len(self.table if self.used is None else self.used)

    def only(self, kept: Mask) -> Reading:
        """`kept` marks some of the rows used."""
        used = np.flatnonzero(kept) if self.used is None else self.used[kept]
        return replace(
            self, used=used, weights=None if self.weights is None else self.weights[kept]
        )


@dataclass(frozen=True)
class Survey:
    """What a sample, or a partition of it, holds."""

    count: int
    weight: float
    dropped: int
    gaps: Counter[str]
    terms: dict[str, str]
    profiles: dict[str, Profile]

    def merge(self, other: Survey) -> Survey:
        shared = self.profiles.keys() & other.profiles.keys()
        merged = {name: self.profiles[name].merge(other.profiles[name]) for name in shared}
        return Survey(
            self.count + other.count,
            self.weight + other.weight,
            self.dropped + other.dropped,
            self.gaps + other.gaps,
            self.terms | other.terms,
            self.profiles | other.profiles | merged,
        )


def sample_designs(design: Design, samples: int) -> list[Design]:
    """With two samples, stage I's rows need no outcome and stage II's no treatment."""
    if samples == 1:
        return [design]
    return [
        replace(design, terms=tuple(term for term in design.terms if term.part.role != lacking))
        for lacking in ("y", "x")
    ]


def learn_transforms(inputs: Inputs) -> Design:
    """Give each stateful transform its state, and mark the terms that look across rows."""
    designs = sample_designs(inputs.design, len(inputs.samples))

    def learn(term: FormulaTerm) -> FormulaTerm:
        if not term.expression.code:
            return term
        holders = [
            pair for pair in zip(inputs.samples, designs, strict=True) if term in pair[1].terms
        ]
        expression = replace(term.expression, states=(), absorbs=term.part.role == "linear")
        for transform in expression.stateful_calls:
            summaries = []
            for sample, design in holders:
                summarise = partial(_summarise, expression, design, inputs.scope, 1 / len(sample))
                summaries += [each for each in sample.gather(summarise) if each is not None]
            if not summaries:
                raise NpivoError(f"No row has all the values that the {term} needs.")
            try:
                state = transform.learn(summaries)
            except (ValueError, TypeError) as error:
                raise NpivoError(f"The {term} cannot be computed: {error}") from error
            expression = replace(expression, states=(*expression.states, repr(state)))
        rowwise = not expression.needs_consent or all(
            all(sample.gather(partial(expression.is_rowwise, scope=inputs.scope)))
            for sample, _ in holders
        )
        if not rowwise and (len(holders) > 1 or not isinstance(holders[0][0], Local)):
            raise NpivoError(
                f"The {term} depends on other rows, so it would differ between partitions or "
                "samples. Use center() or scale(), or compute it as a column first."
            )
        return FormulaTerm(term.part, replace(expression, rowwise=rowwise))

    return replace(inputs.design, terms=tuple(map(learn, inputs.design.terms)))


def read(design: Design, scope: Scope, table: Table) -> Reading:
    if len(table) > MAX_ROWS_IN_MEMORY:
        raise NpivoError(
            f"There are {len(table):,} rows; the limit in memory is {MAX_ROWS_IN_MEMORY:,}. ",
            Spelling("Pass a Dask frame with smaller partitions.", "Fit a sample of the rows."),
        )
    columns, terms = {}, {}
    weights, gaps = _weights_and_gaps(design, table)
    for term in design.terms:
        for name, column in term.expression.evaluate(table, scope).items():
            columns[name], terms[name] = column, term.name
            if (missing := column.missing).any():
                gaps[term.name] = missing | gaps.get(term.name, False)

    keep = np.ones(len(table), bool) if weights is None else weights != 0
    counts = Counter({name: int(np.sum(missing & keep)) for name, missing in gaps.items()})
    offered = np.count_nonzero(keep)
    for missing in gaps.values():
        keep &= ~missing
    used = None if keep.all() else np.flatnonzero(keep)
    weights = None if weights is None else weights[keep]
    return Reading(table, columns, terms, used, weights, +counts, int(offered - keep.sum()))


def survey(reading: Reading) -> Survey:
    def profile(name: str) -> Profile:
        column = reading.columns[name]
        used = column if reading.used is None else column.take(reading.used)
        return profile_of(name, used, reading.weights)

    names = list(reading.columns) if reading.count else []
    profiles = (map_threads if reading.count > THREADED_ROWS else map)(profile, names)
    weight = reading.count if reading.weights is None else float(reading.weights.sum())
    by_name = dict(zip(names, profiles, strict=True))
    terms = {name: reading.terms[name] for name in names}
    return Survey(reading.count, weight, reading.dropped, reading.gaps, terms, by_name)


def _summarise(
    expression: Expression, design: Design, scope: Scope, share: float, table: Table
) -> object:
    """A transform learns only from the rows that the fit will use."""
    weights, gaps = _weights_and_gaps(design, table)
    rows = np.ones(len(table), bool) if weights is None else weights > 0
    for term in design.terms:
        other = term.expression
        if not other.stateful_calls:
            gaps |= {name: each.missing for name, each in other.evaluate(table, scope).items()}
        elif not other.sees_missing:
            gaps |= {f"\0{name}": table.column(name).isna().to_numpy() for name in other.sources}
    for missing in gaps.values():
        rows &= ~missing
    return expression.summarise_next(table, scope, rows, share)


def _weights_and_gaps(design: Design, table: Table) -> tuple[Floats | None, dict[str, Mask]]:
    """The weights, and where they and the clusters are missing."""
    gaps: dict[str, Mask] = {}
    for name in design.clusters or ():
        gaps[name.lstrip("\0")] = table.column(name).isna().to_numpy()
    if design.weights is None:
        return None, gaps
    name = design.weights.lstrip("\0")
    subject = "The weights" if design.weights.startswith("\0") else f"The weights {name!r}"
    series = table.column(design.weights)
    column = as_column(series.astype(float) if series.dtype == bool else series, name)
    if column.missing.all():
        column = Column(np.full(len(table), np.nan))
    if column.labels is not None or column.dated:
        raise NpivoError(f"{subject} must be numbers, not {series.dtype}.")
    for fault, rows in ("negative", column.values < 0), ("infinite", np.isinf(column.values)):
        if rows.any():
            raise NpivoError(
                f"{subject} are {fault} in {rows.sum():,} of {len(rows):,} rows; sampling weights "
                "must be finite and at least zero."
            )
    return column.values, {**gaps, name: column.missing}
