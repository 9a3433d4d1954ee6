"""The choices that define a fit of the published estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from npivo.kernels import Kernel

Rank = int | Literal["auto", "exact"]


@dataclass(frozen=True)
class Settings:
    """The kernels and penalties of a `Kernel2SLS` fit, under the names that its `fit` takes.

    `kernel_z` and `kernel_o1` act in stage I, whose penalty is `xi`; `kernel_x` and `kernel_o` act
    in stage II, whose penalty is `lam`. Lengthscales are in the units that `rescale` implies.
    """

    kernel_x: Kernel
    kernel_o: Kernel
    kernel_z: Kernel
    kernel_o1: Kernel
    xi: float
    lam: float
    rescale: bool
    rank: Rank
    seed: int
