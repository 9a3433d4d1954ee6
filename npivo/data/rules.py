"""Find the covariates that set a variable by a rule: a cutoff, a kink, a sawtooth or a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from npivo.arrays import Floats
from npivo.data import shapes
from npivo.data.probe import columns_of, values_of
from npivo.rows.block import Block
from npivo.schema import Variable

FEW_LEVELS = 12  # f can take any value at each of so few
# The search is among the covariates that say most about a target, so that its cost is bounded.
MAX_SCORES, MAX_FACTORS = 5, 12
MAX_FACTORS_IN_A_TABLE = 3
MAX_JOINT_TARGETS = 6  # the rest are set against one covariate at a time

Sources = tuple[Variable, ...]


def is_discrete(variable: Variable) -> bool:
    return variable.kind != "continuous" or variable.distinct <= FEW_LEVELS


def find_rule(
    probe: Block, targets: Sequence[Variable], covariates: Sequence[Variable]
) -> tuple[Variable, Sources] | None:
    """A target that is a function of some of the covariates, with those."""
    if not covariates or not targets:
        return None
    values = np.array([values_of(probe, each) for each in targets])
    closeness = np.array([_closeness(values_of(probe, each), values) for each in covariates]).T
    joint = np.argsort(-closeness.max(axis=1))[:MAX_JOINT_TARGETS]
    for place, target in enumerate(targets):
        ranked = [covariates[k] for k in np.argsort(-closeness[place], kind="stable")]
        search = _Search(probe, ranked, values[place])
        sources = next(search.in_one(), None)
        if sources is None and place in joint:
            sources = next(search.in_several(), None)
        if sources is not None:
            return target, tuple(each for each in covariates if each in sources)
    return None


def closest_to(probe: Block, source: Variable, targets: Sequence[Variable]) -> list[Variable]:
    """The targets, with those that the source says most about first."""
    values = np.array([values_of(probe, each) for each in targets])
    closeness = _closeness(values_of(probe, source), values)
    return [targets[k] for k in np.argsort(-closeness, kind="stable")]


def _closeness(source: Floats, targets: Floats) -> Floats:
    """How alike each target's values, or their sizes, are in rows that the source puts together."""
    ordered = targets[:, np.argsort(source, kind="stable")]
    ordered = ordered - ordered.mean(axis=1, keepdims=True)
    sizes = np.abs(ordered) - np.abs(ordered).mean(axis=1, keepdims=True)
    likeness = [
        (each[:, 1:] * each[:, :-1]).mean(axis=1) / ((each**2).mean(axis=1) + shapes.ROUNDING)
        for each in (ordered, sizes)
    ]
    return np.asarray(np.max(likeness, axis=0))


class _Search:
    def __init__(self, probe: Block, ranked: Sequence[Variable], target: Floats) -> None:
        self.probe, self.target = probe, target
        self.scores = [each for each in ranked if each.kind == "continuous"][:MAX_SCORES]
        self.factors = [each for each in ranked if is_discrete(each)][:MAX_FACTORS]
        self.values = {each.name: values_of(probe, each) for each in (*self.scores, *self.factors)}

    def in_one(self) -> Iterator[Sources]:
        for score in self.scores:
            if shapes.is_curve(self.values[score.name], self.target):
                yield (score,)
        yield from self._tables(self.factors, 1)

    def in_several(self) -> Iterator[Sources]:
        yield from self._tables(self.factors, 2)
        for score in self.scores:
            for factor in (each for each in self.factors if each is not score):
                source, groups = self.values[score.name], self.values[factor.name]
                if shapes.is_curve_by_group(source, groups, self.target):
                    yield score, factor
        yield from self._tables(self.factors[:MAX_SCORES], MAX_FACTORS_IN_A_TABLE)
        for pair in combinations(self.scores, 2):
            left, right = (columns_of(self.probe, each) for each in pair)
            if list(shapes.products(left, right, self.target[:, None])):
                yield pair
        yield from self._cutoffs()

    def _tables(self, factors: Sequence[Variable], size: int) -> Iterator[Sources]:
        for chosen in combinations(factors, size):
            if shapes.is_table(self._matrix(chosen), self.target):
                yield chosen

    def _cutoffs(self) -> Iterator[Sources]:
        """Of a target with two values."""
        levels, counts = np.unique(self.target, return_counts=True)
        if len(levels) != 2 or len(self.scores) < 2:
            return
        marked = self.target == levels[0]
        sources = (*self.scores, *[each for each in self.factors if each.kind == "binary"][:2])
        # Each column needs its witnesses, so a small sample can bear out only the closest.
        sources = sources[: counts.min() // shapes.MIN_WITNESSES_PER_COLUMN]
        if len(sources) < 2 or not shapes.is_cutoff(self._matrix(sources), marked):
            return
        for spare in reversed(sources):
            fewer = tuple(each for each in sources if each is not spare)
            if fewer and shapes.is_cutoff(self._matrix(fewer), marked):
                sources = fewer
        yield sources

    def _matrix(self, variables: Sequence[Variable]) -> Floats:
        return np.array([self.values[each.name] for each in variables]).T
