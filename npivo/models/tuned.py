"""The fit of the two models that tune themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from npivo.caller import warn
from npivo.data.options import check_estimand, check_flag, check_rank, check_seed
from npivo.default.tuned_fit import TunedFit
from npivo.diagnostics.strength import may_be_weak
from npivo.errors import NpivoError
from npivo.estimators import estimate
from npivo.inference.analysis import Recipe
from npivo.models.base import Model
from npivo.models.likeness import lender
from npivo.results import Results
from npivo.rows.progress import one_bar

MAX_RANK = 1000


def fit_tuned(
    model: Model,
    cov_type: str,
    cov_kwds: Mapping[str, Any] | None,
    rank: int | str,
    pilot: bool,
    estimand: str,
    like: Results | None,
    seed: int,
    progress: bool | None,
) -> Results:
    checked = check_rank(rank)
    landmarks = checked if isinstance(checked, int) else None
    if landmarks and landmarks > MAX_RANK:
        raise NpivoError(f"rank is {landmarks:,}; the limit is {MAX_RANK:,}.")
    settings: dict[str, Any] = {
        "rank": landmarks,
        "pilot": check_flag("pilot", pilot),
        "seed": check_seed(seed),
    }
    settings["estimand"] = check_estimand(estimand)
    ((dataset, rows),) = model._prepare_samples(cov_type, cov_kwds, progress)
    recipe = Recipe(type(model).__name__, settings)
    with one_bar(progress, rows.count):
        analysis = estimate(recipe, dataset, rows, lender(like, recipe, dataset.schema))
    fit, results = cast(TunedFit, analysis.fit), Results(analysis)
    warn(fit.notes)
    if may_be_weak(fit.system):
        # The diagnostics cost a pass over the rows, which only a doubt about strength is worth.
        results.first_stage  # noqa: B018
    return results
