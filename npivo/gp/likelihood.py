"""The marginal likelihood of a sum of kernels on a sample of rows, with its derivatives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from npivo._compiled.gram import gaussian_lengthscale_gradient
from npivo.arrays import Floats, Integers
from npivo.blocks import map_threads
from npivo.constants import FLAT
from npivo.gp.algebra import spans
from npivo.gp.evidence import Derivatives, Ridge, left_over, solve_ridge
from npivo.gp.terms import KernelTerm


@dataclass(frozen=True)
class TuningProblem:
    """A regression of `target` on unshrunk `flat` columns and on terms over `points`.

    The weights add up to the number of independent rows that the sample is worth.
    """

    points: Floats
    flat: Floats
    target: Floats
    weights: Floats
    shortest: Floats | None = None  # for each column of the points, the least lengthscale

    def thinned(self, size: int) -> TuningProblem:
        if len(self.target) < 2 * size:
            return self
        rows = slice(None, None, len(self.target) // size)
        parts = self.points, self.flat, self.target, self.weights
        return TuningProblem(*(part[rows] for part in parts), self.shortest)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Tuned:
    """The tuned terms, and the sample's fit: coefficients of the flat and the terms' columns."""

    terms: tuple[KernelTerm, ...]
    flat_coefficients: Floats
    coefficients: tuple[Floats, ...]
    noise: float
    narrowed: tuple[
        KernelTerm, ...
    ] = ()  # the terms without the variables that they make no use of
    idle: tuple[KernelTerm, ...] = ()  # untuned, for whatever the sample was too small to show
    converged: bool = True

    def residuals(self, problem: TuningProblem) -> Floats:
        residuals = problem.target - problem.flat @ self.flat_coefficients
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            residuals -= term(problem.points) @ coefficients
        return residuals


class Likelihood:
    """The marginal likelihood on fixed landmarks, in the logarithms of the terms' parameters.

    Each term has its amplitude, then one lengthscale a variable.
    """

    def __init__(self, problem: TuningProblem, terms: list[KernelTerm]) -> None:
        self.problem, self.terms = problem, terms
        self.root = np.sqrt(problem.weights)
        self.rows = left_over(float(problem.weights.sum()), problem.flat.shape[1])
        self.columns = spans([term.bumps.rank for term in terms], problem.flat.shape[1])
        self.members = [_membership(term.owners) for term in terms]
        self.parameters = spans([1 + member.shape[1] for member in self.members])
        self.start = np.log(
            [
                value
                for term, member in zip(terms, self.members, strict=True)
                for value in (term.amplitude, *term.bumps.lengthscales[member.argmax(axis=0)])
            ]
        )
        shortest = (
            np.zeros(problem.points.shape[1]) if problem.shortest is None else problem.shortest
        )
        least = [
            value
            for term, member in zip(terms, self.members, strict=True)
            for value in (0.0, *shortest[term.bumps.columns][member.argmax(axis=0)])
        ]
        self.lowest = np.log(np.maximum(least, 1e-300))
        self.is_amplitude = np.isin(np.arange(len(self.start)), [s.start for s in self.parameters])
        self.sensitivity = np.ones(len(self.start))  # the curvature at the last point tried
        width = problem.flat.shape[1] + sum(term.bumps.rank for term in terms)
        self.design = np.empty((len(problem.target), width + 1))
        self.design[:, : problem.flat.shape[1]] = problem.flat * self.root[:, None] * np.sqrt(FLAT)
        self.design[:, -1] = problem.target * self.root

    def terms_at(self, logs: Floats) -> list[KernelTerm]:
        values = np.exp(logs)
        return [
            replace(
                term,
                amplitude=float(values[span.start]),
                bumps=replace(term.bumps, lengthscales=member @ values[span][1:]),
            )
            for term, member, span in zip(self.terms, self.members, self.parameters, strict=True)
        ]

    @cached_property
    def present(self) -> tuple[Ridge, list[Floats], list[Floats]]:
        return self._solve(self.terms)

    def fit(self) -> Tuned:
        ridge, _, factors = self.present
        return Tuned(
            tuple(self.terms),
            ridge.coefficients[: self.problem.flat.shape[1]] * np.sqrt(FLAT),
            tuple(
                factor @ ridge.coefficients[span]
                for factor, span in zip(factors, self.columns, strict=True)
            ),
            ridge.noise,
        )

    def _solve(self, terms: list[KernelTerm]) -> tuple[Ridge, list[Floats], list[Floats]]:
        def fill(at: int) -> tuple[Floats, Floats]:
            raw, factor = terms[at](self.problem.points), terms[at].prior_factor()
            raw *= self.root[:, None]
            np.matmul(raw, factor, out=self.design[:, self.columns[at]])
            return raw, factor

        filled = map_threads(fill, range(len(terms)))
        halves = np.array_split(self.design, 2)
        ridge = solve_ridge(np.add(*map_threads(lambda half: half.T @ half, halves)), self.rows)
        return ridge, [raw for raw, _ in filled], [factor for _, factor in filled]

    def derivatives(self, logs: Floats) -> Derivatives:
        terms = self.terms_at(logs)
        ridge, raws, factors = self._solve(terms)
        features, theta = self.design[:, :-1], ridge.coefficients
        residuals = self.design[:, -1] - features @ theta
        # The likelihood's derivative in the features is design @ pull.
        pull = np.vstack([-np.outer(theta, theta), theta]) / ridge.noise
        pull[:-1] -= (covariance := ridge.covariance())
        gradient = np.empty_like(logs)
        directions = np.empty((len(residuals), len(logs)))

        def fill(at: int) -> None:
            term, raw, factor = terms[at], raws[at], factors[at]
            span, member, own = self.columns[at], self.members[at], self.parameters[at]
            points, landmarks = term.bumps.scaled(self.problem.points), term.bumps.scaled_landmarks
            among, weights = term.bumps.landmark_gram(), factor @ theta[span]
            in_raw = self.design @ (pull[:, span] @ factor.T)
            in_raw *= raw
            inner = np.outer(theta[span], theta[span]) / ridge.noise - np.eye(len(weights))
            inner += covariance[span, span]
            in_among = among * (factor @ inner @ factor.T) / term.amplitude
            by_column = 2 * gaussian_lengthscale_gradient(points, landmarks, in_raw)
            by_column -= gaussian_lengthscale_gradient(landmarks, landmarks, in_among)
            gradient[own] = ridge.amplitude_gradient(span), *(by_column @ member)

            moved = _stretched(raw.T, landmarks, points, residuals)
            moved -= _stretched(among, landmarks, landmarks, weights) / term.amplitude
            stretch = _stretched(raw, points, landmarks, weights) @ member
            stretch += raw @ (factor @ (factor.T @ (moved @ member)))
            directions[:, own.start] = raw @ weights
            directions[:, own.start + 1 : own.stop] = stretch

        map_threads(fill, range(len(terms)))
        curvature = ridge.average_information(
            directions.T @ directions, features.T @ directions, residuals @ directions
        )
        self.sensitivity = np.diagonal(curvature)
        return ridge.log_evidence, gradient, curvature


def _membership(owners: Integers) -> Floats:
    return (owners[:, None] == np.unique(owners)).astype(np.float64)


def _stretched(kernel: Floats, left: Floats, right: Floats, weights: Floats) -> Floats:
    """kernel @ weights, differentiated in each column's log lengthscale: (len(left), columns)."""
    width = left.shape[1]
    sums = kernel @ (np.hstack([right**2, right, np.ones((len(right), 1))]) * weights[:, None])
    return 2 * (sums[:, :width] - 2 * left * sums[:, width:-1] + left**2 * sums[:, -1:])
