"""Whether an earlier fit can lend its tuning."""

from __future__ import annotations

from typing import Any

from npivo.errors import NpivoError
from npivo.fit import Fit
from npivo.inference.analysis import Recipe
from npivo.results import Results
from npivo.schema import Schema
from npivo.spelling import as_code


def lender(like: Any, recipe: Recipe, schema: Schema) -> Fit | None:
    """None where the rows give a variable other levels, as a resample may; tuning then reruns."""
    if like is None:
        return None
    if not isinstance(like, Results):
        raise NpivoError(f"like must be the results of a fit, not a {type(like).__name__}.")
    earlier = like._analysis
    if earlier.recipe.model != recipe.model:
        raise NpivoError(f"like is a fit of {earlier.recipe.model}, and this is {recipe.model}.")
    _check_variables(earlier.schema, schema)
    # The default's kernels have their ranks built in, and the published ones their units.
    binding = "rescale" if "rescale" in recipe.settings else "rank"
    if (before := earlier.recipe.settings.get(binding)) != recipe.settings[binding]:
        shown = as_code("auto" if before is None else before)
        raise NpivoError(f"like was tuned with a {binding} of ", shown, ". Pass the same here.")
    return earlier.live.fit if _columns(earlier.schema) == _columns(schema) else None


def _check_variables(earlier: Schema, schema: Schema) -> None:
    """A placebo may replace a treatment or an instrument, so those need not keep their names."""
    covariates = [
        [each.name for each in one.o if each not in one.treatments] for one in (earlier, schema)
    ]
    if covariates[0] != covariates[1]:
        before, now = (", ".join(map(repr, names)) or "none" for names in covariates)
        raise NpivoError(
            f"The covariates of like are {before}, and here they are {now}. Tuning can be reused "
            "only with the same covariates, in the same order."
        )
    for role in "x", "z", "treatments":
        if len(getattr(earlier, role)) != len(getattr(schema, role)):
            before, now = (
                ", ".join(repr(each.name) for each in getattr(one, role))
                for one in (earlier, schema)
            )
            raise NpivoError(
                f"like has {before} where this model has {now}. Tuning can be reused only with as "
                "many variables in each role."
            )


def _columns(schema: Schema) -> list[tuple[str, int]]:
    return [(each.kind, each.width) for each in (*schema.x, *schema.o, *schema.z)]
