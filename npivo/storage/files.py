"""Writing and reading saved fits, of every version."""

from __future__ import annotations

import os
import uuid
from pathlib import Path
from typing import IO

from npivo.data.caller import warn
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.saved import Refit
from npivo.storage import schema, version1
from npivo.storage.container import read_container, write_container
from npivo.storage.contents import analysis_of, contents_of

_BUILDERS = {1: version1.build, schema.VERSION: schema.build}


def write_fit(file: IO[bytes], analysis: Analysis, rows: bool) -> None:
    write_container(file, schema.VERSION, contents_of(analysis, rows), schema.describe)


def save_fit(path: str | os.PathLike[str], analysis: Analysis, rows: bool) -> None:
    """Write beside the path and then rename, so that a failure leaves an older file whole."""
    target = Path(path).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a folder" if target.is_dir() else "its folder does not exist"
        raise NpivoError(f"The fit cannot be saved as {os.fspath(path)!r}: {cause}.")
    partial = target.with_name(f".{uuid.uuid4().hex}.npivo-partial")
    try:
        with partial.open("xb") as file:
            write_fit(file, analysis, rows)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read_fit(file: IO[bytes], source: str, refit: Refit, trust: bool) -> Analysis:
    saved = read_container(file, _BUILDERS, source)
    if not isinstance(saved, schema.SavedFit):
        raise NpivoError(f"{source} is not a saved npivo fit.")
    if saved.advice:
        warn(saved.advice)
    return analysis_of(saved, refit, trust)
