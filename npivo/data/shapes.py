"""Whether a target column is an exact function of others, of a shape too plain to be chance.

Columns are in encoded units. Any column is some function of one whose values all differ, and a
trait of states is some function of any other, so being a function is never enough. One row that
overlaps the others breaks each of these shapes, however strong the dependence.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth

from npivo.arrays import Floats, Integers, Mask

ROUNDING = 1e-6  # of single precision
MIN_WITNESSES = 11  # rows or values that must bear a shape out, beside the commonest level's
MIN_POINTS_IN_A_GROUP = 30
MIN_WITNESSES_PER_COLUMN = 15  # on each side of a cutoff in several columns
MAX_PIECES = 25
_SCREEN_ROWS = 300


@dataclass(frozen=True)
class Path:
    """A target's level at each distinct value of a source, in order."""

    places: Floats
    levels: Floats
    rows: Integers

    @classmethod
    def of(cls, source: Floats, target: Floats) -> Path | None:
        """None if rows that share a value of the source differ in the target."""
        order = np.argsort(source)
        source, target = source[order], target[order]
        moved = np.diff(source) > 0
        if (np.abs(np.diff(target)[~moved]) > ROUNDING).any():
            return None
        starts = np.flatnonzero(np.append(True, moved))
        return cls(source[starts], target[starts], np.diff(starts, append=len(source)))

    @cached_property
    def steps(self) -> Integers:
        """The places after which the level changes."""
        return np.flatnonzero(np.abs(np.diff(self.levels)) > ROUNDING)

    @cached_property
    def turns(self) -> Integers:
        """The steps after which the direction changes."""
        return np.flatnonzero(np.diff(np.diff(self.levels)[self.steps] > 0))

    @cached_property
    def on_a_grid(self) -> bool:
        """Whether the source is like ages or their logs: regular values, which rows share."""
        gaps = np.diff(self.places)
        if len(gaps) < 2 or self.tied_witnesses < MIN_WITNESSES:
            return False
        if len(gaps) > MIN_WITNESSES and np.median(np.abs(np.diff(np.log(gaps)))) < 0.15:
            return True
        multiples = gaps / gaps.min()
        return bool(np.median(multiples) < 3 and np.allclose(multiples, multiples.round(), 0, 0.01))

    @property
    def witnesses(self) -> int:
        # Where rows come in clusters, a cluster is one witness.
        return self._off_the_mode(self.rows if np.median(self.rows) == 1 else self.rows**0)

    @property
    def tied_witnesses(self) -> int:
        return self._off_the_mode(self.rows - 1)

    @property
    def is_plain(self) -> bool:
        """A curve with few turns, a few steps or kinks, or a sawtooth."""
        turns, steps = len(self.turns), len(self.steps)
        if not steps or turns > max(steps // 4, 2 * MAX_PIECES):
            return False
        if self.on_a_grid and turns <= max(steps // 4, 1):
            return True
        # Noise turns back at once.
        smooth = turns <= 1 + steps // 50 and (np.diff(self.turns) > 2).all()
        return (smooth or self._is_a_few_lines()) and self.witnesses >= MIN_WITNESSES

    @property
    def is_binned(self) -> bool:
        """Whether the target cuts a run of the source's values, and does not part two clumps."""
        steps, gaps = self.steps, np.diff(self.places)
        inner = steps[(steps >= 2) & (steps < len(gaps) - 2)]
        if not len(inner) or not self.is_plain:
            return False
        if self.on_a_grid:
            return bool((gaps[inner] < 1.5 * gaps[inner - 1]).any())
        return bool((self.places[inner + 3] - self.places[inner - 2] < 30 * np.median(gaps)).any())

    def _off_the_mode(self, counts: Integers) -> int:
        _, codes = np.unique(np.round(self.levels / (10 * ROUNDING)), return_inverse=True)
        return int(counts.sum() - np.bincount(codes, counts).max())

    def _is_a_few_lines(self) -> bool:
        # In the tails, a piece may have too few points to show its line.
        core = slice(tail := len(self.places) // 20, len(self.places) - tail)
        places, levels = self.places[core], self.levels[core]
        if len(places) < MIN_POINTS_IN_A_GROUP or np.ptp(levels) < 0.1:
            return False
        share = (places[1:-1] - places[:-2]) / (places[2:] - places[:-2])
        between = levels[:-2] + share * (levels[2:] - levels[:-2])
        straight = np.abs(levels[1:-1] - between) < 10 * ROUNDING
        pieces = np.count_nonzero(np.diff(straight.astype(int), prepend=0) == 1)
        strays = np.count_nonzero(np.convolve(straight, np.ones(3))[2:-2] == 0)
        return bool(0 < pieces <= min(MAX_PIECES, len(places) // 8) and strays <= pieces // 6)


def is_curve(source: Floats, target: Floats) -> bool:
    path = Path.of(source, target)
    return path is not None and path.is_plain


def is_curve_by_group(source: Floats, groups: Floats, target: Floats) -> bool:
    """Each group may have its own curve, or its own cutoff."""
    varying = []
    for group in np.unique(groups):
        path = Path.of(source[groups == group], target[groups == group])
        if path is None or (len(path.turns) and not path.is_plain):
            return False
        if len(path.steps):
            varying.append(path)
    # A few points fall in order by chance, even where the rows of different groups overlap.
    long = [path for path in varying if path.on_a_grid or len(path.places) >= MIN_POINTS_IN_A_GROUP]
    witnesses = sum(max(path.witnesses, path.on_a_grid * path.tied_witnesses) for path in long)
    return 2 * len(long) > len(varying) and witnesses >= 2 * MIN_WITNESSES


def is_table(factors: Floats, target: Floats) -> bool:
    """Whether the target is constant in each cell of some columns that cross."""
    cells, size = np.zeros(len(target)), 1
    for factor in factors.T:
        levels, codes = np.unique(factor, return_inverse=True)
        cells, size = cells * len(levels) + codes, size * len(levels)
    path = Path.of(cells, target)
    # Traits that leave most cells empty may just be naming the clusters.
    return path is not None and 2 * len(path.places) > size and path.tied_witnesses >= MIN_WITNESSES


def is_cutoff(sources: Floats, marked: Mask) -> bool:
    """Whether cutoffs in all or any of the columns, or one in a weighted sum, pick the rows."""
    screen = slice(_SCREEN_ROWS)
    if not (_is_parted(sources[screen], marked[screen]) and _is_parted(sources, marked)):
        return False
    witnesses = min(len(np.unique(sources[side], axis=0)) for side in (marked, ~marked))
    return witnesses >= MIN_WITNESSES_PER_COLUMN * sources.shape[1]


def is_masked_copy(source: Floats, target: Floats) -> bool:
    """Whether the target is a line in the source on some rows, and one value on the others."""
    levels, counts = np.unique(target, return_counts=True)
    if len(levels) <= MIN_WITNESSES or counts.max() < MIN_WITNESSES:
        return False
    copied = target != levels[counts.argmax()]
    line = orth(np.c_[np.ones(copied.sum()), source[copied]])
    return bool(np.abs(_residuals(line, target[copied])).max() < 10 * ROUNDING)


def products(left: Floats, right: Floats, targets: Floats) -> Iterator[int]:
    """The target columns that the two sets of columns explain only with their products."""
    few = slice(max(_SCREEN_ROWS, 5 * left.shape[1] * right.shape[1]))
    screened = _is_explained(_span(left[few], right[few]), targets[few])
    if not screened.any():
        return
    span, additive = _span(left, right), orth(np.c_[np.ones(len(left)), left, right])
    # Rows that are nearly alone in their cell are explained whatever their values.
    shared = (span**2).sum(axis=1) < 0.25
    for place in np.flatnonzero(screened & _is_explained(span, targets)):
        needed = np.abs(_residuals(additive, targets[:, place])) > 0.01
        _, counts = np.unique(targets[shared, place], return_counts=True)
        if min((needed & shared).sum(), counts.sum() - counts.max(initial=0)) >= MIN_WITNESSES:
            yield int(place)


def _span(left: Floats, right: Floats) -> Floats:
    left, right = (np.c_[np.ones(len(each)), each] for each in (left, right))
    return orth((left[:, :, None] * right[:, None, :]).reshape(len(left), -1))


def _residuals(span: Floats, targets: Floats) -> Floats:
    return targets - span @ (span.T @ targets)


def _is_explained(span: Floats, targets: Floats) -> Mask:
    return np.asarray((_residuals(span, targets) ** 2).mean(axis=0) < (10 * ROUNDING) ** 2)


def _is_parted(sources: Floats, marked: Mask) -> bool:
    if marked.all() or not marked.any():
        return True
    for side in marked, ~marked:
        inside, others = sources[side], sources[~side]
        if not ((others >= inside.min(axis=0)) & (others <= inside.max(axis=0))).all(axis=1).any():
            return True
    columns = np.c_[np.ones(len(sources)), sources]
    # Where a plane parts the rows, least squares nearly does; that spares most fits the import.
    fitted = marked - _residuals(orth(columns), marked.astype(float))
    if np.quantile(fitted[marked], 0.25) < np.quantile(fitted[~marked], 0.75):
        return False
    from scipy.optimize import linprog

    signed = columns * np.where(marked, -1, 1)[:, None]
    plane = linprog(np.zeros(signed.shape[1]), signed, -np.ones(len(signed)), bounds=(None, None))
    return bool(plane.success)
