"""The terms of `avg_comparisons`: steps, pairs of doses, and policies."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.constants import MOST_OUTSIDE
from npivo.data.by_row import NewDoses, new_doses
from npivo.data.dataset import Dataset
from npivo.data.naming import Named
from npivo.data.table import is_dask
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.questions import choose_named, far_outside, warn_if_far
from npivo.inference.terms import Setting, Term, contrast_term, effect_terms
from npivo.rows.block import Block
from npivo.schema import level_label
from npivo.spelling import as_code


class Comparisons:
    """`moved` is the dataset with the policies' doses, where some term needs them."""

    def __init__(self, analysis: Analysis, variables: Any) -> None:
        self._analysis = analysis
        self.moved: Dataset | None = None
        changes = variables if isinstance(variables, Mapping) else {}
        encoder, treatments = analysis.dataset.encoder, analysis.schema.treatments
        chosen = choose_named(encoder, variables, treatments, "treatments")
        self.terms = [term for each in chosen for term in self._terms(each, changes.get(each.name))]

    def _terms(self, dose: Named, change: Any) -> Sequence[Term]:
        variable = dose.variable
        term = partial(contrast_term, self._analysis.schema, dose.name)
        if change is None and variable.kind != "continuous":
            return effect_terms(self._analysis.schema, variable)
        step = self._step(dose, change)
        if step is not None:
            return [term(None, self._stepped(dose, step), f"{step:+.6g}")]
        listed = _is_vector(change)
        if listed and not is_dask(change) and len(change) == 2:
            (low, start), (high, end) = (self._end(dose, each) for each in change)
            alike = (low.relative, low.by_row) == (high.relative, high.by_row)
            if alike and np.array_equal(low.encoded, high.encoded):
                raise NpivoError(f"The comparison for {dose.name!r} names one value twice: {end}.")
            return [replace(term(low, high, f"{end} - {start}"), spelt_out=True)]
        if (
            callable(change)
            or is_dask(change)
            or (listed and len(change) >= self._analysis.rows.count)
        ):
            high, end = self._end(dose, change)
            return [term(None, high, f"{end} - observed")]
        forms = "a step other than 0, 'sd', two values" if variable.kind == "continuous" else ""
        raise NpivoError(
            f"The comparison for {dose.name!r} must be {forms or 'two of its levels'}, a function "
            "of the doses or a dose for each row; got ",
            as_code(change),
            ".",
        )

    def _step(self, dose: Named, change: Any) -> float | None:
        if dose.variable.kind != "continuous":
            return None
        if isinstance(change, str) and change == "sd":
            if dose.through is None:
                return dose.variable.scale
            rows = self._analysis.live.rows
            total, squares = np.divide(rows.sum(partial(_moments, dose)), rows.count)
            return math.sqrt(squares - total**2)
        step = 1.0 if change is None else change
        return float(step) if isinstance(step, Real) and math.isfinite(step) and step != 0 else None

    def _stepped(self, dose: Named, step: float) -> Setting:
        variable = dose.variable
        if dose.through is not None:
            return self._end(dose, partial(operator.add, step))[0]
        encoded = np.array([step / variable.scale])
        # A step is judged from the middle of the data: some rows leave it after any step.
        warn_if_far([(variable, (variable.low + variable.high) / 2 + encoded)])
        return Setting(variable, encoded, relative=True)

    def _end(self, dose: Named, value: Any) -> tuple[Setting, str]:
        """One value for all the rows, one for each, or a policy; and its label."""
        variable = dose.variable
        if not callable(value) and not is_dask(value):
            if not _is_vector(value):
                encoded = dose.encode(value)
                warn_if_far([(variable, encoded)])
                return Setting(variable, encoded[0]), level_label(value)
            if len(value) == 1:
                return self._end(dose, next(iter(value)))
        dataset = self.moved or self._analysis.live.dataset
        new = new_doses(dataset, dose, value, f"The comparison for {dose.name!r}")
        _warn_if_outside(dose, new)
        if (move := new.one_move) is not None:
            step = "" if dose.through else f"(observed{move[0] * variable.scale:+.6g})"
            label = (step or "policy") if move.any() else "observed"
            return Setting(variable, move, relative=True), label
        if (same := new.one_dose) is not None:
            return Setting(variable, same), level_label(dose.decode(same)[0])
        self.moved = new.dataset
        name = getattr(value, "__name__", "policy")
        setting = Setting(variable, np.zeros(variable.width), relative=True, by_row=new.start)
        return setting, name if name.isidentifier() else "policy"


def _is_vector(value: Any) -> bool:
    return (
        isinstance(value, Sized)
        and not isinstance(value, str | Mapping | set)
        and getattr(value, "ndim", 1) > 0
    )


def _moments(dose: Named, block: Block) -> tuple[Floats, Floats]:
    values = dose.decode(getattr(block, dose.variable.role)[:, dose.variable.columns])
    return block.weights @ values, block.weights @ values**2


def _warn_if_outside(dose: Named, new: NewDoses) -> None:
    variable = dose.variable
    if new.outside > MOST_OUTSIDE or far_outside(variable, new.doses):
        ends = dose.decode(np.r_[variable.low, variable.high, new.doses[:, 0]])
        (low, high), (least, most) = np.sort(np.reshape(ends, (2, 2)))
        warn(
            f"The policy takes {dose.name!r} outside its range in the data, {level_label(low)} to "
            f"{level_label(high)}, for {100 * new.outside:.2g}% of the rows: its doses run from "
            f"{level_label(least)} to {level_label(most)}. The data say little there, so the "
            "interval is wide."
        )
