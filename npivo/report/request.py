"""What the user asks of a plot."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from npivo.report.wording import Wording


@dataclass(frozen=True)
class Request:
    """The arguments of `Results.plot`."""

    kind: str
    treatment: str | None
    against: Any
    at: Any
    by: Any
    compare: bool | str | Iterable[str]
    alpha: float
    reference: Any
    scale: str | None
    shape: Any
    wording: Wording = field(default_factory=Wording)
