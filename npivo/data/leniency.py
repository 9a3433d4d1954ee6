"""A factor with very many levels as the instrument: judges, examiners, birth quarter by state.

It becomes each level's effect on the treatment, learnt from the level's other rows, given the fixed
effects and the controls (Kolesar's UJIVE, 2013). That needs no dummy column, and no row's own error
is in it. Rows of the same level and cluster are left out together, unless the level has no others.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Integers
from npivo.constants import RANDOM_OUTCOMES
from npivo.data.build import Encoded
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.freedom import random_signs
from npivo.rows.levels import LevelEffects
from npivo.rows.partitions import Partitions
from npivo.rows.sums import Summer
from npivo.rows.worth import mean_copies
from npivo.schema import Schema, Variable, effect_columns

_NEARLY_ALL = 1 - 1e-6
_SAMPLE_ROWS = 40_000


@dataclass(frozen=True)
class Leniencies:
    """Puts each coded instrument's leave-out means in its place."""

    schema: Schema  # with them
    parts: tuple[_Leniency | slice, ...]  # of Block.z, where an instrument stays as it is

    @classmethod
    def of(cls, schema: Schema, partitions: Partitions[Encoded], rows: Rows) -> Leniencies:
        """From the rows that have the treatments."""
        variables: list[Variable] = []
        parts: list[_Leniency | slice] = []
        for each in schema.z:
            found = _learn(schema, each, partitions, rows) if each.coded else (each.columns, [each])
            parts.append(found[0])
            for variable in found[1]:
                variables.append(replace(variable, start=sum(v.width for v in variables)))
        return cls(replace(schema, z=tuple(variables)), tuple(parts))

    def __call__(self, encoded: Encoded) -> Encoded:
        block = encoded.block
        z = [block.z[:, each] if isinstance(each, slice) else each(block) for each in self.parts]
        return replace(encoded, block=replace(block, z=np.hstack(z)))


def _with_levels(instrument: Variable, block: Block) -> Block:
    absorbed = np.column_stack([block.absorbed, _codes(instrument, block)])
    loadings = np.column_stack([block.level_loadings, np.ones(len(block))])
    return replace(block, absorbed=absorbed, loadings=loadings)


@dataclass(frozen=True)
class _Fits:
    """Of the treatments, or of the probes: on the fixed effects, and on those and the levels."""

    instrument: Variable
    without: LevelEffects
    beside: LevelEffects
    center: Floats

    def combined(self, weights: Floats) -> _Fits:
        without, beside = (each.combined(weights) for each in (self.without, self.beside))
        return _Fits(self.instrument, without, beside, self.center @ weights)

    def __call__(self, block: Block, values: Floats) -> tuple[Floats, Floats]:
        """What the levels add to the fit, and the residuals."""
        fitted = self.beside(_with_levels(self.instrument, block))
        return fitted - self.without(block), values - self.center - fitted


@dataclass(frozen=True)
class _Cells:
    """The rows that share a level and a cluster, with their weight and their mean residuals."""

    keys: Integers
    weights: Floats
    residuals: Floats
    correlation: float  # of the treatments, between other levels' rows in one cluster

    def squared_links(self, kept: Floats) -> float:
        """The weight of one cluster's rows in another's instruments: its squares, summed.

        Where judges sit on the same days, those days' shocks meet in many pairs of rows.
        """
        from scipy.sparse import csr_array

        cluster, level = np.divmod(self.keys, len(kept))
        others = np.bincount(level, self.weights)[level] - self.weights
        gains = kept[level] * self.weights * (others > 1e-9) / others.clip(1e-9)
        giving, taking = (csr_array((each, (cluster, level))) for each in (self.weights, gains))
        shocks = np.random.default_rng(0).choice([-1.0, 1.0], (giving.shape[0], RANDOM_OUTCOMES))
        own = np.bincount(cluster, gains * self.weights)[:, None] * shocks
        return float(np.sum((taking @ (giving.T @ shocks) - own) ** 2) / RANDOM_OUTCOMES)


@dataclass(frozen=True)
class _Leniency:
    schema: Schema
    fits: _Fits
    adjusted: Floats  # from `_columns` to the treatments less their controls
    level_weights: Floats
    own_shares: Floats  # by level: how much of a plain leave-out the other effects call for
    copies: float
    cells: _Cells | None = None
    center: Floats | float = 0.0
    scale: Floats | float = 1.0

    def parts(self, block: Block) -> tuple[Floats, Floats]:
        return self.fits(block, _columns(self.schema, block) @ self.adjusted)

    def __call__(self, block: Block) -> Floats:
        (added, residuals), codes = self.parts(block), _codes(self.fits.instrument, block)
        totals = self.level_weights[codes]
        if np.isnan(block.x[:1]).any():  # another sample, which gave the fit nothing
            return np.asarray((added * (totals > 0)[:, None] - self.center) / self.scale)
        shares = self.copies * block.weights / totals
        if self.cells:
            cell = np.searchsorted(self.cells.keys, _cell_keys(self.fits.instrument, block))
            apart = self.cells.weights[cell] < _NEARLY_ALL * totals
            shares[apart] = (self.cells.weights[cell] / totals)[apart]
            residuals[apart] = self.cells.residuals[cell[apart]]
        left_out = added - (self.own_shares[codes] * _odds(shares))[:, None] * residuals
        return np.asarray((left_out * (shares < _NEARLY_ALL)[:, None] - self.center) / self.scale)


def _learn(
    schema: Schema, instrument: Variable, partitions: Partitions[Encoded], rows: Rows
) -> tuple[_Leniency, list[Variable]]:
    factor = replace(instrument, role="absorbed", start=len(schema.absorbed))
    wider = replace(schema, absorbed=(*schema.absorbed, factor))
    summer = Summer(wider, rows.mapped(lambda block, _: _with_levels(instrument, block)))
    columns = partial(_with_probes, schema, instrument)
    gram, beside = summer.products(columns)
    without = Summer(schema, rows).products(columns)[1]
    fits = _Fits(instrument, without, beside, gram[0] / rows.count)

    width, count = (len(gram) - RANDOM_OUTCOMES, sum(len(each.effect_names) for each in schema.x))
    controls, x = slice(width - count), slice(width - count, width)
    slopes = np.linalg.lstsq(gram[controls, controls], gram[controls, x], rcond=1e-10)[0]
    adjusted = np.vstack([-slopes, np.eye(count)])
    of_treatments = fits.combined(np.vstack([adjusted, np.zeros((RANDOM_OUTCOMES, count))]))
    weights = summer.level_weights[summer.spans[-1]]
    of_probes = fits.combined(np.eye(len(gram))[:, width:])
    kept, own_shares, sizes = _leverages(schema, rows, of_probes, weights)
    copies = mean_copies(rows.sample(_SAMPLE_ROWS))
    found = _Leniency(schema, of_treatments, adjusted, weights, own_shares, copies)

    # Two rows enter each other's instruments, which only a cluster that holds both can show.
    paired, between = sizes > 1, 0.0
    if rows.dependence.clusters:
        found = replace(found, cells=(cells := _cells(partitions, found)))
        paired = np.bincount(cells.keys % len(sizes), minlength=len(sizes)) > 1
        between = cells.correlation**2 * cells.squared_links(kept)
    pairs = float(np.sum(paired * kept * sizes / np.maximum(sizes - 1, 1)))
    return _standardised(found, partitions, rows.count, pairs, between)


def _standardised(
    found: _Leniency, partitions: Partitions[Encoded], count: int, pairs: float, between: float
) -> tuple[_Leniency, list[Variable]]:
    instrument = found.fits.instrument
    parts = np.array(partitions.gather(lambda each: _profile(found(each.block), each.block)))
    center, squares = parts[:, :2].sum(axis=0) / count
    scale = np.sqrt((squares - center**2).clip(0))
    if scale.min() < 1e-7:
        raise NpivoError(
            f"The instrument {instrument.name!r} brings no outside variation: its levels have one "
            "row each, or the fixed effects already tell them apart."
        )
    low, high = (
        (parts[:, 2].min(axis=0) - center) / scale,
        (parts[:, 3].max(axis=0) - center) / scale,
    )
    treatments = [(name, each.scale) for each in found.schema.x for name in each.effect_names]
    base = Variable("", "z", "continuous", 0, 1, distinct=instrument.distinct, term=instrument.term)
    variables = [
        replace(
            base,
            name=f"others' {name} by {instrument.name}",
            center=float(center[at] * unit),
            scale=float(scale[at] * unit),
            low=float(low[at]),
            high=float(high[at]),
            pairs=pairs / float(scale[at]) ** 2,
            cluster_pairs=between / float(scale[at]) ** 2,
        )
        for at, (name, unit) in enumerate(treatments)
    ]
    return replace(found, center=center, scale=scale), variables


def _profile(values: Floats, block: Block) -> list[Floats]:
    ends = values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)
    return [block.weights @ values, block.weights @ values**2, *ends]


def _leverages(
    schema: Schema, rows: Rows, probed: _Fits, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """By level: the share of its effect that the other factors leave free, that over the share of
    its residuals that they leave, and its rows.

    Both shares are 1 without other factors. They come from fits to random outcomes, as in Kline,
    Saggio and Solvsten (2020).
    """
    codes, count = partial(_codes, probed.instrument), len(weights)
    sums = rows.sums_by_level(codes, count, partial(_probes, schema, probed.instrument))
    means = sums / weights.clip(1e-300)[:, None]
    products = rows.sums_by_level(
        codes, count, partial(_probe_products, schema, probed, means, weights)
    )
    kept = products[:, 0] / np.sum(sums * means, axis=1).clip(1e-300)
    left = products[:, 1] / products[:, 2].clip(1e-300)
    return kept, kept / left.clip(0.05), np.rint(products[:, 3])


def _probe_products(
    schema: Schema, probed: _Fits, means: Floats, weights: Floats, block: Block
) -> Floats:
    probes, codes = _probes(schema, probed.instrument, block), _codes(probed.instrument, block)
    added, residuals = probed(block, probes)
    odds = _odds(block.weights / weights[codes])[:, None]
    parts = added, odds * residuals, odds * (probes - means[codes])
    return np.column_stack([*(np.sum(probes * each, axis=1) for each in parts), 1 / block.weights])


def _cells(partitions: Partitions[Encoded], found: _Leniency) -> _Cells:
    def of(encoded: Encoded) -> pd.DataFrame:
        block = encoded.block
        added, residuals = found.parts(block)
        values = np.hstack([np.ones((len(block), 1)), residuals, added + residuals, residuals**2])
        keys = _cell_keys(found.fits.instrument, block)
        return pd.DataFrame(values * block.weights[:, None]).groupby(keys).sum()

    table = pd.concat(partitions.gather(of)).groupby(level=0).sum()
    clusters = table.groupby(table.index // found.fits.instrument.distinct).sum()
    pairs, *products = ((clusters**2).sum() - (table**2).sum()).to_numpy()
    weights, sums = np.split(table.to_numpy(), [1], axis=1)
    residuals, _, squares = np.split(sums, 3, axis=1)
    covariances = np.split(np.array(products), 3)[1] / max(pairs, 1.0)
    correlation = np.max(covariances * weights.sum() / squares.sum(axis=0).clip(1e-300)).clip(0, 1)
    return _Cells(table.index.to_numpy(), weights[:, 0], residuals / weights, float(correlation))


def _odds(shares: Floats) -> Floats:
    return np.asarray(shares * (shares < _NEARLY_ALL) / (1 - shares).clip(1e-300))


def _codes(instrument: Variable, block: Block) -> Integers:
    return block.z[:, instrument.start].astype(np.int64)


def _cell_keys(instrument: Variable, block: Block) -> Integers:
    assert block.cluster is not None
    return block.cluster * instrument.distinct + _codes(instrument, block)


def _columns(schema: Schema, block: Block) -> Floats:
    """A constant, the controls and the other instruments, then the treatments."""
    z = [block.z[:, each.columns] for each in schema.z if not each.coded]
    x = [np.nan_to_num(block.x[:, effect_columns(each)]) for each in schema.x]
    return np.hstack([np.ones((len(block), 1)), block.o, block.linear, *z, *x])


def _with_probes(schema: Schema, instrument: Variable, block: Block) -> Floats:
    return np.hstack([_columns(schema, block), _probes(schema, instrument, block)])


def _probes(schema: Schema, instrument: Variable, block: Block) -> Floats:
    """Signs that follow from a row's contents, so that its place changes nothing."""
    parts = block.x.sum(axis=1), np.nan_to_num(block.y), block.o.sum(axis=1), block.weights
    contents = np.column_stack([np.round(np.transpose(parts), 5) + 0.0, _codes(instrument, block)])
    keys = pd.util.hash_pandas_object(pd.DataFrame(contents), index=False).to_numpy()
    for codes in block.absorbed[:, : len(schema.absorbed)].T:
        keys = keys + pd.util.hash_array(codes)
    return random_signs(pd.util.hash_array(keys), RANDOM_OUTCOMES) / np.sqrt(block.weights)[:, None]
