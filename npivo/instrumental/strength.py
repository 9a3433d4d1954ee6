"""Each treatment's first stage given the others, and the warning that it is weak."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import WEAK_F
from npivo.gp.algebra import project
from npivo.gp.evidence import left_over

_NAMED = 4


@dataclass(frozen=True)
class Relevance:
    """Sanderson and Windmeijer's (2016) conditional first stage, for one set of instruments."""

    instruments: Floats  # as weights on the system's columns, like the residual
    residual: Floats
    signal: Floats  # the instruments' products with the treatment
    parameters: float  # that were fitted to get the residual
    freedom: float
    partial_r2: float

    def classical_f(self, rows: float) -> float:
        rows = left_over(rows, self.parameters)
        return rows * self.partial_r2 / max(1 - self.partial_r2, 1e-12) / self.freedom


def conditional_first_stages(
    gram: Floats, treatments: Floats, instruments: Floats, parameters: float
) -> list[Relevance]:
    """The variables are net of the covariates, which took so many `parameters`."""
    count, width = instruments.shape[1], treatments.shape[1]
    # Everything lies in the span of these few variables, so the loop needs only their products.
    both = np.hstack([treatments, instruments])
    gram, (x, z) = both.T @ gram @ both, np.hsplit(np.eye(width + count), [width])
    fitted, stages = project(gram, z, x), []
    for column in range(width):
        own, others = np.eye(width)[column], np.delete(np.eye(width), column, axis=1)
        predicted = (fitted @ others).T @ gram @ x
        own = own - others @ np.linalg.lstsq(predicted @ others, predicted @ own, rcond=None)[0]
        own, explained = x @ own, fitted @ own
        share = float(explained @ gram @ explained / max(own @ gram @ own, 1e-300))
        residual, spare = both @ (own - explained)[:, None], max(count - width + 1, 1)
        stages.append(
            Relevance(instruments, residual, z.T @ gram @ own, parameters + count, spare, share)
        )
    return stages


def named_if_weak(term: str, statistic: float, label: str = "F") -> str:
    return f"{term!r} ({label} = {statistic:.1f})" if statistic < WEAK_F else ""


def weak_notes(reasons: list[str], proximal: bool) -> tuple[str, ...]:
    """One warning or none, from each treatment's reason, which is empty where it is strong."""
    if not (weak := [reason for reason in reasons if reason]):
        return ()
    named = ", ".join(weak[:_NAMED])
    named += f" and {len(weak) - _NAMED} more" * (len(weak) > _NAMED)
    limit = f"an F below {WEAK_F:.0f} is weak"
    if proximal:
        return (
            f"The treatment proxies say little about {named}; {limit}. Confounding that no other "
            "outcome proxy reflects is poorly controlled.",
        )
    return (
        f"The instruments are weak for {named}; {limit}. The effects' intervals allow for that, "
        "and may be lopsided or very wide; report them, and not the standard errors.",
    )
