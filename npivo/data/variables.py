"""Decide from its profile how each column is encoded, and lay out the schema."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from npivo.data.design import Design, FormulaTerm
from npivo.data.limits import MAX_DENSE_LEVELS
from npivo.data.profile import DISTINCT_CAP, Profile
from npivo.data.reading import Survey
from npivo.errors import NpivoError
from npivo.schema import Role, Schema, Variable, loading_name
from npivo.spelling import as_code


def choose_variables(design: Design, survey: Survey) -> tuple[list[Variable], list[str]]:
    """The variables that are not constant, and notes on what was left out or changed."""
    variables, notes, sloped = [], [], []
    for term in design.terms:
        profiles = [survey.profiles[name] for name, own in survey.terms.items() if own == term.name]
        if any(loading_name(each.name) in survey.profiles for each in profiles):
            sloped.append((term, profiles))
            continue
        if len(profiles) > 1 and (term.part.role == "y" or term.part.treatment):
            raise NpivoError(
                f"The {term} has {len(profiles)} columns. Pass the variable itself: f takes any "
                "shape in it."
            )
        varying = [profile for profile in profiles if not profile.constant]
        if not varying and (term.part.role in ("y", "x", "z") or term.part.treatment):
            raise NpivoError(
                f"The {term} is constant: it is ",
                as_code(profiles[0].levels[0]),
                f" in all {profiles[0].count:,} rows used.",
            )
        if not varying:
            notes.append(f"The {term} is constant, and was left out.")
        for profile in varying:
            variables.append(variable := _variable(term, profile))
            if variable.role == "absorbed" and term.part.role == "o":
                notes.append(
                    f"The {term} has {variable.distinct:,} levels, more than the "
                    f"{MAX_DENSE_LEVELS} that may interact with other variables; it "
                    "enters additively, as it would inside linear()."
                )
    for term, profiles in sloped:
        variables += _slopes(design, term, profiles, variables)
    return variables, notes


def _slopes(
    design: Design, term: FormulaTerm, profiles: list[Profile], others: list[Variable]
) -> list[Variable]:
    """From the columns of `Slopes.absorbed`."""
    sources = {each.name: set(each.expression.sources) for each in design.terms}
    heights = [each for each in others if each.role == "absorbed" and not each.sloped]
    one, factors, numbers = profiles[0], profiles[1::2], profiles[2::2]
    found = [] if heights else [_absorbed(term, one)]
    for profile, along in zip(factors, numbers, strict=True):
        factor = _absorbed(term, profile)
        # Only where each level has a height too is the origin free to move.
        free = any(
            set(each.levels) == set(factor.levels) and sources[each.term] <= sources[term.name]
            for each in heights
        )
        center = along.mean * free
        scale = float(np.sqrt(along.squares / along.weight + (along.mean - center) ** 2))
        found.append(replace(factor, center=center, scale=scale or 1.0, sloped=True))
    return found


def _absorbed(term: FormulaTerm, profile: Profile) -> Variable:
    levels = profile.levels
    named = Variable(profile.name, "absorbed", "categorical", 0, 1, levels=levels, term=term.name)
    return replace(named, distinct=len(levels), high=len(levels) - 1)


def lay_out(design: Design, variables: Iterable[Variable]) -> Schema:
    starts: Counter[Role] = Counter()
    placed = []
    for variable in variables:
        placed.append(replace(variable, start=starts[variable.role]))
        starts[variable.role] += variable.width
    roles = [tuple(v for v in placed if v.role == r) for r in ("x", "z", "o", "linear", "absorbed")]
    treatments = {term.name for term in design.terms if term.part.treatment}
    return Schema(placed[0], *roles, tuple(v for v in placed if v.term in treatments))  # type: ignore[call-arg]


def _variable(term: FormulaTerm, profile: Profile) -> Variable:
    profile.check_text()
    role, levels = term.part.role, profile.levels
    binary = Variable(profile.name, role, "binary", 0, 1, term=term.name, dated=profile.dated)
    if role == "y" and profile.factor:
        if len(levels) > 2:
            raise NpivoError(
                f"The {term} has {len(levels)} levels; it must be a number, or have two values."
            )
        share = profile.seen[levels[1]] / profile.weight
        return replace(_continuous(binary, share, share * (1 - share), 0, 1), levels=levels)
    if role == "linear" and profile.factor and (profile.declared or len(levels) > 2):
        return _absorbed(term, profile)
    if len(levels) == 2 and role != "y":
        return replace(binary, levels=levels)
    if profile.factor:
        factor = replace(binary, kind="categorical", levels=levels, distinct=len(levels))
        if len(levels) > MAX_DENSE_LEVELS and role == "o" and not term.part.treatment:
            return _absorbed(term, profile)
        if len(levels) > MAX_DENSE_LEVELS and role == "z":
            return replace(factor, high=len(levels) - 1)
        return replace(factor, width=len(levels))
    variance = profile.squares / profile.weight
    if not 0 < variance < np.inf:
        raise NpivoError(f"The {term} is too large or too small to be squared; rescale it.")
    support = tuple(map(float, levels)) if len(levels) < DISTINCT_CAP else ()
    variable = _continuous(binary, profile.mean, variance, profile.low, profile.high)
    return replace(variable, distinct=min(len(levels), DISTINCT_CAP), support=support)


def _continuous(base: Variable, mean: float, variance: float, low: float, high: float) -> Variable:
    scale = float(np.sqrt(variance))
    low, high = (low - mean) / scale, (high - mean) / scale
    return replace(base, kind="continuous", center=mean, scale=scale, low=low, high=high)
