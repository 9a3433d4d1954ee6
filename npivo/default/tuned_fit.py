"""A fit of the default estimator: its curve, the curve's covariance, and debiased averages."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.data.rows import Block, Rows
from npivo.default import pilot
from npivo.default.curve import TunedCurve
from npivo.default.design import Design
from npivo.default.moments import RegularisedIV
from npivo.default.stage_two import Posterior
from npivo.fit import Lengthscale
from npivo.gp.block_priors import Prior, assemble
from npivo.rows.sums import LevelEffects

# A prior that was tuned to the data understates the bias that it causes, most of all where f is
# rough, so credible sets need enlarging to cover (Szabo, van der Vaart and van Zanten 2015).
_BIAS_ALLOWANCE = 2.0
_UNSHRUNK = 10.0
_MOST_TUNING_NOISE = 0.5
# Averages and tests guard against an f this many times more variable than the tuned prior.
_UNDERSMOOTHING_O, _UNDERSMOOTHING_X = 10.0, 3.0
# Averages also guard against effects that vary this much, though the rows may show no sign of it:
# they cannot where the instruments move nobody.
_UNSEEN_HETEROGENEITY = 2.0


@dataclass(frozen=True)
class TunedFit:
    curve: TunedCurve
    design: Design
    effects: LevelEffects
    gram: Floats  # the weighted products of the design's columns
    posterior: Posterior
    worth: float  # of a row, as a share of an independent one
    structural_noise: float  # the variance of y - f
    count: int
    absorbed_freedom: int
    lengthscales: tuple[Lengthscale, ...]
    notes: tuple[str, ...]

    @property
    def degrees_of_freedom(self) -> float:
        return self.posterior.curve_freedom + self.absorbed_freedom

    def columns(self, block: Block) -> Floats:
        return self.effects.remove(block, self.design(block))

    def covariance(self, rows: Rows) -> Floats:
        meat = rows.score_moments(self._scores)[1]
        meat *= self.small_sample_factor(rows, self.posterior.freedom)
        # The scores hold the kernels fixed, but each tuned parameter also followed the noise.
        tuned = len(self.lengthscales) + len({each.part for each in self.lengthscales})
        meat *= 1 + min(tuned / max(self.posterior.curve_freedom, 1.0), _MOST_TUNING_NOISE)
        influence = self.posterior.influence[:, : len(meat)] * self.worth
        with single_threaded_blas():
            # Kernel columns nearly cancel, and a product with the influence on both sides at once
            # would leave mostly rounding.
            variances, directions = np.linalg.eigh(meat)
            root = influence @ (directions * np.sqrt(variances.clip(0)))
            return root @ root.T + _BIAS_ALLOWANCE * self.posterior.bias

    def small_sample_factor(self, rows: Rows, freedom: float) -> float:
        return rows.dependence.small_sample_factor(self.count, freedom + self.absorbed_freedom)

    def _scores(self, block: Block) -> Floats:
        """Each column times the noise, plus its mean given (Z, O) times the confounding.

        The second part is stage I's noise. With no penalty the sum is the score of 2SLS.
        """
        parts, theta, columns = self.design.parts, self.posterior.coefficients, self.columns(block)
        noise = columns[:, -1] - columns[:, :-1] @ theta
        confounding = (columns[:, parts.confounding] @ theta[parts.confounding])[:, None]
        scores = columns[:, : parts.error.stop] * noise[:, None]
        scores[:, parts.endogenous] -= columns[:, parts.mirror] * confounding
        for span in (parts.curve, parts.error):
            scores[:, span] += columns[:, span] * confounding
        return scores

    def correction(self, gradients: Floats) -> Debiasing:
        f, unseen = self.design.parts.curve, self._unseen_heterogeneity()
        model = self.instrumental_model(also=unseen)
        wanted = model.regressors[f].T @ gradients.T * self.count * self.worth
        representer = model.representer(wanted)
        residual = np.zeros(len(self.gram))
        residual[f], residual[-1] = -self.curve.coefficients, 1.0
        products = representer.T @ self.gram / self.count
        imbalance = gradients - products[:, f]

        # The bias that remains: by the fit's own account, by the instruments' alone (less the
        # undersmoothing), and from effects that differ where the instruments move nobody.
        unmet = imbalance @ model.regressors[f] @ model.root
        remaining = imbalance @ self.posterior.covariance @ imbalance.T
        remaining += self.structural_noise * unmet @ unmet.T / _UNDERSMOOTHING_X
        if unseen:
            blind = imbalance @ assemble(unseen, f.stop)
            remaining += self.structural_noise * blind @ blind.T
        return Debiasing(self, representer, residual, products @ residual, remaining)

    def _unseen_heterogeneity(self) -> list[Prior]:
        x = self.design.parts.endogenous.start + self.design.features.layout.x
        amplitude = _UNSEEN_HETEROGENEITY * self.count / self.gram[x, x].mean()
        slopes = [prior for prior in self.posterior.curve_priors if prior.name == pilot.SLOPE]
        share = len(x) / max(len(slopes), 1)
        return [prior.scaled(share * amplitude / (prior.amplitude or 1.0)) for prior in slopes]

    def instrumented(self, variables: Floats) -> Floats:
        """The means given (Z, O) of some combinations of f's columns.

        A row's own deviation is taken out of its index, as in Nagar's (1959) estimator; it would
        otherwise pull estimates towards least squares.
        """
        parts = self.design.parts
        freedom = np.array([location.instrument_freedom for location in self.design.locations])
        freedom = self.design.features.by_treatment(freedom)[:, None]
        own_share = ((freedom - 2) / (self.count * self.worth)).clip(0.0, 0.9)
        means = variables.copy()
        means[parts.mirror] -= variables[parts.endogenous] / (1 - own_share)
        return means

    def instrumental_model(
        self,
        names: Collection[str] | None = None,
        exogenous: bool = False,
        also: Sequence[Prior] = (),
    ) -> RegularisedIV:
        """The named blocks of f, or all, with a prior wider than the tuned one.

        An `exogenous` model's columns are their own instruments.
        """
        split = self.design.parts.exogenous.stop
        unit = self.posterior.noise / self.structural_noise
        priors = [
            prior.scaled(
                unit * (_UNDERSMOOTHING_O if prior.columns[0] < split else _UNDERSMOOTHING_X)
            )
            for prior in self.posterior.curve_priors
            if names is None or prior.name in names
        ]
        # However little y shows of them, these must not be left to pass for instruments.
        priors = [
            prior.scaled(_UNSHRUNK / prior.amplitude)
            if prior.name == pilot.TREND_WAVES and prior.amplitude
            else prior
            for prior in priors
        ]
        regressors = assemble([*priors, *also], len(self.gram))
        instruments = regressors if exogenous else self.instrumented(regressors)
        return RegularisedIV.of(self.gram * self.worth, regressors, instruments)


@dataclass(frozen=True)
class Debiasing:
    """The Riesz representers of some averages and the residual, as weights on the design."""

    fit: TunedFit
    representer: Floats
    residual: Floats
    mean: Floats
    covariance: Floats

    def scores(self, block: Block) -> Floats:
        columns = self.fit.columns(block)
        return (columns @ self.representer) * (columns @ self.residual)[:, None]
