"""A slope for every level of a factor, such as each state's own trend, shrunk towards none."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import CLEAR_LEVEL_SLOPES


@dataclass(frozen=True)
class LevelSlopes:
    """Among a table of points, the factor's indicators times some other columns."""

    levels: Integers
    columns: Integers
    coefficients: Floats  # (levels, a constant and the columns)
    freedom: float
    missed: float  # what shrinking leaves, in degrees of freedom

    def __call__(self, points: Floats) -> Floats:
        own = points[:, self.levels] @ self.coefficients
        return np.asarray(own[:, 0] + np.einsum("ij,ij->i", own[:, 1:], points[:, self.columns]))


def learn_level_slopes(
    points: Floats, residuals: Floats, weights: Floats, levels: Integers, columns: Integers
) -> LevelSlopes | None:
    """In those `columns` whose slopes differ among the levels, with a variance from moments."""
    member, inputs = points[:, levels].T * weights, points[:, columns]
    codes = points[:, levels].argmax(axis=1)
    means = member @ inputs / member.sum(axis=1).clip(1e-300)[:, None]
    inputs = inputs - means[codes]
    scores = member @ (inputs * residuals[:, None])
    noise = member @ (inputs**2 * (weights * residuals**2)[:, None])
    excess = np.sum(scores**2 - noise, axis=0)
    varying = excess > CLEAR_LEVEL_SLOPES * np.sqrt(2 * np.sum(noise**2, axis=0))
    if not varying.any():
        return None
    inputs, means, scores = inputs[:, varying], means[:, varying], scores[:, varying]
    information = np.stack([member @ (inputs * each[:, None]) for each in inputs.T], axis=1)
    variances = excess[varying] / np.einsum("ljj,ljj->j", information, information)
    penalty = np.diag(np.average(residuals**2, weights=weights) / variances)
    covariance = np.linalg.inv(information + penalty)
    slopes = np.einsum("ljk,lk->lj", covariance, scores)
    kept = np.einsum("ljk,lkj->lj", covariance, information)
    coefficients = np.column_stack([-np.sum(slopes * means, axis=1), slopes])
    missed = float(np.sum(kept * (1 - kept)))
    return LevelSlopes(levels, columns[varying], coefficients, float(kept.sum()), missed)
