"""Refuse columns that are nonlinear functions of others, such as the treatment's square."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.data.schema import Schema, Variable
from npivo.errors import NpivoError

MIN_POINTS_ON_A_CURVE = 12


def check_derived(schema: Schema, probe: Block, titles: dict[str, str]) -> None:
    """`schema` lists the variables that are kept, and `probe` has some evenly spaced rows."""
    for variable, reason in _derived(schema, probe, titles):
        raise fault(schema, variable, titles[variable.name], reason)


def fault(schema: Schema, variable: Variable, title: str, reason: str) -> NpivoError:
    if variable.role == "z":
        result = "so it brings no outside variation. Remove it, or pass another"
    elif variable.role == "x" or variable in schema.treatments:
        result = "so their effects cannot be told apart. Remove one of them"
    else:
        result = "so it cannot be held fixed while that changes. Remove it: f takes any shape"
    return NpivoError(f"The {title} {reason}, {result}.")


def _derived(
    schema: Schema, probe: Block, titles: dict[str, str]
) -> Iterator[tuple[Variable, str]]:
    def values(variables: Sequence[Variable]) -> Floats:
        return np.array([getattr(probe, each.role)[:, each.start] for each in variables]).T

    treatments = [each for each in schema.treatments if each.role == "o"]
    treatments += [each for each in schema.x if not np.isnan(values([each])).any()]
    controls = [each for each in (*schema.o, *schema.linear) if each not in treatments]
    # A curve in a linear control is new to the model, as in a regression kink design.
    for source in (*treatments, *(each for each in controls if each.role == "o")):
        if source.distinct < MIN_POINTS_ON_A_CURVE or source.kind != "continuous":
            continue
        # A step in a variable may be a strong instrument, or a cause of it.
        others = (*schema.z, *controls) if source in treatments else schema.z
        targets = [each for each in others if each.distinct >= MIN_POINTS_ON_A_CURVE]
        targets += [each for each in treatments if each != source]
        targets = [each for each in targets if each.width == 1 and each.kind != "categorical"]
        for place in _curves(values([source])[:, 0], values(targets)):
            verb = "is built from" if source in treatments else "is determined by"
            yield targets[place], f"{verb} the {titles[source.name]}"


def _curves(source: Floats, targets: Floats) -> list[int]:
    """The target columns that are functions of the source, with too few turns to be chance."""
    order = np.argsort(source)
    tied = np.diff(source[order]) == 0
    found = []
    for place, target in enumerate(targets.T):
        steps = np.diff(target[order])
        if (np.abs(steps[tied]) > 1e-9).any():
            continue
        signs = np.sign(steps[np.abs(steps) > 1e-9])
        turns = np.count_nonzero(signs[1:] != signs[:-1])
        if not len(signs) or turns > 1 + len(signs) // 50:
            continue
        _, counts = np.unique(target[order][np.append(True, ~tied)], return_counts=True)
        if counts.sum() - counts.max() >= MIN_POINTS_ON_A_CURVE - 1:
            found.append(place)
    return found
