"""A regression on many rows by kernels, learnt waves, products and rules together.

Each kind of learner fails where another holds, so all compete in one ridge regression.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import block_slices, map_threads, stream_threads
from npivo.constants import COSINE_SPREAD, FEWEST_HELD_OUT, FIRST_RULE_ROUNDS, FLAT, RULE_ROUNDS
from npivo.gp.algebra import posterior_factor
from npivo.gp.cosines import Cosines, learn_cosines
from npivo.gp.products import NO_PRODUCTS, Products, screen_products
from npivo.gp.rules import NO_RULES, Rules, RuleSearch, worthwhile
from npivo.gp.screening import linear_residuals


@dataclass(frozen=True)
class Sparse:
    """The columns that are chosen one by one, and not shrunk."""

    products: Products = NO_PRODUCTS
    rules: Rules = NO_RULES

    def __len__(self) -> int:
        return len(self.products) + len(self.rules.boxes)

    def __call__(self, inputs: Floats) -> Floats:
        return np.hstack([self.products(inputs), self.rules(inputs)])

    def kept(self, places: Integers) -> Sparse:
        count = len(self.products)
        products = Products(self.products.pairs[places[places < count]])
        return Sparse(products, self.rules.kept(places[places >= count] - count))


@dataclass(frozen=True)
class Surface:
    """Waves, products and rules in some columns of a table of points, with their coefficients."""

    columns: Integers
    centers: Floats
    scales: Floats
    cosines: Cosines
    sparse: Sparse
    coefficients: Floats  # of the cosines, then of the sparse columns
    freedom: float = 0.0
    missed: float = 0.0  # by it and the columns that it was fitted beside, in degrees of freedom

    def inputs(self, points: Floats) -> Floats:
        return (points[:, self.columns] - self.centers) / self.scales

    def __call__(self, points: Floats) -> Floats:
        if not len(self.coefficients):
            return np.zeros(len(points))
        inputs = self.inputs(points)
        return np.hstack([self.cosines(inputs), self.sparse(inputs)]) @ self.coefficients


@dataclass(frozen=True)
class SurfaceProblem:
    """Rows in random order. The weights add up to the independent rows that they are worth."""

    points: Floats
    known: Floats  # the other columns, whose prior is N(0, noise I)
    flat: int  # the first of those are linear controls, which the learners need not see
    target: Floats
    weights: Floats
    held_out: Mask  # rows that are independent of the others


def learn_surface(regression: SurfaceProblem, columns: Integers) -> tuple[Floats, Surface]:
    """The coefficients of the known columns, and what the points' `columns` add to them."""
    target, weights, held_out = regression.target, regression.weights, regression.held_out
    order, centers, scales = ordered_by_contents(regression.points[:, columns], target, weights)
    nothing = Cosines.none(len(order)), Sparse(), np.empty(0)
    surface = Surface(columns[order], centers, scales, *nothing)
    inputs = surface.inputs(regression.points)
    plane = np.column_stack([np.ones(len(target)), inputs])
    no_waves = surface.cosines, np.empty(0)
    fit = _Joint(regression, inputs, *no_waves, surface.sparse)
    if not len(surface.columns):
        return fit.solve(with_waves=False), replace(surface, missed=fit.known_freedom())

    def waves(curved: Floats) -> tuple[Cosines, Floats]:
        if inputs.shape[1] < 2 or weights[held_out].sum() < FEWEST_HELD_OUT:
            return no_waves
        return learn_cosines(inputs, curved, weights, held_out)

    # Each learner first sees the whole surface, and then only what the others have not claimed.
    search, target = RuleSearch(inputs, weights), target - fit.part(slice(regression.flat))
    curved = linear_residuals(plane, target, weights)
    first, products = waves(curved), screen_products(inputs, curved, weights, search.price)
    sparse = Sparse(products, search.extended(NO_RULES, target, FIRST_RULE_ROUNDS))
    if len(first[1]) or sparse:
        fit = _Joint(regression, inputs, *first, sparse)
        if sparse and fit.gain_from_waves()[0] < 0:
            # Waves that only mimic the products or rules, and the noise, would crowd them out.
            first = no_waves
            fit = _Joint(regression, inputs, *first, sparse)
        fit = fit.pruned(search.price)
    if fit.sparse.rules.boxes:
        # Smooth columns blur the edges of the rules that are still missing, and hide them.
        start = fit.chosen.start + len(fit.sparse.products)
        ruled, smooth = fit.part(slice(start, None)), fit.part(slice(regression.flat, start))
        mostly_rules = np.std(ruled) > np.std(linear_residuals(plane, smooth, weights))
        rules = search.extended(
            fit.sparse.rules, target - (0 if mostly_rules else smooth), RULE_ROUNDS
        )
        fit = _Joint(regression, inputs, *first, Sparse(products, rules)).pruned(search.price)
    if fit.sparse:
        curved = linear_residuals(plane, target - fit.part(fit.chosen), weights)
        fit = _Joint(regression, inputs, *waves(curved), fit.sparse)

    gain, error = fit.gain_from_waves()
    waved = gain > error
    coefficients, cosines = fit.solve(waved), fit.cosines if waved else surface.cosines
    own = (coefficients * fit.scale)[fit.chosen.start - len(cosines.phases) :]
    freedom = cosines.freedom + len(fit.sparse) + sum(map(len, fit.sparse.rules.boxes))
    surface = replace(
        surface, cosines=cosines, sparse=fit.sparse, coefficients=own, freedom=freedom
    )
    return coefficients[: fit.waved.start], replace(surface, missed=freedom + fit.known_freedom())


def ordered_by_contents(
    values: Floats, target: Floats, weights: Floats
) -> tuple[Integers, Floats, Floats]:
    """The columns that vary, their centers and their scales; contents set the order and signs."""
    centers = weights @ values / weights.sum()
    scales = np.sqrt(weights @ (values - centers) ** 2 / weights.sum())
    marks = (weights * target**2) @ (values - centers) / (scales + 1e-300)
    order = np.argsort(-np.abs(marks), kind="stable")
    order = order[scales[order] > 1e-9]
    return order, centers[order], np.copysign(scales, marks)[order]


class _Joint:
    """The ridge regression on the known columns, some cosines and some sparse ones."""

    def __init__(
        self,
        regression: SurfaceProblem,
        inputs: Floats,
        cosines: Cosines,
        amplitudes: Floats,
        sparse: Sparse,
    ) -> None:
        self.regression, self.inputs, self.cosines, self.sparse = (
            regression,
            inputs,
            cosines,
            sparse,
        )
        known = regression.known.shape[1]
        self.waved = slice(known, known + len(amplitudes))
        self.chosen = slice(self.waved.stop, None)
        spread = np.sqrt(np.average(regression.target**2, weights=regression.weights)) + 1e-300
        flat = np.full(len(sparse), np.sqrt(FLAT))
        waves = COSINE_SPREAD * np.abs(amplitudes) / spread
        self.scale = np.concatenate([np.ones(known), waves, flat])
        blocks = block_slices(len(inputs))
        whole, held = sum(stream_threads(self._products, blocks), np.zeros((2, 1, 1)))
        scale = np.append(self.scale, 1.0)
        self.grams = np.array([whole - held, held]) * np.outer(scale, scale)

    def _products(self, rows: slice) -> Floats:
        """Over all of these rows, and over those that are held out."""
        regression, inputs = self.regression, self.inputs[rows]
        parts = regression.known[rows], self.cosines(inputs), self.sparse(inputs)
        columns = np.column_stack([*parts, regression.target[rows]])
        columns *= np.sqrt(regression.weights[rows, None])
        held = columns[regression.held_out[rows]]
        return np.array([columns.T @ columns, held.T @ held])

    def solve(self, with_waves: bool, gram: Floats | None = None) -> Floats:
        gram = self.grams.sum(axis=0) if gram is None else gram
        used = np.ones(len(self.scale), bool)
        used[self.waved] = with_waves
        factor = posterior_factor(gram[:-1, :-1][np.ix_(used, used)])
        coefficients = np.zeros(len(used))
        coefficients[used] = factor @ (gram[-1, :-1][used] @ factor)
        return coefficients

    def known_freedom(self) -> float:
        known = slice(self.waved.start)
        factor = posterior_factor(self.grams.sum(axis=0)[known, known])[self.regression.flat :]
        return float(len(factor) - np.sum(factor**2))

    def part(self, columns: slice) -> Floats:
        """What some of the columns add to the fit."""
        coefficients = np.zeros(len(self.scale))
        coefficients[columns] = (self.solve(with_waves=True) * self.scale)[columns]
        known, waved, chosen = np.split(coefficients, [self.waved.start, self.waved.stop])
        used = np.flatnonzero(known)

        def of_rows(rows: slice) -> Floats:
            total = self.regression.known[rows, used] @ known[used]
            if waved.any():
                total += self.cosines(self.inputs[rows]) @ waved
            if chosen.any():
                total += self.sparse(self.inputs[rows]) @ chosen
            return total

        return np.concatenate(map_threads(of_rows, block_slices(len(self.inputs))))

    def pruned(self, price: float) -> _Joint:
        rows = self.regression.weights.sum()
        costs = np.append(np.ones(len(self.sparse.products)), self.sparse.rules.costs)
        places = worthwhile(self.grams.sum(axis=0), self.chosen.start, rows, price * costs)
        used = np.r_[: self.chosen.start, self.chosen.start + places, -1]
        self.sparse, self.scale = self.sparse.kept(places), self.scale[used[:-1]]
        self.grams = self.grams[:, used[:, None], used]
        return self

    def gain_from_waves(self) -> tuple[float, float]:
        """In squared error on the held-out rows, with its standard error."""
        trained, held = self.grams
        plain, waved = (np.append(self.solve(each, trained), -1.0) for each in (False, True))
        step, rows = waved - plain, self.regression.weights[self.regression.held_out].sum()
        losses = plain @ held @ plain, waved @ held @ waved
        error = 2 * np.sqrt(abs(step @ held @ step * losses[1] / max(rows, 1)))
        return float(losses[0] - losses[1]), float(error)
