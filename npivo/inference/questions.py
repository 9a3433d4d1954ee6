"""Checks of what the user asks about: which treatment, and at which values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.data.encoder import Encoder
from npivo.data.naming import Named, by_term, named
from npivo.data.options import Choice, choose, listed
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.schema import Schema, Variable

_FAR = 0.25  # of a variable's range, beyond either of its ends


def choose_one(name: str | None, choices: dict[str, Choice], kind: str, argument: str) -> Choice:
    """As `choose`, where the name may be left out if there is only one choice."""
    if name is not None:
        return choose(name, choices, f"{kind}s")
    if len(choices) > 1:
        raise NpivoError(f"There are several {kind}s; pass {argument}=, one of {listed(choices)}.")
    return next(iter(choices.values()))


def as_list(names: object) -> list[Any]:
    """One name or several."""
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def by_name(variables: Iterable[Variable]) -> dict[str, Variable]:
    return {variable.name: variable for variable in variables}


def choose_named(
    encoder: Encoder, names: object, choices: Sequence[Variable], kind: str
) -> list[Named]:
    """The treatments, unless `names` has some of the `choices`."""
    if names is None:
        return [by_term(encoder, each) for each in encoder.schema.treatments]
    chosen = dict.fromkeys(as_list(names))
    if not chosen:
        raise NpivoError("variables is empty; name a treatment, or leave it out for all of them.")
    return [named(encoder, name, choices, kind) for name in chosen]


def choose_treatment(encoder: Encoder, name: str | None) -> Named:
    treatments = encoder.schema.treatments
    if name is None:
        return by_term(encoder, choose_one(None, by_name(treatments), "treatment", "treatment"))
    return named(encoder, name, treatments, "treatments")


def far_outside(variable: Variable, encoded: Floats) -> str:
    """A sentence on the values that lie far outside the variable's data, if there are any."""
    margin = _FAR * (variable.high - variable.low)
    if variable.kind != "continuous":
        return ""
    far = (encoded < variable.low - margin) | (encoded > variable.high + margin)
    if not far.any():
        return ""
    farthest = encoded[far][abs(encoded[far]).argmax()]
    low, high, farthest = (
        variable.center + variable.scale * value
        for value in (variable.low, variable.high, farthest)
    )
    return (
        f"{variable.name!r} is far outside its range in the data, {low:.6g} to {high:.6g}, at "
        f"{far.sum():,} of {far.size:,} points (as far as {farthest:.6g})."
    )


def warn_if_far(values: Iterable[tuple[Variable, Floats]]) -> None:
    if sentences := [sentence for each in values if (sentence := far_outside(*each))]:
        warn(" ".join(sentences) + " The data say little there, and the fit is an extrapolation.")


def inputs_of_f(schema: Schema, block: Block) -> list[tuple[Variable, Floats]]:
    """Each variable that f reads, with its encoded columns."""
    variables = (*schema.x, *schema.o, *schema.linear)
    return [(each, getattr(block, each.role)[:, each.columns]) for each in variables]
