"""Indicators of boxes, such as a > 1 and b <= 0, which no smooth kernel can follow.

Small regression trees propose the boxes (Friedman and Popescu 2008). All are refitted together,
their edges moved to where they fit best, and those that do not pay their price dropped.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npivo._compiled.splits import best_split, cuts_below
from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import block_slices
from npivo.constants import (
    EDGE_COST,
    FEWEST_LEAF_ROWS,
    FLAT,
    MOST_RULE_STARTS,
    RULE_CUTS,
    TREE_DEPTH,
)
from npivo.gp.algebra import posterior_factor

_CUT_ROWS = 16_384


class Condition(NamedTuple):
    column: int
    cut: float
    above: bool


Box = tuple[Condition, ...]


@dataclass(frozen=True)
class Rules:
    boxes: tuple[Box, ...] = ()

    def __call__(self, inputs: Floats) -> Mask:
        """(rows, boxes)."""
        inside = np.ones((len(self.boxes), len(inputs)), bool)
        for row, box in zip(inside, self.boxes, strict=True):
            for column, cut, above in box:
                row &= (inputs[:, column] > cut) == above
        return inside.T

    @property
    def costs(self) -> Floats:
        """As multiples of a single cut's price: each further edge was one more search."""
        return 1 + EDGE_COST * (np.array([len(box) for box in self.boxes]) - 1)

    def kept(self, places: Integers) -> Rules:
        return Rules(tuple(self.boxes[at] for at in places))


NO_RULES = Rules()


def price_of_a_rule(rows: float, inputs: int) -> float:
    """The largest chi-squared that a search over every cut of every input would find in noise."""
    return float(2 * np.log(max(rows, 2.0) * inputs))


def worthwhile(gram: Floats, first: int, rows: float, prices: Floats) -> Integers:
    """The columns from `first` on that remain when the weakest are dropped, one at a time.

    `gram` is whitened, with the target last. The places count from `first`.
    """
    factor = posterior_factor(gram[:-1, :-1])
    projected = gram[-1, :-1] @ factor
    noise = max(gram[-1, -1] - projected @ projected, 1e-7 * gram[-1, -1], 1e-300) / rows
    coefficients, covariance = factor[first:] @ projected, factor[first:] @ factor[first:].T
    places = np.arange(len(coefficients))
    while len(places):
        gains = coefficients**2 / (noise * np.diagonal(covariance).clip(1e-300))
        margins = gains / prices[places]
        if margins[weakest := margins.argmin()] > 1:
            break
        link = covariance[weakest] / covariance[weakest, weakest]
        rest = np.arange(len(places)) != weakest
        coefficients = (coefficients - link * coefficients[weakest])[rest]
        covariance = (covariance - np.outer(link, covariance[weakest]))[np.ix_(rest, rest)]
        places = places[rest]
    return places


class RuleSearch:
    """Over rows in random order, whose weights add up to the independent rows they are worth."""

    def __init__(self, inputs: Floats, weights: Floats) -> None:
        self.inputs, self.weights = np.asfortranarray(inputs), weights
        self.cuts = [_cuts(column[:_CUT_ROWS]) for column in self.inputs.T]
        self.bins = np.array(list(map(cuts_below, self.cuts, self.inputs.T)))
        self.price = price_of_a_rule(weights.sum(), inputs.shape[1])

    def extended(self, rules: Rules, target: Floats, rounds: int) -> Rules:
        """The rules that the target needs beside a plane, starting from some."""
        rules, _, residuals = self._pruned(rules, target)
        for _ in range(rounds):
            before, proposed = rules, self._proposals(rules, residuals)
            if not proposed:
                break
            grown = Rules(tuple(dict.fromkeys([*rules.boxes, *proposed])))
            rules, _, residuals = self._pruned(
                self._sharpened(*self._pruned(grown, target)), target
            )
            if rules == before:
                break
        return rules

    def _proposals(self, rules: Rules, residuals: Floats) -> list[Box]:
        """A tree on all rows, a split on each side of each edge, and each box less one edge."""
        sums, noise = residuals * self.weights, np.average(residuals**2, weights=self.weights)
        proposed = self._tree(sums, noise, np.arange(len(sums)), (), TREE_DEPTH)
        wider = [(*box[:at], *box[at + 1 :]) for box in rules.boxes for at in range(len(box))]
        edges = dict.fromkeys(edge[:2] for box in rules.boxes for edge in box)
        sides = [(Condition(*edge, above),) for edge in edges for above in (True, False)]
        starts = Rules(tuple(dict.fromkeys(filter(None, (*sides, *wider))))[:MOST_RULE_STARTS])
        for box, inside in zip(starts.boxes, starts(self.inputs).T, strict=True):
            proposed += [box, *self._tree(sums, noise, np.flatnonzero(inside), box, 1)]
        return proposed

    def _tree(self, sums: Floats, noise: float, rows: Integers, box: Box, depth: int) -> list[Box]:
        """Both sides of each split, down to the last that pays: a plane hides a first split."""
        gain, column, place = best_split(
            self.bins, RULE_CUTS + 1, rows, sums, self.weights, FEWEST_LEAF_ROWS
        )
        if not gain:
            return []
        above = self.bins[column, rows] > place
        sides = [(*box, Condition(column, self.cuts[column][place], up)) for up in (True, False)]
        deeper = []
        if depth > 1:
            for side, members in zip(sides, (rows[above], rows[~above]), strict=True):
                deeper += self._tree(sums, noise, members, side, depth - 1)
        return sides + deeper if deeper or gain > self.price * noise / 2 else []

    def _pruned(self, rules: Rules, target: Floats) -> tuple[Rules, Floats, Floats]:
        """The rules that pay, with their coefficients and the residuals."""
        inside, root, first = rules(self.inputs), np.sqrt(self.weights), self.inputs.shape[1] + 1
        gram = np.zeros((first + inside.shape[1] + 1,) * 2)
        for rows in block_slices(len(target)):
            parts = self.inputs[rows], np.ones(len(root[rows])), inside[rows], target[rows]
            columns = np.column_stack(parts).astype(np.float64, copy=False) * root[rows, None]
            gram += columns.T @ columns
        # Of two sets of boxes with one span, the wider prior on short ones favours the simpler.
        lengths = np.array([*[1] * first, *map(len, rules.boxes)])
        scale = np.append(np.sqrt(FLAT) / lengths, 1.0)
        gram *= scale * scale[:, None]
        places = worthwhile(gram, first, self.weights.sum(), self.price * rules.costs)
        used = np.r_[:first, first + places]
        factor = posterior_factor(gram[np.ix_(used, used)])
        coefficients = factor @ (gram[-1, used] @ factor) * scale[used]
        residuals = target - self.inputs @ coefficients[: first - 1] - coefficients[first - 1]
        for place, coefficient in zip(places, coefficients[first:], strict=True):
            residuals -= coefficient * inside[:, place]
        return rules.kept(places), coefficients[first:], residuals

    def _sharpened(self, rules: Rules, coefficients: Floats, residuals: Floats) -> Rules:
        """Each edge in turn moves to where it fits best, with all else as it is."""
        boxes = []
        for box, jump in zip(rules.boxes, coefficients, strict=True):
            residuals = residuals + jump * Rules((box,))(self.inputs)[:, 0]
            gains, edges = self.weights * jump * (2 * residuals - jump), list(box)
            for at, (column, _, above) in enumerate(box):
                others = Rules(((*edges[:at], *edges[at + 1 :]),))(self.inputs)[:, 0]
                cuts = self.cuts[column]
                below = np.bincount(self.bins[column], gains * others, len(cuts) + 1)[:-1].cumsum()
                edges[at] = Condition(column, cuts[(-below if above else below).argmax()], above)
            boxes.append(tuple(edges))
            residuals -= jump * Rules((boxes[-1],))(self.inputs)[:, 0]
        return Rules(tuple(dict.fromkeys(boxes)))


def _cuts(column: Floats) -> Floats:
    """Midway between neighbouring values, so that rounding moves no row across a cut."""
    values = np.unique(column.round(9))
    return np.array((values[:-1] + values[1:])[:: -(-len(values) // RULE_CUTS)] / 2)
