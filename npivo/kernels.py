"""Kernels, as immutable values. `kernel(a, b)` is the Gram matrix between the rows of a and b."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from npivo._compiled.gram import GAUSSIAN_PROFILE, RadialProfile, radial_gram
from npivo._compiled.matern import matern_profile, matern_slope_profile
from npivo.arrays import Floats
from npivo.blocks import map_threads
from npivo.errors import NpivoError
from npivo.spelling import as_code

__all__ = ["Gaussian", "Kernel", "Linear", "Matern"]

_ENTRIES_PER_TASK = 2**19
_LARGEST_FINITE_ORDER = 10_000


class Kernel(ABC):
    """What `Gaussian`, `Matern` and `Linear` have in common."""

    def __call__(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The Gram matrix, (rows of a, rows of b), on all cores. A 1-D input is one column."""
        left, right = self._checked_pair(a, b)
        out = np.empty((len(left), len(right)))
        size = max(64, _ENTRIES_PER_TASK // max(1, len(right)))
        parts = [slice(start, start + size) for start in range(0, len(left), size)]
        map_threads(lambda rows: self.block(left[rows], right, out[rows]), parts)
        return out

    def gradient(self, a: ArrayLike, b: ArrayLike, column: int = 0) -> Floats:
        """The derivative of the Gram matrix in one column of a; 0 at a cusp."""
        left, right = self._checked_pair(a, b)
        if column not in range(left.shape[1]):
            raise NpivoError(f"column is {column!r}, but a has {left.shape[1]} columns")
        return self.block_gradient(left, right, column)

    def diag(self, a: ArrayLike) -> Floats:
        """The diagonal of `kernel(a, a)`."""
        return self.block_diagonal(self._checked(a, "a"))

    @abstractmethod
    def block(self, a: Floats, b: Floats, out: Floats | None = None) -> Floats:
        """The Gram matrix of checked float matrices, on the calling thread."""

    def row_maker(self, a: Floats) -> Callable[[int], Floats]:
        """A function that gives one row of `block(a, a)`, for the pivoted factorisation."""
        return lambda row: self.block(a, a[[row]])[:, 0]

    @abstractmethod
    def block_gradient(self, a: Floats, b: Floats, column: int) -> Floats:
        """`gradient`, for checked float matrices."""

    @abstractmethod
    def block_diagonal(self, a: Floats) -> Floats:
        """`diag`, for a checked float matrix."""

    def _checked(self, values: ArrayLike, name: str) -> Floats:
        try:
            points = np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise NpivoError(f"{name} must hold numbers: {error}") from None
        if points.ndim not in (1, 2):
            raise NpivoError(f"{name} must be (rows,) or (rows, columns), not {points.shape}")
        if not np.isfinite(points).all():
            raise NpivoError(f"{name} has missing or infinite values")
        return points[:, None] if points.ndim == 1 else points

    def _checked_pair(self, a: ArrayLike, b: ArrayLike) -> tuple[Floats, Floats]:
        left, right = self._checked(a, "a"), self._checked(b, "b")
        if left.shape[1] != right.shape[1]:
            raise NpivoError(f"a has {left.shape[1]} columns but b has {right.shape[1]}")
        return left, right


@dataclass(frozen=True)
class Radial(Kernel):
    """A function of the Euclidean distance, after each column is divided by its lengthscale."""

    lengthscale: float | tuple[float, ...]

    def __post_init__(self) -> None:
        values = np.asarray(self.lengthscale)
        numeric = values.dtype.kind in "iuf" and values.ndim <= 1 and values.size > 0
        if not (numeric and np.all(np.isfinite(values) & (values > 0))):
            raise NpivoError(
                "lengthscale must be a positive finite number, or one for each column; got ",
                as_code(self.lengthscale),
            )
        plain = tuple(map(float, values)) if values.size > 1 else float(values.item())
        object.__setattr__(self, "lengthscale", plain)

    @abstractmethod
    def _shape(self) -> tuple[RadialProfile, float]:
        """The profile, and the number of its units of distance in one lengthscale."""

    @abstractmethod
    def _slope_shape(self) -> tuple[RadialProfile, float]:
        """Minus the profile's derivative over the distance, as a profile and its multiplier."""

    def block(self, a: Floats, b: Floats, out: Floats | None = None) -> Floats:
        return radial_gram(*self._scaled(a, b), self._shape()[0], out)

    def row_maker(self, a: Floats) -> Callable[[int], Floats]:
        scaled, profile = self._scaled(a, a[:1])[0], self._shape()[0]
        return lambda row: radial_gram(scaled, scaled[row : row + 1], profile)[:, 0]

    def block_gradient(self, a: Floats, b: Floats, column: int) -> Floats:
        rate = np.broadcast_to(self._rates(), a.shape[1])[column]
        profile, multiplier = self._slope_shape()
        gradient = radial_gram(*self._scaled(a, b), profile)
        gradient *= (b[:, column] - a[:, column, None]) * (multiplier * rate**2)
        return gradient

    def block_diagonal(self, a: Floats) -> Floats:
        return np.ones(len(a))

    def _rates(self) -> Floats:
        return self._shape()[1] / np.asarray(self.lengthscale)

    def _scaled(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        # Scaling first would round away the differences between values far from zero.
        origin, rates = b[0] if len(b) else 0.0, self._rates()
        return (a - origin) * rates, (b - origin) * rates

    def _checked(self, values: ArrayLike, name: str) -> Floats:
        points = super()._checked(values, name)
        if np.size(self.lengthscale) not in (1, points.shape[1]):
            raise NpivoError(
                f"the kernel has {np.size(self.lengthscale)} lengthscales "
                f"but {name} has {points.shape[1]} columns"
            )
        return points


@dataclass(frozen=True)
class Gaussian(Radial):
    """exp(-sum_j (a_j - b_j)^2 / lengthscale_j^2), with no factor 2, as in Shen et al. (2025).

    Parameters
    ----------
    lengthscale : float or sequence of float
        One number, or one for each column.

    Examples
    --------
    >>> Gaussian(2.0)([0.0], [0.0, 2.0]).round(4)
    array([[1.    , 0.3679]])
    """

    def _shape(self) -> tuple[RadialProfile, float]:
        return GAUSSIAN_PROFILE, 1.0

    def _slope_shape(self) -> tuple[RadialProfile, float]:
        return GAUSSIAN_PROFILE, 2.0


@dataclass(frozen=True)
class Matern(Radial):
    """2^(1 - nu) / Gamma(nu) s^nu K_nu(s), with s = sqrt(2 nu) r / lengthscale, as in scikit-learn.

    r is the Euclidean distance. On d columns, the kernel's space is the Sobolev space of order
    nu + d / 2.

    Parameters
    ----------
    lengthscale : float or sequence of float
        One number, or one for each column.
    nu : float
        The order: any positive number up to 10,000, or infinity for exp(-r^2 / 2 lengthscale^2).

    Examples
    --------
    >>> Matern(1.0, nu=0.5)([0.0], [0.0, 1.0]).round(4)
    array([[1.    , 0.3679]])
    """

    nu: float = field(default=1.5, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        nu = float(self.nu) if isinstance(self.nu, Real) else np.nan
        if not (0 < nu <= _LARGEST_FINITE_ORDER or nu == np.inf):
            raise NpivoError(
                f"nu must be a positive number up to {_LARGEST_FINITE_ORDER:,}, or infinity; got ",
                as_code(self.nu),
            )
        object.__setattr__(self, "nu", nu)

    def _shape(self) -> tuple[RadialProfile, float]:
        if self.nu == np.inf:
            return GAUSSIAN_PROFILE, 0.5**0.5
        return matern_profile(self.nu), (2 * self.nu) ** 0.5

    def _slope_shape(self) -> tuple[RadialProfile, float]:
        return (GAUSSIAN_PROFILE, 2.0) if self.nu == np.inf else matern_slope_profile(self.nu)


@dataclass(frozen=True)
class Linear(Kernel):
    """1 + a . b, whose space is the linear functions with an intercept.

    Examples
    --------
    >>> Linear()([[1.0, 2.0]], [[3.0, 4.0]])
    array([[12.]])
    """

    def block(self, a: Floats, b: Floats, out: Floats | None = None) -> Floats:
        return np.add(a @ b.T, 1.0, out=out)

    def block_gradient(self, a: Floats, b: Floats, column: int) -> Floats:
        return np.tile(b[:, column], (len(a), 1))

    def block_diagonal(self, a: Floats) -> Floats:
        return 1 + np.einsum("ij,ij->i", a, a)
