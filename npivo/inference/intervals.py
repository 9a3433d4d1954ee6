"""Critical values and p-values, pointwise and uniform.

`df` is the degrees of freedom of a t distribution, and infinite for the normal one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special
from scipy.linalg import lapack

from npivo.arrays import Floats, Mask
from npivo.blocks import block_slices, map_threads, single_threaded_blas
from npivo.constants import BAND_DRAWS, FEWEST_DRAWS_BEYOND, SIMULATED_ERRORS
from npivo.data.options import check_alpha
from npivo.inference.normals import many_normals

_POINTS_TOGETHER = 256  # so that their simulated errors stay in the processor's cache
_ROUNDING, _NEGLIGIBLE_SHARE = 1e-10, 1e-5  # of a point's variance


def critical_value(alpha: float, df: float) -> float:
    return float(critical_values(alpha, np.array(df)))


def critical_values(alpha: float, df: Floats) -> Floats:
    check_alpha(alpha)
    return -np.where(np.isinf(df), special.ndtri(alpha / 2), special.stdtrit(df, alpha / 2))


def two_sided_pvalues(statistics: Floats, df: Floats | float) -> Floats:
    tail = -np.abs(statistics)
    return 2 * np.where(np.isinf(df), special.ndtr(tail), special.stdtr(df, tail))


def covariance_root(covariance: Floats) -> Floats:
    """R with R R' = covariance. Unlike eigenvectors, it moves little when the matrix does."""
    spread = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    divisor = np.where(spread > 0, spread, 1.0)
    with single_threaded_blas():
        values, vectors = np.linalg.eigh(covariance / np.outer(divisor, divisor))
        return spread[:, None] * ((vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T)


def principal_root(covariance: Floats) -> Floats:
    """A root with a column for each principal component that matters to a simulation.

    A smooth curve has few, and a pivoted Cholesky factor finds them without the others.
    """
    spread = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    inverse = np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)
    correlation = covariance * inverse
    correlation *= inverse[:, None]
    with single_threaded_blas():
        packed, pivots, rank, _ = lapack.dpstrf(correlation.T, _ROUNDING, lower=1, overwrite_a=1)
        factor = np.tril(packed[:, :rank])[np.argsort(pivots)]
        if np.sum(factor**2, axis=1).max() > 1 + _NEGLIGIBLE_SHARE:
            return covariance_root(covariance)  # several ways of clustering left it indefinite
        components = factor @ np.linalg.eigh(factor.T @ factor)[1][:, ::-1]
    components = components[:, np.max(components**2, axis=0) > _NEGLIGIBLE_SHARE]
    # The pivots and the eigenvectors' signs turn on rounding, and a seeded band must not.
    signs = np.copysign(1.0, np.random.default_rng(0).normal(size=len(spread)) @ components)
    return np.asarray(spread[:, None] * components * signs)


def uniform_critical_value(
    errors: Callable[[slice], tuple[Floats, Floats]],
    chunks: Sequence[slice],
    alpha: float,
    df: float,
) -> float:
    """The 1 - alpha quantile of the largest |t| over some points, by seeded simulation.

    `errors(chunk)` gives those points' loadings (points, r) on r standard normals that all points
    share, and the variances (points,) of the errors that are each point's own. This is the sup-t
    band of Montiel Olea and Plagborg-Moller (2019).
    """
    pointwise = critical_value(alpha, df)
    points = chunks[-1].stop if chunks else 0
    if points <= 1:
        return pointwise
    draws = int(np.clip(SIMULATED_ERRORS // points, *BAND_DRAWS))
    generator = np.random.default_rng(0)
    sources = errors(slice(0, 1))[0].shape[1]
    shared = generator.standard_normal((sources, draws), dtype=np.float32)

    def largest(chunk: slice) -> Floats:
        loadings, own = errors(chunk)
        variance = np.einsum("ij,ij->i", loadings, loadings) + own
        variance[variance == 0] = 1.0
        loadings = (loadings / np.sqrt(variance)[:, None]).astype(np.float32)
        spreads = np.sqrt(own / variance).astype(np.float32)
        seeded, found = np.random.default_rng([1, chunk.start]), np.zeros(draws)
        for at in block_slices(len(own), _POINTS_TOGETHER):
            statistics = many_normals(seeded, at.stop - at.start, draws)
            statistics *= spreads[at, None]
            statistics += loadings[at] @ shared
            found = np.maximum(found, np.abs(statistics, out=statistics).max(axis=0))
        return found

    maxima = np.max(map_threads(largest, chunks), axis=0)
    if not math.isinf(df):
        maxima *= np.sqrt(df / generator.chisquare(df, draws))
    bonferroni = critical_value(alpha / points, df)
    if alpha * draws < FEWEST_DRAWS_BEYOND:
        return bonferroni
    return float(np.clip(np.quantile(maxima, 1 - alpha), pointwise, bonferroni))


def largest_t_pvalue(statistic: float, loadings: Floats, df: float) -> float:
    """The chance that the largest of some t statistics, `loadings` times standard normals, is over
    this one. It is simulated with a seed, between one test's chance and Bonferroni's bound."""
    draws = int(np.clip(SIMULATED_ERRORS // len(loadings), *BAND_DRAWS))
    generator = np.random.default_rng(0)
    normals = generator.standard_normal((loadings.shape[1], draws), dtype=np.float32)
    parts = np.array_split(loadings.astype(np.float32), -(-len(loadings) // 1024))
    with single_threaded_blas():
        maxima = np.max([(part @ normals).max(axis=0) for part in parts], axis=0)
    if not math.isinf(df):
        maxima = maxima * np.sqrt(df / generator.chisquare(df, draws))
    alone = float(special.ndtr(-statistic) if math.isinf(df) else special.stdtr(df, -statistic))
    simulated = (1 + np.sum(maxima >= statistic)) / (1 + draws)
    return float(np.clip(simulated, alone, len(loadings) * alone))


def first_crossing(holds: Callable[[Floats], Mask], guess: Floats) -> Floats:
    """For each of some conditions that hold from a positive value on, that value, or infinity."""
    low, high = np.log(np.nan_to_num(guess, nan=1.0).clip(1e-100, 1e100)) + np.c_[[-20, 20]]
    never = ~holds(np.exp(high))
    for _ in range(45):
        middle = (low + high) / 2
        low, high = np.where(holds(np.exp(middle)), [low, middle], [middle, high])
    return np.where(never, np.inf, np.exp(high))
