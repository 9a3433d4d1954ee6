"""The table of points that kernels read: treatments, covariates, instruments, then stage I's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers, Mask
from npivo.constants import MANY_LEVELS
from npivo.gp.fitted import Fitted
from npivo.rows.block import Block
from npivo.schema import Schema, Variable, effect_columns


@dataclass(frozen=True)
class ProxyMean:
    """An outcome proxy's mean given the covariates, and its spread about that."""

    column: int
    curved: Fitted
    covariates: Integers
    line: Floats  # on a constant and those
    spread: float

    def departures(self, points: Floats) -> Floats:
        mean = self.curved(points) + self.line[0] + points[:, self.covariates] @ self.line[1:]
        return np.asarray((points[:, self.column] - mean) / self.spread)


@dataclass(frozen=True)
class Layout:
    """Where each variable lies among the points.

    Treatments are centred, and a categorical one loses its first level, so that there is one
    column an effect. After x, o and z come three sets of as many columns as x: the index
    u = E[X | Z, O], the deviation v = x - u, and v over its local spread.
    """

    treatment_columns: Integers  # of Block.x
    treatment_means: Floats
    owners: Integers  # for each of the points' columns, the number of its variable
    names: tuple[str, ...]  # of the variables in x, o and z
    continuous: Mask  # for the columns of x, o and z
    covariate_width: int
    plain_covariates: Integers  # the columns of o, less treatments and `large_factors`
    large_factors: tuple[Integers, ...]  # the columns of each factor in o that has many levels
    doses: Integers  # the columns of o that a proximal model's effects are in
    proxy_means: tuple[ProxyMean, ...] = ()

    @property
    def x(self) -> Integers:
        return np.arange(len(self.treatment_columns))

    @property
    def o(self) -> Integers:
        return len(self.treatment_columns) + np.arange(self.covariate_width)

    @property
    def z(self) -> Integers:
        return np.arange(len(self.treatment_columns) + self.covariate_width, len(self.continuous))

    @property
    def index(self) -> Integers:
        return len(self.continuous) + self.x

    @property
    def deviation(self) -> Integers:
        return self.index + len(self.x)

    @property
    def standardised(self) -> Integers:
        return self.deviation + len(self.x)

    @property
    def curved(self) -> Integers:
        """The treatment columns along which f can bend."""
        return np.flatnonzero(self.continuous[self.x])

    def column_of(self, variable: Variable) -> int:
        """The first column of a variable in x or o."""
        return int(np.argmax(self.owners == self.names.index(variable.name)))

    def points(self, block: Block) -> Floats:
        """With x and o, and z if the block has it; the rest is left for stage I to fill."""
        points = np.zeros((len(block), len(self.owners)))
        width = len(self.treatment_columns)
        points[:, :width] = block.x[:, self.treatment_columns] - self.treatment_means
        points[:, width : width + self.covariate_width] = block.o
        width += self.covariate_width
        points[:, width : width + block.z.shape[1]] = block.z
        for mean in self.proxy_means:
            points[:, mean.column] = mean.departures(points)
        return points


def controls(block: Block) -> Floats:
    """The columns that every regression holds without a penalty."""
    return np.hstack([np.ones((len(block), 1)), block.o, block.linear])


def dose_columns(schema: Schema) -> Integers:
    """The columns of Block.o that a proximal model's effects are in."""
    doses = (each for each in schema.o if each in schema.treatments)
    return np.array([column for each in doses for column in effect_columns(each)], np.int64)


def make_layout(schema: Schema, sample: Block) -> Layout:
    variables = (*schema.x, *schema.o, *schema.z)
    kept = [effect_columns(variable) for variable in schema.x]
    widths = [*map(len, kept), *(variable.width for variable in (*schema.o, *schema.z))]
    owners = np.repeat(np.arange(len(variables)), widths)
    columns = np.concatenate(kept)
    continuous = np.repeat([variable.kind == "continuous" for variable in variables], widths)
    means = np.average(sample.x[:, columns], axis=0, weights=sample.weights)
    covariates = [each for each in schema.o if each not in schema.treatments]
    large = [each for each in covariates if each.width > MANY_LEVELS]

    def in_points(covariate: Variable) -> Integers:
        return len(columns) + np.r_[covariate.columns]

    return Layout(
        columns,
        means,
        np.concatenate([owners, len(variables) + np.arange(3 * len(columns))]),
        tuple(variable.name for variable in variables),
        continuous,
        sample.o.shape[1],
        np.array(
            [c for each in covariates if each not in large for c in in_points(each)], np.int64
        ),
        tuple(map(in_points, large)),
        len(columns) + dose_columns(schema),
    )
