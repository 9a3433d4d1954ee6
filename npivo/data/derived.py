"""Refuse columns that are nonlinear functions of others, such as the treatment's square."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from npivo.arrays import Floats
from npivo.data import shapes
from npivo.data.design import Design
from npivo.data.formula import with_linear
from npivo.data.options import listed
from npivo.data.probe import columns_of, values_of
from npivo.data.rules import FEW_LEVELS, MAX_FACTORS, Sources, closest_to, find_rule, is_discrete
from npivo.errors import NeedsLinearControlsError, NpivoError
from npivo.rows.block import Block
from npivo.schema import Schema, Variable
from npivo.spelling import Spelling

MIN_POINTS_ON_A_CURVE = 5
MAX_SUSPECTS = 50
MAX_PRODUCTS = 100  # of the columns of a treatment and of one other variable


def check_derived(design: Design, schema: Schema, probe: Block, titles: dict[str, str]) -> None:
    """`schema` lists the variables that are kept, and `probe` has some of the rows."""
    treatments = [each for each in schema.treatments if each.role == "o"]
    treatments += [each for each in schema.x if not np.isnan(values_of(probe, each)).any()]
    covariates = [each for each in schema.o if each not in treatments]

    def named(sources: Sources) -> str:
        single = len(sources) == 1
        return f"the {titles[sources[0].name]}" if single else listed(v.name for v in sources)

    for source in treatments:
        for target, others in _built_from(source, schema, probe, treatments):
            reason = " and ".join(f"the {titles[each.name]}" for each in (source, *others))
            raise fault(schema, target, titles[target.name], f"is built from {reason}")
    # A curve in a linear control is new to the model, as in a regression kink design.
    if rule := find_rule(probe, schema.z, covariates):
        instrument, sources = rule
        moved = _linear_controls(schema, probe, covariates)
        raise NeedsLinearControlsError(
            f"The {titles[instrument.name]} is determined by {named(sources)}, in which f may "
            "take any shape, so it identifies nothing. A design such as a discontinuity, a kink or "
            "a class-size rule needs what sets the rule to enter linearly.",
            Spelling(f" {_how_to_move(design, moved)}", ""),
            terms=moved,
        )
    if rule := find_rule(probe, treatments, covariates):
        treatment, sources = rule
        raise fault(schema, treatment, titles[treatment.name], f"is determined by {named(sources)}")


def fault(schema: Schema, variable: Variable, title: str, reason: str) -> NpivoError:
    if variable.role == "z":
        result = "so it brings no outside variation. Remove it, or pass another"
    elif variable.role == "x" or variable in schema.treatments:
        result = "so their effects cannot be told apart. Remove one of them"
    else:
        result = "so it cannot be held fixed while that changes. Remove it: f takes any shape"
    return NpivoError(f"The {title} {reason}, {result}.")


def _linear_controls(
    schema: Schema, probe: Block, covariates: Sequence[Variable]
) -> tuple[str, ...]:
    """The terms to move, so that the flexible covariates left determine no instrument."""
    moved: list[str] = []
    while rule := find_rule(probe, schema.z, [v for v in covariates if v.term not in moved]):
        moved += dict.fromkeys(source.term for source in rule[1])
    return tuple(moved)


def _how_to_move(design: Design, moved: tuple[str, ...]) -> str:
    if design.formula is None:
        return f"Pass {listed(moved)} in linear=, and not in covariates=."
    return f"Write: {with_linear(design.formula, moved)}"


def _built_from(
    source: Variable, schema: Schema, probe: Block, treatments: Sequence[Variable]
) -> Iterator[tuple[Variable, Sources]]:
    """The variables that are computed from a treatment, each with any other that it needs."""
    inputs = dict.fromkeys((*treatments, *schema.z, *schema.o, *schema.linear))
    others = [each for each in inputs if each != source]
    # A function of the treatment is among the variables that follow it most closely.
    close = closest_to(probe, source, others)[:MAX_SUSPECTS]
    curved = source.kind == "continuous" and source.distinct >= MIN_POINTS_ON_A_CURVE
    for target in close if curved else ():
        if _is_curve_in(source, target, probe, target in treatments):
            yield target, ()
    yield from _products(source, close, others, probe)
    groups = [each for each in others if is_discrete(each) and each.role != "z"][:MAX_FACTORS]
    yield from _curves_in_some_rows(source, close if curved else (), groups, probe)


def _is_curve_in(source: Variable, target: Variable, probe: Block, is_treatment: bool) -> bool:
    # A strong instrument may sort a few doses without being computed from them.
    if is_discrete(source) and target.role == "z":
        return False
    path = shapes.Path.of(values_of(probe, source), values_of(probe, target))
    if path is None:
        return False
    if is_discrete(source):
        return target.distinct >= source.distinct - 1 and target.width == 1 and path.is_plain
    # A variable with few values may be a strong cause of the treatment, and part it into clumps.
    return path.is_plain if is_treatment or not is_discrete(target) else path.is_binned


def _products(
    source: Variable, suspects: Sequence[Variable], others: Sequence[Variable], probe: Block
) -> Iterator[tuple[Variable, Sources]]:
    targets = [each for each in suspects if each.width == 1]
    values = np.array([values_of(probe, each) for each in targets]).reshape(-1, len(probe)).T
    for other in (each for each in others if each.width * source.width <= MAX_PRODUCTS):
        for factor in _factors(other, probe):
            for place in shapes.products(columns_of(probe, source), factor, values):
                # Instruments that take up where another leaves off may each get full compliance.
                if targets[place] != other and not targets[place].role == other.role == "z":
                    yield targets[place], (other,)


def _factors(variable: Variable, probe: Block) -> Iterator[Floats]:
    """The variable's columns; and its reciprocal, as in an amount per head."""
    yield (columns := columns_of(probe, variable))
    if variable.kind == "continuous" and variable.low * variable.scale + variable.center > 0:
        yield variable.center / (columns * variable.scale + variable.center)


def _curves_in_some_rows(
    source: Variable, suspects: Sequence[Variable], groups: Sequence[Variable], probe: Block
) -> Iterator[tuple[Variable, Sources]]:
    """An instrument is exempt: where it is an offer, those who get one may all take it in full."""
    values = values_of(probe, source)
    for target in suspects:
        if target.role == "z" or target.kind != "continuous" or target.distinct <= FEW_LEVELS:
            continue
        own = values_of(probe, target)
        if target.role != "x" and shapes.is_masked_copy(values, own):
            yield target, ()
        for group in groups:
            if shapes.is_curve_by_group(values, values_of(probe, group), own):
                yield target, (group,)
