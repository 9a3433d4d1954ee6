"""The regression of y on x and o, to set beside the instrumented fit."""

from __future__ import annotations

from dataclasses import replace

from npivo.blocks import single_threaded_blas
from npivo.default.tuned_fit import TunedFit
from npivo.gp.block_priors import assemble, retuned, whiten
from npivo.gp.evidence import solve_ridge


def without_instruments(fit: TunedFit) -> TunedFit:
    """The same kernels, with amplitudes and coefficients that ignore confounding. Only the
    result's curve has a meaning."""
    system = fit.system
    gram, rows = system.gram * system.worth, system.count * system.worth
    with single_threaded_blas():
        priors = retuned([prior.scaled(1 / system.noise) for prior in system.priors], gram, rows)
        whitened = solve_ridge(whiten(gram, priors), rows).coefficients
        coefficients = assemble(priors, len(fit.curve.coefficients)) @ whitened
    return replace(fit, curve=replace(fit.curve, coefficients=coefficients))
