"""Polynomial 2SLS as a `Fit`, whose every figure linearmodels or a dense formula can check."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from npivo.diagnostics.identification import identify
from npivo.diagnostics.records import Diagnostics, HypothesisTest
from npivo.inference.analysis import Analysis, Recipe
from npivo.models.base import IVModel
from npivo.models.proximal import KernelProximal
from npivo.results import Results
from npivo.rows.fold import Rows

NO_TEST = HypothesisTest("Linearity", "f is linear", reason="the polynomial fit has no tests")
NO_DIAGNOSTICS = Diagnostics((), NO_TEST, NO_TEST, NO_TEST, NO_TEST, None, None, ())


def monomials(variables, degree):
    """Products of (role, column) pairs; the first level of a categorical variable is left out."""
    columns = [
        (each, column)
        for each in variables
        for column in range(each.start + (each.width > 1), each.start + each.width)
    ]
    products = [(), *((column,) for column in columns)]
    if degree == 2:
        pairs = combinations_with_replacement(columns, 2)
        products += [(a, b) for a, b in pairs if a[0] != b[0] or a[0].kind == "continuous"]
    return tuple(tuple((each.role, column) for each, column in term) for term in products)


def product(block, term):
    return np.prod([np.ones(len(block)), *(getattr(block, r)[:, c] for r, c in term)], axis=0)


def expand(block, terms):
    return np.column_stack([product(block, term) for term in terms])


@dataclass(frozen=True)
class PolynomialCurve:
    terms: tuple
    coefficients: np.ndarray
    far_variance: float = 0.0  # of the offset, for each squared unit beyond 5 standard deviations

    def features(self, block):
        return expand(block, self.terms)

    def slope_features(self, block, variable):
        slopes = np.zeros((len(block), len(self.terms)))
        for place, term in enumerate(self.terms):
            for at, factor in enumerate(term):
                if factor == (variable.role, variable.start):
                    slopes[:, place] += product(block, term[:at] + term[at + 1 :])
        return slopes

    def offset(self, block):
        return np.zeros(len(block))

    def offset_variance(self, block):
        return self.far_variance * np.maximum(np.abs(block.x[:, 0]) - 5, 0) ** 2

    def without_scatter(self):
        return self


@dataclass(frozen=True)
class PolynomialFit:
    curve: PolynomialCurve
    instruments: tuple
    gain: np.ndarray  # the coefficients are gain @ (the mean of instruments times y)
    lengthscales: tuple = ()
    notes: tuple = ()
    weak_instruments: tuple = ()

    @property
    def averaged_curve(self):
        return self.curve

    def influence(self, block):
        residuals = block.y - self.curve.features(block) @ self.curve.coefficients
        return (expand(block, self.instruments) * residuals[:, None]) @ self.gain.T

    def covariance(self, rows):
        return rows.score_moments(self.influence)[1] / rows.count**2

    def correction(self, rows, gradients, grouping):
        gradients = gradients.reshape(-1, len(self.gain))
        nothing = np.zeros((2 * len(gradients),) * 2)
        return PolynomialCorrection(self, gradients, nothing, len(self.gain))

    def weighted_response(self, rows, grouping):
        """A stand-in with no meaning: each treatment column's linear coefficient."""
        linear = [term for term in self.curve.terms if len(term) == 1 and term[0][0] == "x"]
        gradients = np.array(
            [[term == each for each in self.curve.terms] for term in linear], float
        )
        found = self.correction(rows, gradients, grouping)
        return replace(found, shift=gradients @ self.curve.coefficients)


@dataclass(frozen=True)
class PolynomialCorrection:
    fit: PolynomialFit
    gradients: np.ndarray
    covariance: np.ndarray
    freedom: float
    shift: float = 0.0

    def influence(self, block):
        """As if every row counted alike, so that clustered errors are the conventional ones."""
        return np.outer(block.weights**-0.5, np.full(len(self.gradients), 1e-6))

    def scores(self, block):
        own = self.fit.influence(block) @ self.gradients.T + self.shift
        return np.hstack([own, 0 * own])


def fit_polynomial(
    formula,
    data,
    *,
    degree=2,
    cov_type="HC0",
    cov_kwds=None,
    weights=None,
    treatment=None,
    far_variance=0.0,
    lengthscales=(),
    outcome_rows=None,
    **diagnostics,
):
    """`diagnostics` are fields of the `Diagnostics` that the results will report."""
    if treatment is None:
        model = IVModel.from_formula(formula, data, weights=weights)
    else:
        model = KernelProximal.from_formula(formula, data, treatment=treatment, weights=weights)
    dataset = model.dataset.for_covariance(cov_type, cov_kwds)
    rows, schema = dataset.rows(), dataset.schema
    terms = monomials(schema.x + schema.o, degree)
    instruments = monomials(schema.z + schema.o, degree)

    def moments(block):
        z = expand(block, instruments)
        weighted = z.T * block.weights / dataset.count
        return weighted @ z, weighted @ expand(block, terms), weighted @ block.y

    zz, zx, zy = rows.sum(moments)
    projected = np.linalg.solve(zz, zx).T
    gain = np.linalg.solve(projected @ zx, projected)
    curve = PolynomialCurve(terms, gain @ zy, far_variance)
    fit = PolynomialFit(curve, instruments, gain, lengthscales)
    outcomes = outcome_rows and Rows.of(rows.block.take(np.arange(outcome_rows) % rows.count))
    recipe, identification = Recipe("Polynomial", {}, outcomes), identify(schema, rows)
    results = Results(Analysis(dataset, rows, fit, curve, recipe, identification))
    if outcome_rows is None:
        results._analysis.known["diagnostics"] = replace(NO_DIAGNOSTICS, **diagnostics)
    return results


def draw(rows=600, seed=0):
    """f = 3 + x + x^2 / 4 + x o + 2 o, so the average slope is 1 + E[x] / 2 + E[o] = 3."""
    generator = np.random.default_rng(seed)
    z, o, u, noise, other = generator.normal(size=(5, rows))
    x, o = 2 + 2 * z + u, 1 + o
    arm = np.digitize(z + other + u / 2, [-0.6, 0.6])
    columns = {
        "y": 3 + x + x**2 / 4 + x * o + 2 * o + u + noise,
        "x": x,
        "z": z,
        "z2": other,
        "o": o,
        "d": (other + u / 2 > 0).astype(int),
        "arm": np.array(["a", "b", "c"])[arm],
        "side": np.where(o > 1.5, "high", "low"),
        "id": np.arange(rows) % 40,
        "w": generator.uniform(0.5, 2, rows),
    }
    return pd.DataFrame(columns, index=np.arange(rows) * 2 + 1)
