"""Nonparametric instrumental-variable regression with observed covariates.

The models and submodules are imported on first use, so that `import npivo` itself is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from npivo.errors import NpivoError, NpivoWarning, WeakInstrumentWarning

if TYPE_CHECKING:
    from npivo import datasets, kernels, theory
    from npivo.comparing import compare
    from npivo.models.kernel_2sls import Kernel2SLS
    from npivo.models.kernel_iv import KernelIV
    from npivo.models.proximal import KernelProximal
    from npivo.results import Results, load

__version__ = "0.2.0"

# `r` is left out, so that a star import works without rpy2.
__all__ = [
    "Kernel2SLS",
    "KernelIV",
    "KernelProximal",
    "NpivoError",
    "NpivoWarning",
    "Results",
    "WeakInstrumentWarning",
    "compare",
    "datasets",
    "kernels",
    "load",
    "theory",
]

_SUBMODULES = ("datasets", "kernels", "r", "theory")
_HOMES = {
    "Kernel2SLS": "models.kernel_2sls",
    "KernelIV": "models.kernel_iv",
    "KernelProximal": "models.proximal",
    "Results": "results",
    "compare": "comparing",
    "load": "results",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"npivo.{name}")
    if name in _HOMES:
        return getattr(import_module(f"npivo.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'npivo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
