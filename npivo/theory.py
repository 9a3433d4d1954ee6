"""The learning rates of Shen et al. (2025, arXiv 2511.19404), and the schedule that attains them.

The risk is the L2 distance to f, not its square. The bounds hold up to unknown constants, so only
their slopes against n mean anything.
"""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from npivo.arrays import Floats
from npivo.data.options import check_integer, checks_keywords
from npivo.errors import NpivoError
from npivo.kernels import Gaussian, Matern
from npivo.spelling import as_code

__all__ = ["Problem", "Rate"]


@dataclass(frozen=True)
class Rate:
    """n^(-exponent) (log n)^log_power. Call it with one sample size or several.

    Examples
    --------
    >>> Rate(exponent=0.5, log_power=0.0)([100, 10_000])
    array([0.1 , 0.01])
    """

    exponent: float
    log_power: float

    def __call__(self, n: ArrayLike) -> Floats:
        sizes = np.asarray(n)
        if sizes.dtype.kind not in "iuf" or not np.all(np.isfinite(sizes) & (sizes >= 2)):
            raise NpivoError("n must hold sample sizes of at least 2, not ", as_code(n), ".")
        return sizes ** -float(self.exponent) * np.log(sizes) ** self.log_power


@dataclass(frozen=True, kw_only=True)
class Problem:
    """How smooth f is, and how much the operator (Tf)(z, o) = E[f(X, O) | z, o] smooths along x.

    Below, r = s_x / d_x + eta1 and D = 1 + 2 r + r d_o / s_o.

    Parameters
    ----------
    s_x, s_o : float
        The anisotropic Besov smoothness of f along the treatments and along the covariates.
        `s_o` is needed only with covariates.
    eta0 : float
        Ill-posedness: T keeps at least gamma^(d_x eta0) of the norm of a function whose
        frequencies along x are all below 1 / gamma.
    eta1 : float, optional
        Contractivity: T keeps at most gamma^(d_x eta1) where they are all above 1 / gamma. It is
        at most `eta0`, and by default equal to it.
    d_x, d_z, d_o : int
        The numbers of treatments, instruments and covariates. `d_o` is by default 1 where `s_o` is
        given, and otherwise 0.

    Examples
    --------
    >>> problem = Problem(s_x=2, s_o=1, eta0=1)
    >>> problem.upper_rate
    Rate(exponent=0.2, log_power=2.0)
    >>> round(problem.lower_rate.exponent, 3), round(problem.gap, 3)
    (0.222, 0.022)
    """

    s_x: float
    eta0: float
    s_o: float | None = None
    eta1: float | None = None
    d_x: int = 1
    d_z: int = 1
    d_o: int | None = None

    def __post_init__(self) -> None:
        _check_above("s_x", self.s_x, 0)
        check_integer("d_x", self.d_x, 1)
        check_integer("d_z", self.d_z, 1)
        if check_integer("d_o", self._d_o, 0) and self.s_o is None:
            raise NpivoError(f"d_o is {self.d_o}, so s_o must give f's smoothness along o.")
        if self.s_o is not None:
            _check_above("s_o", self.s_o, 0)
        _check_above("eta0", self.eta0, 0, or_equal=True)
        _check_above("eta1", self._eta1, 0, or_equal=True)
        if self._eta1 > self.eta0:
            raise NpivoError(
                f"eta1 is {self.eta1} but eta0 is {self.eta0}; the theory needs eta0 >= eta1, "
                "since T cannot be sure to keep more than it can keep at most."
            )
        if self._r <= self.eta0:
            raise NpivoError(
                f"eta0 - eta1 is {self.eta0 - self._eta1:g}, which is not below s_x / d_x = "
                f"{self.s_x / self.d_x:g}; the upper bound then does not fall with n."
            )

    @property
    def upper_rate(self) -> Rate:
        """The bound on kernel 2SLS under `schedule`: the exponent is (r - eta0) / D."""
        log_power = (self.d_x + self._d_o + 1 + self.d_x * self.eta0) / 2
        return Rate((self._r - self.eta0) / self._denominator, log_power)

    @property
    def lower_rate(self) -> Rate:
        """The minimax bound: the exponent is (s_x / d_x) / (1 + 2 r + (s_x / d_x)(d_o / s_o))."""
        along_x = self.s_x / self.d_x
        return Rate(along_x / (1 + 2 * self._r + along_x * self._roughness_o), -float(self.d_x))

    @property
    def gap(self) -> float:
        """The lower bound's exponent less the upper's: 0 where kernel 2SLS is optimal."""
        return max(self.lower_rate.exponent - self.upper_rate.exponent, 0.0)

    @checks_keywords
    def schedule(
        self, n: int, m: int | None = None, *, m_z: float | None = None, m_o: float | None = None
    ) -> dict[str, Any]:
        """The paper's kernels and penalties, as keywords of `Kernel2SLS.fit`.

        They are gamma_x = n^(-1 / (d_x D)), gamma_o = n^(-r / (s_o D)), lam = 1 / n and
        xi = m^(-1 / (1 + max(d_z / m_z, d_o / m_o))), for inputs in the unit cube. The theory fixes
        no constants, so all are 1, as are stage I's lengthscales. Its bound also takes stage I to
        be large enough for its error not to matter.

        Parameters
        ----------
        n, m : int
            The rows of stage II and of stage I; `m` is by default `n`. A fit that splits one
            sample has half of its rows in each.
        m_z, m_o : float, optional
            The Sobolev orders of stage I along the instruments and the covariates. Each must be
            over half its dimension, and the Matern order is the excess: by default 3/2.

        Examples
        --------
        >>> settings = Problem(s_x=2, s_o=1, eta0=1).schedule(1024, m_z=3)
        >>> settings["kernel_x"], settings["kernel_z"]
        (Gaussian(lengthscale=0.5), Matern(lengthscale=1.0, nu=2.5))
        """
        n = check_integer("n", n, 2)
        m = n if m is None else check_integer("m", m, 2)
        m_z = self.d_z / 2 + 1.5 if m_z is None else m_z
        m_o = self._d_o / 2 + 1.5 if m_o is None else m_o
        _check_above("m_z", m_z, self.d_z / 2, " (half of d_z)")
        _check_above("m_o", m_o, self._d_o / 2, " (half of d_o)")
        settings = {
            "kernel_x": Gaussian(n ** (-1 / (self.d_x * self._denominator))),
            "kernel_z": Matern(1.0, nu=m_z - self.d_z / 2),
            "xi": m ** (-1 / (1 + max(self.d_z / m_z, self._d_o / m_o))),
            "lam": 1 / n,
        }
        if self._d_o and self.s_o:
            settings["kernel_o"] = Gaussian(n ** (-self._r / (self.s_o * self._denominator)))
            settings["kernel_o1"] = Matern(1.0, nu=m_o - self._d_o / 2)
        return settings

    @property
    def _d_o(self) -> int:
        return int(self.s_o is not None) if self.d_o is None else self.d_o

    @property
    def _eta1(self) -> float:
        return self.eta0 if self.eta1 is None else self.eta1

    @property
    def _r(self) -> float:
        return self.s_x / self.d_x + self._eta1

    @property
    def _roughness_o(self) -> float:
        return self._d_o / self.s_o if self.s_o else 0.0

    @property
    def _denominator(self) -> float:
        return 1 + 2 * self._r + self._r * self._roughness_o


def _check_above(
    name: str, value: object, limit: float, reason: str = "", *, or_equal: bool = False
) -> None:
    number = float(value) if isinstance(value, Real) else np.nan
    if not np.isfinite(number) or number < limit or (number == limit and not or_equal):
        bound = f"of at least {limit:g}" if or_equal else f"over {limit:g}"
        raise NpivoError(
            f"{name} must be a finite number {bound}{reason}, not ", as_code(value), "."
        )
