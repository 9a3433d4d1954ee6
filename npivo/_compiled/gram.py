"""Gram blocks of radial kernels, for inputs already divided by their lengthscales.

Differences are taken before squaring, so repeated rows are at distance zero exactly, and a row's
values do not depend on which other rows are in the call.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from npivo._compiled.jit import compiled, readable
from npivo.arrays import Floats

GAUSSIAN, DAMPED_CUBIC, TABULATED = range(3)

# A table has a polynomial for each quarter of each octave of the distance, from 2^-60 to 2^20.
TABLE_OCTAVES = (-60, 20)
TABLE_TERMS = 12

# Entries under exp(-230) = 1e-100 become zero, so that not even a product of three is denormal.
_LARGEST_EXPONENT = 230.0
# Eight rows by four landmarks of running sums fill half of AVX2's registers.
_ROWS, _LANES = 8, 4
_TILE_ENTRIES = 1024
_STRAND = 32
# Adding this rounds to an integer k, and leaves the exponent bits of 2^k at the low end.
_ROUNDER = 1.5 * 2.0**52 + 1023
_LOG2_E = 1.4426950408889634
# (2^f - 1) / f, interpolated at the Chebyshev nodes of [-1/2, 1/2].
_EXP2 = (
    0.6931471805599462,
    0.24022650695910075,
    0.05550410866465167,
    0.009618129107618665,
    0.0013333558200794592,
    0.00015403530424776529,
    1.5252672924850737e-05,
    1.3215451633221434e-06,
    1.0205905413765595e-07,
    7.070977866508139e-09,
)


@dataclass(frozen=True)
class RadialProfile:
    """A function of the distance s.

    GAUSSIAN is exp(-s^2). DAMPED_CUBIC is exp(-s) times the cubic with these coefficients.
    TABULATED is exp(-p(s)): p(0), then `TABLE_TERMS` coefficients a piece, each piece on [-1, 1].
    """

    form: int
    coefficients: Floats


GAUSSIAN_PROFILE = RadialProfile(GAUSSIAN, np.zeros(0))


def radial_gram(a: Floats, b: Floats, profile: RadialProfile, out: Floats | None = None) -> Floats:
    """profile(|a_i - b_j|). `out` may be a slice of the columns of a C-ordered array."""
    shape = len(a), len(b)
    if out is None:
        out = np.empty(shape)
    if not out.size and out.shape == shape:
        return out
    packed = out.dtype == np.float64 and (len(b) == 1 or out.strides[1] == 8)
    if a.shape[1] != b.shape[1] or out.shape != shape or not packed or out.strides[0] < 0:
        raise ValueError("the Gram block's inputs and output do not fit together")
    if out.flags.c_contiguous:
        step, flat = len(b), out.reshape(-1)
    else:
        step = out.strides[0] // 8
        flat = as_strided(out, ((len(a) - 1) * step + len(b),), (8,))
    _gram(readable(a), readable(b), profile.form, readable(profile.coefficients), flat, step)
    return out


def gaussian_gram(a: Floats, b: Floats, out: Floats | None = None) -> Floats:
    """exp(-|a_i - b_j|^2). `out` may be a slice of the columns of a C-ordered array."""
    return radial_gram(a, b, GAUSSIAN_PROFILE, out)


def gaussian_lengthscale_gradient(a: Floats, b: Floats, weighted: Floats) -> Floats:
    """For each column c, the sum over i and j of weighted_ij (a_ic - b_jc)^2."""
    if not weighted.size:
        return np.zeros(a.shape[1])
    # Expanding the square turns the work into one BLAS product; centring keeps it accurate.
    row_ones, column_ones = np.ones(len(a)), np.ones(len(b))
    center = column_ones @ b / len(b)
    a, b = a - center, b - center
    cross = row_ones @ (a * (weighted @ b))
    return (weighted @ column_ones) @ (a * a) + (row_ones @ weighted) @ (b * b) - 2 * cross


@intrinsic
def _square_distances(_: Any, *argument_types: Any) -> tuple[Any, Any]:
    """(a, first, panel, squares, start, step): from `_ROWS` rows of a to a panel's landmarks.

    Row first + r goes to squares[start + r * step :][:_LANES]; past its end, a's last row repeats.
    This is written in LLVM's vectors because numba will not keep a tile of sums in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> None:
        values = cgutils.unpack_tuple(builder, packed[0])
        a, panel, squares = (
            context.make_array(argument_types[k])(context, builder, values[k]) for k in (0, 2, 3)
        )
        first, start, step = values[1], values[4], values[5]
        count, width = cgutils.unpack_tuple(builder, a.shape)
        integer, vector = count.type, ir.VectorType(ir.DoubleType(), _LANES)
        lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)

        def vector_at(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        rows, sums = [], []
        for r in range(_ROWS):
            row = builder.add(first, integer(r))
            inside = builder.icmp_signed("<", row, count)
            row = builder.select(inside, row, builder.sub(count, integer(1)))
            rows.append(builder.gep(a.data, [builder.mul(row, width)]))
            sums.append(cgutils.alloca_once_value(builder, vector(None)))
        with cgutils.for_range(builder, width) as column:
            offset = builder.mul(column.index, integer(_LANES))
            landmarks = builder.load(vector_at(panel, offset), align=8)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(builder.gep(row, [column.index]))
                value = builder.insert_element(vector(None), value, integer(0))
                gap = builder.fsub(builder.shuffle_vector(value, value, lane_zero), landmarks)
                square = builder.fmul(gap, gap, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
        for r, total in enumerate(sums):
            place = builder.add(start, builder.mul(integer(r), step))
            builder.store(builder.load(total), vector_at(squares, place), align=8)

    return types.void(types.StarArgTuple(argument_types)), generate


@compiled
def _decay(x: float) -> float:
    """exp(-x) with no branch or library call, so that loops over it vectorise."""
    rounded = _ROUNDER - x * _LOG2_E
    f = (_ROUNDER - rounded) - x * _LOG2_E
    c, f2 = _EXP2, f * f
    even = c[0] + f2 * (c[2] + f2 * (c[4] + f2 * (c[6] + f2 * c[8])))
    odd = c[1] + f2 * (c[3] + f2 * (c[5] + f2 * (c[7] + f2 * c[9])))
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return 0.0 if x > _LARGEST_EXPONENT else (1.0 + f * even + f2 * odd) * power


@compiled
def _look_up(square: float, table: Floats) -> float:
    if not square > 0:
        return table[0] + square  # NaN stays NaN
    s = min(max(np.sqrt(square), 2.0 ** TABLE_OCTAVES[0]), 0.999 * 2.0 ** TABLE_OCTAVES[1])
    # A double's exponent and two leading bits number the piece; its other 50 bits place s in it.
    bits = np.float64(s).view(np.int64)
    start = 1 + TABLE_TERMS * ((bits >> 50) - 4 * (1023 + TABLE_OCTAVES[0]))
    t = (bits & (2**50 - 1)) * 2.0**-49 - 1.0
    value = 0.0
    for k in range(TABLE_TERMS - 1, -1, -1):
        value = value * t + table[start + k]
    return value


@compiled
def _gram(a: Floats, b: Floats, form: int, coefficients: Floats, out: Floats, step: int) -> None:
    count, width = b.shape
    panels = np.empty(((count + _LANES - 1) // _LANES, width, _LANES))
    for j in range(len(panels) * _LANES):
        for c in range(width):
            panels[j // _LANES, c, j % _LANES] = b[min(j, count - 1), c]
    tile_rows = _ROWS * max(1, _TILE_ENTRIES // (_ROWS * count))
    tile = np.zeros(tile_rows * count + 4 * _STRAND)
    cubic = np.empty(len(tile))
    for first in range(0, len(a), tile_rows):
        rows = min(tile_rows, len(a) - first)
        for i in range(0, rows, _ROWS):
            # Backwards, so that what the last panel spills into the next row is overwritten.
            for p in range(len(panels) - 1, -1, -1):
                _square_distances(a, first + i, panels[p], tile, i * count + p * _LANES, count)
        if form == DAMPED_CUBIC:
            c0, c1, c2, c3 = coefficients[0], coefficients[1], coefficients[2], coefficients[3]
            for k in range(rows * count):
                s = tile[k] = np.sqrt(tile[k])
                cubic[k] = 0.0 if s > _LARGEST_EXPONENT else c0 + s * (c1 + s * (c2 + s * c3))
        elif form == TABULATED:
            for k in range(rows * count):
                tile[k] = _look_up(tile[k], coefficients)
        # Four strands at once hide the latency of the exponential's long chain of products.
        for start in range(0, rows * count, 4 * _STRAND):
            part = tile[start:]
            for k in range(_STRAND):
                k1, k2, k3 = k + _STRAND, k + 2 * _STRAND, k + 3 * _STRAND
                e0, e1, e2, e3 = (
                    _decay(part[k]),
                    _decay(part[k1]),
                    _decay(part[k2]),
                    _decay(part[k3]),
                )
                part[k], part[k1], part[k2], part[k3] = e0, e1, e2, e3
        if form == DAMPED_CUBIC:
            for k in range(rows * count):
                tile[k] *= cubic[k]
        lines, length = (1, rows * count) if step == count else (rows, count)
        for i in range(lines):
            # Unsigned indices spare numba's test for negative ones, which stops vectorisation.
            source, target = np.uint64(i * count), np.uint64((first + i) * step)
            for j in range(np.uint64(length)):
                out[target + j] = tile[source + j]
