"""Normal priors on blocks of a design's columns, applied to the columns' sums of products."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.gp.algebra import spans
from npivo.gp.evidence import tune_amplitudes


@dataclass(frozen=True)
class Prior:
    """Some of the design's columns, and a factor of their prior covariance over the noise."""

    name: str
    columns: Integers
    factor: Floats
    amplitude: float | None = None  # which the factor includes; None where it is not to be tuned

    def scaled(self, ratio: float) -> Prior:
        """With its covariance multiplied by `ratio`."""
        amplitude = None if self.amplitude is None else float(self.amplitude * ratio)
        return Prior(self.name, self.columns, self.factor * np.sqrt(ratio), amplitude)


def whiten(gram: Floats, priors: list[Prior]) -> Floats:
    """The products of each prior's columns times its factor, and last of the outcome."""
    half = np.vstack([*(prior.factor.T @ gram[prior.columns] for prior in priors), gram[-1:]])
    half = half.T.copy()
    return np.vstack([*(prior.factor.T @ half[prior.columns] for prior in priors), half[-1:]])


def assemble(priors: list[Prior], columns: int) -> Floats:
    """The factors side by side, as one matrix with a row for each of the design's columns."""
    blocks = whitened_spans(priors)
    factor = np.zeros((columns, blocks[-1].stop))
    for prior, span in zip(priors, blocks, strict=True):
        factor[prior.columns, span] = prior.factor
    return factor


def column_blocks(widths: list[int], start: int) -> list[Integers]:
    return [np.arange(span.start, span.stop) for span in spans(widths, start)]


def isotropic(name: str, columns: Integers, amplitude: float) -> Prior:
    return Prior(name, columns, np.sqrt(amplitude) * np.eye(len(columns)))


def retuned(priors: list[Prior], gram: Floats, rows: float) -> list[Prior]:
    """With the amplitudes that are open to tuning set by all rows."""
    free = [at for at, prior in enumerate(priors) if prior.amplitude and len(prior.columns)]
    blocks = whitened_spans(priors)
    present = np.array([priors[at].amplitude for at in free])
    better = tune_amplitudes(whiten(gram, priors), rows, [blocks[at] for at in free], present)
    ratios = dict(zip(free, better / present, strict=True))
    return [prior.scaled(ratios.get(at, 1.0)) for at, prior in enumerate(priors)]


def whitened_spans(priors: list[Prior]) -> list[slice]:
    return spans([prior.factor.shape[1] for prior in priors])
