"""The user's line that called npivo: warnings point at it, and formulas see its variables."""

from __future__ import annotations

import sys
import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

from npivo.errors import NpivoWarning


def warn(
    notes: str | NpivoWarning | Iterable[str], category: type[NpivoWarning] = NpivoWarning
) -> None:
    """Raise each note as a warning at the user's own line."""
    _, level = _user_frame()
    for note in [notes] if isinstance(notes, str | NpivoWarning) else notes:
        warnings.warn(note, category, stacklevel=level)


def caller_variables() -> Mapping[str, Any]:
    frame, _ = _user_frame()
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def _user_frame() -> tuple[FrameType, int]:
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _NOT_THE_USER:
        frame, level = frame.f_back, level + 1
    return frame, level


_NOT_THE_USER = {"npivo", "functools", "contextlib"}
