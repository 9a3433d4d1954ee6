"""Which term plays which role, before any row has been read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from npivo.caller import caller_variables
from npivo.data.expressions import Expression, Scope, read_term, with_short_names
from npivo.data.formula import parse_formula
from npivo.data.limits import MAX_COLUMNS
from npivo.data.options import check_choice
from npivo.data.syntax import Factors
from npivo.data.table import Table, named_columns, partitions_of
from npivo.errors import NpivoError
from npivo.rows.partitions import Local, Partitions
from npivo.schema import Role

WEIGHTS = "\0weights"  # no user's column has such a name
_READS_OTHER_ROWS = re.compile(r"\b(shift|lag|lead|diff|roll|rolling|expanding|ewm|groupby)\(")


@dataclass(frozen=True)
class Part:
    """A part that terms play in a model."""

    argument: str  # of the array constructor
    noun: str
    role: Role
    stem: str  # of the names of unnamed columns
    treatment: bool = False


OUTCOME = Part("outcome", "outcome", "y", "y")
COVARIATE = Part("covariates", "covariate", "o", "o")
LINEAR = Part("linear", "linear control", "linear", "linear")
TREATMENT = Part("treatment", "treatment", "x", "x", treatment=True)
INSTRUMENT = Part("instruments", "instrument", "z", "z")
PROXIMAL_TREATMENT = Part("treatment", "treatment", "o", "a", treatment=True)
OUTCOME_PROXY = Part("outcome_proxies", "outcome proxy", "x", "w")
TREATMENT_PROXY = Part("treatment_proxies", "treatment proxy", "z", "z")


@dataclass(frozen=True)
class FormulaTerm:
    part: Part
    expression: Expression

    @property
    def name(self) -> str:
        return self.expression.name

    def __str__(self) -> str:
        return f"{self.part.noun} {self.name!r}"


@dataclass(frozen=True)
class Design:
    terms: tuple[FormulaTerm, ...]  # the outcome, the treatments, and so on to the linear controls
    weights: str | None = None  # a column's name
    missing: Literal["drop", "raise"] = "drop"
    formula: str | None = None
    clusters: tuple[str, ...] | None = None  # columns whose missing values drop rows too
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inputs:
    """A design with its data: one sample, or those of stages I and II."""

    design: Design
    samples: tuple[Partitions[Table], ...]
    scope: Scope


def formula_inputs(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    missing: str = "drop",
    stage1_data: Any = None,
    proximal_treatment: Any = None,
) -> Inputs:
    parsed = parse_formula(formula)
    parts: dict[Part, tuple[Factors, ...]] = {OUTCOME: (parsed.outcome,)}
    if proximal_treatment is None:
        parts |= {TREATMENT: parsed.treatments, INSTRUMENT: parsed.instruments}
        covariates = parsed.covariates
    else:
        treatments = _proximal_treatments(proximal_treatment)
        parts |= {PROXIMAL_TREATMENT: treatments, OUTCOME_PROXY: parsed.treatments}
        parts |= {TREATMENT_PROXY: parsed.instruments}
        covariates = tuple(term for term in parsed.covariates if term not in treatments)
    parts |= {COVARIATE: covariates, LINEAR: parsed.linear}

    frames = (
        {"the data": data} if stage1_data is None else {"stage1_data": stage1_data, "data": data}
    )
    samples, names = zip(
        *(partitions_of(frame, title) for title, frame in frames.items()), strict=True
    )
    columns = list(dict.fromkeys(name for each in names for name in each))
    variables = caller_variables()
    # A level of the index passes for a column, so that reading it gives the advice that fits.
    levels = getattr(getattr(data, "index", None), "names", ())
    columns += [n for n in levels if isinstance(n, str) and not hasattr(variables.get(n), "dtype")]
    terms = []
    taken: dict[str, Any] = {}
    for part, listed in parts.items():
        for factors in listed:
            expression, used = read_term(factors, columns, variables, "the data")
            terms.append(FormulaTerm(part, expression))
            taken |= used
    short = with_short_names(term.expression for term in terms)
    terms = [
        FormulaTerm(term.part, expression) for term, expression in zip(terms, short, strict=True)
    ]

    sources = {source for term in terms for source in term.expression.sources}
    samples = tuple(sample.reading(sources) for sample in samples)
    for name in sorted(sources & taken.keys()):
        samples, _ = attach(samples, taken.pop(name), name, f"The variable {name!r}")
    return _inputs(terms, samples, weights, missing, formula, Scope(taken))


def array_inputs(arrays: Mapping[Part, Any], *, weights: Any, missing: str) -> Inputs:
    terms, table = [], None
    for part, values in arrays.items():
        for name, column in named_columns(values, part.argument, part.stem).items():
            if table is None:
                table = Table(pd.RangeIndex(len(column)), False, title="outcome")
            earlier = table.added.get(name)
            table = table.with_column(name, column, part.argument)
            if earlier is not None and not earlier.array.equals(table.column(name).array):
                raise NpivoError(
                    f"{part.argument} has a column {name!r}, and so has an earlier argument, with "
                    "other values; rename one."
                )
            terms.append(FormulaTerm(part, Expression(name, (name,))))
    if table is None or terms[0].part != OUTCOME:
        raise NpivoError("outcome is None; a model needs one.")
    if isinstance(weights, str) and weights not in table.names:
        raise NpivoError(f"weights={weights!r} is a name, but there is no frame; pass the values.")
    for part in arrays.keys() - {COVARIATE, LINEAR} - {term.part for term in terms}:
        raise NpivoError(f"{part.argument} has no columns; a model needs at least one.")
    return _inputs(terms, (Local(table),), weights, missing, None, Scope({}))


def attach(
    samples: tuple[Partitions[Any], ...],
    given: Any,
    name: str,
    argument: str,
    add: Callable[..., Any] = Table.with_column,
) -> tuple[tuple[Partitions[Any], ...], str]:
    """Make a column, given by its name or its values, available; and return its name."""
    if isinstance(given, str):
        return tuple(sample.reading([given]) for sample in samples), given
    if len(samples) > 1:
        raise NpivoError(f"{argument} must be the name of a column that both samples have.")
    return (samples[0].paired(given, partial(_add, add, name, argument), argument),), name


def _add(add: Callable[..., Any], name: str, argument: str, item: Any, values: Any) -> Any:
    return add(item, name, values, argument)


def _inputs(
    terms: list[FormulaTerm],
    samples: tuple[Partitions[Table], ...],
    weights: Any,
    missing: Any,
    formula: str | None,
    scope: Scope,
) -> Inputs:
    check_choice("missing", missing, ("drop", "raise"))
    if len(terms) > MAX_COLUMNS:
        raise NpivoError(f"The model has {len(terms):,} variables; the limit is {MAX_COLUMNS:,}.")
    if not {"x", "z"} <= {term.part.role for term in terms}:
        raise NpivoError(f"Both sides of the bracket in {formula!r} need a variable.")
    if weights is not None:
        samples, weights = attach(samples, weights, WEIGHTS, "weights")
    design = _one_role_each(Design(tuple(terms), weights, missing, formula))
    _check_sources(design.terms)
    return Inputs(design, samples, scope)


def _proximal_treatments(treatment: Any) -> tuple[Factors, ...]:
    names = [treatment] if isinstance(treatment, str) else treatment
    if not isinstance(names, list | tuple) or not names or not all(type(n) is str for n in names):
        raise NpivoError("treatment must be the name of a column, or a list of names.")
    return tuple((name,) for name in dict.fromkeys(names))


def _one_role_each(design: Design) -> Design:
    first: dict[str, FormulaTerm] = {}
    notes = []
    for term in design.terms:
        other = first.setdefault(term.name, term)
        if other.expression != term.expression or (
            other.part != term.part and other.part != COVARIATE
        ):
            hint = " Covariates serve as their own instruments." if other.part.role == "z" else ""
            raise NpivoError(
                f"{term.name!r} is in two roles, {other.part.noun} and {term.part.noun}; keep it "
                f"in one, or rename one if they are different variables.{hint}"
            )
        if other.part != term.part:
            notes.append(f"The {term} is also a covariate, and is used only as that.")
    return replace(design, terms=tuple(first.values()), notes=tuple(notes))


def _check_sources(terms: tuple[FormulaTerm, ...]) -> None:
    """What is computed from an endogenous variable is endogenous too."""
    origins = [term for term in terms if term.part.role in "xy" or term.part.treatment]
    for origin, term in ((origin, term) for origin in origins for term in terms):
        own, other = set(origin.expression.sources), set(term.expression.sources)
        if term is origin or not own <= other or (origin.part == OUTCOME and own != other):
            continue
        if term.part == OUTCOME and own != other:
            continue
        if _READS_OTHER_ROWS.search(term.expression.code):
            raise NpivoError(
                f"The {term} takes the {origin} from other rows, and a formula does not know their "
                "order or their units. Compute it as a column first; for a lag in a panel, sort by "
                f"time and use data.groupby(unit)[{origin.expression.sources[0]!r}].shift()."
            )
        if origin.part == OUTCOME:
            advice = "a variable cannot explain itself"
        else:
            advice = (
                f"f already allows for any shape in {origin.name!r}, and for its interactions with "
                "the covariates"
            )
        raise NpivoError(f"The {term} is built from the {origin}. Remove it: {advice}.")
