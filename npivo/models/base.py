"""What the models share: their data, checked once, and the start of every fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Self

from npivo.caller import warn
from npivo.data import design
from npivo.data.dataset import Dataset, datasets_of, for_covariance
from npivo.data.options import check_flag, checks_keywords
from npivo.rows.fold import Rows

Missing = Literal["drop", "raise"]


class Model:
    """Holds `dataset`; and `stage1_dataset`, where stage I has a sample of its own."""

    dataset: Dataset
    stage1_dataset: Dataset | None = None

    @property
    def formula(self) -> str | None:
        """The formula, or None for a model of arrays."""
        return self.dataset.encoder.design.formula

    def __repr__(self) -> str:
        names = self.formula or ", ".join(term.name for term in self.dataset.encoder.design.terms)
        return f"<{type(self).__name__}: {names}; {self.dataset.count:,} rows>"

    def _hold(self, inputs: design.Inputs) -> Self:
        *stage1, self.dataset = datasets_of(inputs)
        self.stage1_dataset = stage1[0] if stage1 else None
        return self

    def _prepare_samples(
        self, cov_type: str, cov_kwds: Mapping[str, Any] | None, progress: bool | None
    ) -> list[tuple[Dataset, Rows]]:
        """Each sample to fit on, stage I's first, with its rows. Raises the data's warnings."""
        if progress is not None:
            check_flag("progress", progress)
        held = [each for each in (self.stage1_dataset, self.dataset) if each is not None]
        datasets = for_covariance(held, cov_type, cov_kwds)
        warn(dict.fromkeys(note for dataset in datasets for note in dataset.notes))
        return [(dataset, dataset.rows(progress=progress)) for dataset in datasets]


class IVModel(Model):
    """A model of Y = f(X, O) + e with E[e | Z, O] = 0."""

    @checks_keywords
    def __init__(
        self,
        outcome: Any,
        treatment: Any,
        instruments: Any,
        covariates: Any = None,
        *,
        linear: Any = None,
        weights: Any = None,
        missing: Missing = "drop",
    ) -> None:
        arrays = {
            design.OUTCOME: outcome,
            design.TREATMENT: treatment,
            design.INSTRUMENT: instruments,
            design.COVARIATE: covariates,
            design.LINEAR: linear,
        }
        self._hold(design.array_inputs(arrays, weights=weights, missing=missing))

    @classmethod
    @checks_keywords
    def from_formula(
        cls, formula: str, data: Any, *, weights: Any = None, missing: Missing = "drop"
    ) -> Self:
        """Build the model from a formula and a frame.

        Parameters
        ----------
        formula : str
            ``y ~ covariates + [treatments ~ instruments]``. ``+`` lists the inputs of f; it does
            not make f additive. ``linear(a + C(region))`` marks controls that enter additively.
            Terms may be transforms such as ``np.log(x)``, or names in backticks.
        data : pandas, polars or Dask DataFrame
        weights : str or array_like, optional
            Sampling weights: the name of a column, or a value for each row.
        missing : {"drop", "raise"}
            What to do with rows that have a missing value. Dropped rows are counted in a warning.

        Examples
        --------
        >>> import npivo
        >>> card = npivo.datasets.load("card")
        >>> npivo.KernelIV.from_formula("lwage ~ exper + black + [educ ~ nearc4]", card)
        <KernelIV: lwage ~ exper + black + [educ ~ nearc4]; 3,010 rows>
        """
        inputs = design.formula_inputs(formula, data, weights=weights, missing=missing)
        return cls.__new__(cls)._hold(inputs)
