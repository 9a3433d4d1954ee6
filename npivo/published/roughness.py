"""The reference fit's kernels, which say how much detail the intervals allow f to have.

Instruments see fine detail in x only faintly, so their evidence favours smooth kernels even where f
is wavy, and intervals under those kernels would be narrow and wrong. The reference therefore takes
rough Matern kernels, whose lengthscale is no longer than the plain regression of y on x and o
needs. Confounding can shorten that, which only widens the intervals.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import map_threads
from npivo.kernels import Gaussian, Kernel, Matern, Radial
from npivo.published.design import Candidates, Design, ReferenceDesign
from npivo.published.ridge import Ridge
from npivo.published.samples import Samples

_ORDER = 1.5
_COVARIATE_RANK = 60
_TRIAL_ROWS, _TRIAL_RANK = 2000, 80
_SHARES = (1.0, 0.5, 0.25, 0.125)  # of the usual distance between rows
# Two samples have no row with both y and x, so fine detail cannot be ruled out.
_TWO_SAMPLE_SHARE = 0.25


def reference_design(design: Design, thin: Samples, pool: Candidates, rank: int) -> ReferenceDesign:
    units, kernel_x, kernel_o = design.units, design.second.kernel, design.second.covariate_kernel
    if isinstance(kernel_x, Radial):
        share = _TWO_SAMPLE_SHARE if thin.other else _direct_share(design, thin, pool.seed)
        kernel_x = _roughened(kernel_x, share * units.x.usual_distance)
    alone = _roughened(kernel_o, units.o.usual_distance)
    covariates = pool.covariates(alone, min((rank + 1) // 2, _COVARIATE_RANK))
    return ReferenceDesign(units, design.first, pool.second(kernel_x, kernel_o, rank), covariates)


def _roughened(kernel: Kernel, longest: Floats) -> Kernel:
    """A linear kernel is the user's model of f, not a guess at its smoothness, and stays."""
    if not isinstance(kernel, Radial) or not longest.size:
        return kernel
    nu = min(kernel.nu, _ORDER) if isinstance(kernel, Matern) else _ORDER
    return Matern(tuple(np.minimum(kernel.lengthscale, longest)), nu=nu)


def _direct_share(design: Design, thin: Samples, seed: int) -> float:
    units, block = design.units, thin.treated_block.take(slice(_TRIAL_ROWS))
    pool, root = Candidates(units, block, seed), np.sqrt(block.weights)
    free = np.hstack([block.x, block.o, units.controls(block)])

    def deviance(share: float) -> float:
        kernel = Gaussian(tuple(share * units.x.usual_distance))
        basis = pool.second(kernel, design.second.covariate_kernel, _TRIAL_RANK)
        columns = np.hstack([basis.features(pool.x, pool.o), free]) * root[:, None]
        y, ridge = block.y * root, Ridge(columns.T @ columns, basis.rank)
        return ridge.evidence(
            y @ columns, float(y @ y), float(root @ root), thin.design_effect, basis.mean_diagonal
        ).deviance

    return _SHARES[np.argmin(map_threads(deviance, _SHARES))]
