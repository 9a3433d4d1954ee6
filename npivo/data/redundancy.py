"""Find the variables that others determine. Some are left out; some make the model meaningless."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.blocks import single_threaded_blas
from npivo.data.derived import check_derived, fault
from npivo.data.design import Design
from npivo.data.options import listed
from npivo.data.outliers import outlier_notes
from npivo.data.probe import probe_of
from npivo.data.span import UNEXPLAINED, UNEXPLAINED_WITHIN, Span
from npivo.errors import NpivoError
from npivo.rows.block import Block, concatenate
from npivo.rows.fold import Rows
from npivo.rows.sums import Summer, products_of
from npivo.schema import Schema, Variable


def _columns(block: Block) -> Floats:
    """x, z, o, the linear controls, and a last column of ones."""
    return np.hstack([block.x, block.z, block.o, block.linear, np.ones((len(block), 1))])


def redundant_variables(design: Design, schema: Schema, rows: Rows) -> tuple[set[str], list[str]]:
    """The names of the variables to leave out, and notes. A role that is all NaN is skipped."""
    with single_threaded_blas():
        return _Audit(design, schema, rows).run()


def _within_span(schema: Schema, rows: Rows, whole: Floats) -> Span:
    """Of what the fixed effects leave, in shares of each column's whole variance."""
    within = Summer(schema, rows).products(_known)[0]
    of_means = np.outer(whole[-1], whole[-1])[:-1, :-1] / whole[-1, -1]
    squares = np.diagonal(whole)[:-1] - np.diagonal(of_means)
    spread = np.sqrt(np.where(squares > UNEXPLAINED * np.diagonal(whole)[:-1], squares, np.inf))
    return Span((within[:-1, :-1] - of_means) / np.outer(spread, spread), UNEXPLAINED_WITHIN)


def _level_codes(factor: Variable, block: Block) -> Integers:
    return block.absorbed[:, factor.start]


def _known(block: Block) -> Floats:
    return np.nan_to_num(_columns(block))


class _Audit:
    def __init__(self, design: Design, schema: Schema, rows: Rows) -> None:
        self.design, self.schema, self.rows = design, schema, rows
        self.probe = concatenate(rows.filled.gather(partial(probe_of, count=rows.count)))
        gram = products_of(rows, _columns)
        self.nouns = {term.name: term.part.noun for term in design.terms}
        dense = (*schema.x, *schema.z, *schema.o, *schema.linear)
        self.owners = [variable for variable in dense for _ in range(variable.width)]
        ends = np.cumsum([variable.width for variable in dense]).tolist()
        self.columns = {
            v.name: range(end - v.width, end) for v, end in zip(dense, ends, strict=True)
        }
        self.count, totals = rows.count, gram[-1, :-1]
        centred = gram[:-1, :-1] - np.outer(totals, totals) / self.count
        self.squares, self.raw_squares = np.diag(centred), np.diag(gram)[:-1]
        self.absent = np.isnan(self.squares)
        # A column may be constant in one of two samples.
        spread = np.sqrt(
            np.where(self.squares > UNEXPLAINED * self.raw_squares, self.squares, np.inf)
        )
        # A covariate that the fixed effects span may still moderate an effect.
        self.covariates = Span(np.nan_to_num(centred / np.outer(spread, spread)))
        self.span = (
            _within_span(schema, rows, np.nan_to_num(gram))
            if schema.absorbed
            else self.covariates.copy()
        )
        self.flat = np.isinf(spread) & ~self.absent
        self.left_out: dict[Variable, str] = {}

    def run(self) -> tuple[set[str], list[str]]:
        schema = self.schema
        self._check_rows()
        outliers = outlier_notes(schema, self.probe, self.nouns)
        proximal = [each for each in schema.treatments if each.role == "o"]
        controls = [each for each in (*schema.o, *schema.linear) if each not in proximal]
        for control in controls:
            span = self.covariates if control.role == "o" else self.span
            if reason := self._determined(control, span):
                self.left_out[control] = reason
            else:
                self.covariates.add(self.columns[control.name])
                self.span.add(self.columns[control.name])
        endogenous = [each for each in schema.x if not self.absent[self.columns[each.name]].any()]
        for treatment in proximal:
            self._require_new(treatment, self.span)
        span = self.span.copy()
        needed = sum(self._require_new(variable, span) for variable in endogenous)
        available = self._check_instruments(endogenous)
        titles = {each.name: self._title(each) for each in schema.variables}
        check_derived(self.design, self._kept(), self.probe, titles)

        notes = outliers + self._notes()
        if available < needed:
            x, z = self.nouns[schema.x[0].term], self.nouns[schema.z[0].term]
            notes.append(
                f"There are fewer {_plural(z)} ({available}) than {_plural(x)} ({needed}), "
                f"counting all but one of a factor's levels. Only nonlinearity in the {_plural(z)} "
                "can then separate the effects."
            )
        return {variable.name for variable in self.left_out}, notes

    def _check_rows(self) -> None:
        schema = self.schema
        # Factors may be nested, so only the largest is sure to count.
        largest = sorted(schema.absorbed, key=lambda each: each.distinct)[-1:]
        variables = (*schema.x, *schema.z, *schema.o, *schema.linear, *largest)
        columns = sum(each.distinct - 1 if each.levels else 1 for each in variables)
        if self.count < columns + 3:
            most = max(variables, key=lambda each: len(each.levels))
            blame = f", {most.distinct - 1:,} for {most.name!r}" if most.levels[2:] else ""
            raise NpivoError(
                f"There are too few rows: {self.count:,.0f} for {columns:,} columns{blame}."
            )

    def _check_instruments(self, endogenous: Sequence[Variable]) -> int:
        directions, span = 0, self.span.copy()
        for instrument in self.schema.z:
            columns = self.columns[instrument.name]
            if reason := self._determined(instrument, self.span):
                if any(
                    other.term == instrument.term for other in self.schema.z if other != instrument
                ):
                    self.left_out[instrument] = reason
                    continue
                raise self._idle(instrument, reason)
            alone = self.span.copy()
            alone.add(columns)
            for variable in endogenous:
                if alone.holds(self.columns[variable.name]):
                    raise NpivoError(
                        f"The {self._title(instrument)} is a copy of the {self._title(variable)}, "
                        "given the other inputs, so it brings no outside variation. Pass another; "
                        "or, where compliance is perfect, use an ordinary regression."
                    )
            if reason := self._determined(instrument, span):
                self.left_out[instrument] = reason
            directions += span.add(columns) * (instrument.distinct - 1 if instrument.coded else 1)
        if not directions:
            raise self._idle(*next((v, r) for v, r in self.left_out.items() if v.role == "z"))
        return directions

    def _require_new(self, variable: Variable, span: Span) -> int:
        if reason := self._determined(variable, span):
            raise self._fault(variable, reason)
        return span.add(self.columns[variable.name])

    def _determined(self, variable: Variable, span: Span) -> str | None:
        columns = self.columns[variable.name]
        if self.flat[columns].all():
            return "is constant in one of the samples"
        if not span.holds(varying := [column for column in columns if not self.flat[column]]):
            return None
        others = list(dict.fromkeys(self.owners[k] for k in span.explaining(varying)))
        if self.schema.absorbed and not self._holds_alone(others, varying):
            return self._by_effects(columns, others)
        if len(others) > 1:
            return f"is determined by {listed(other.name for other in others)}"
        verb = "is a copy of" if others[0].width == variable.width else "is determined by"
        return f"{verb} the {self._title(others[0])}"

    def _holds_alone(self, others: Sequence[Variable], columns: Sequence[int]) -> bool:
        """Whether those variables need no fixed effect to determine the columns."""
        span = Span(self.covariates.correlation)
        span.add([column for each in others for column in self.columns[each.name]])
        return span.holds(columns)

    def _by_effects(self, columns: Sequence[int], others: Sequence[Variable]) -> str:
        for factor in self.schema.absorbed:
            codes = partial(_level_codes, factor)
            sums = self.rows.sums_by_level(codes, factor.distinct, _columns).T
            between = (sums[columns] ** 2 / sums[-1].clip(1e-300)).sum(axis=1)
            within = self.raw_squares[columns] - between
            if not factor.sloped and (within <= UNEXPLAINED * self.squares[columns]).all():
                return f"is constant within each level of the {self._title(factor)}"
        factors = listed(dict.fromkeys(each.term for each in self.schema.absorbed))
        beside = f" and by {listed(each.name for each in others)}" if others else ""
        return f"is determined by the fixed effects of {factors}{beside}"

    def _kept(self) -> Schema:
        roles = {role: getattr(self.schema, role) for role in ("z", "o", "linear")}
        kept = {k: tuple(v for v in each if v not in self.left_out) for k, each in roles.items()}
        return replace(self.schema, **kept)  # type: ignore[arg-type]

    def _notes(self) -> list[str]:
        """A basis or an interaction may overlap other terms without the user's having erred."""
        kept = {each.term for each in self.schema.variables if each not in self.left_out}
        return [
            f"The {self._title(variable)} {reason}, and was left out."
            for variable, reason in self.left_out.items()
            if variable.term not in kept
        ]

    def _title(self, variable: Variable) -> str:
        return f"{self.nouns[variable.term]} {variable.name!r}"

    def _idle(self, instrument: Variable, reason: str) -> NpivoError:
        error, columns = self._fault(instrument, reason), self.columns[instrument.name]
        for factor in self.schema.o:
            numbers = factor.levels[2:] and not any(isinstance(v, str) for v in factor.levels)
            if numbers and self._holds_alone([factor], columns):
                return NpivoError(
                    f"{error} If it is a cutoff in {factor.name!r}, enter that as a number, with "
                    f"linear({factor.name})."
                )
        return error

    def _fault(self, variable: Variable, reason: str) -> NpivoError:
        return fault(self.schema, variable, self._title(variable), reason)


def _plural(noun: str) -> str:
    return noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
