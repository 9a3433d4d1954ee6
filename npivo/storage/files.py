"""Writing and reading saved fits, of every version."""

from __future__ import annotations

import os
import shutil
import stat
import uuid
from pathlib import Path
from typing import IO

from npivo.caller import warn
from npivo.data.limits import MAX_COLUMNS
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.saved import Refit
from npivo.storage import schema, version1
from npivo.storage.container import read_container, reporting_damage, write_container
from npivo.storage.contents import analysis_of, contents_of
from npivo.storage.validation import is_unbounded, mistyped_fields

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
        replacing = target.exists()
        # Whoever opened the new file before it had the old one's permissions could read it all.
        partial.touch(0o600 if replacing else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            if replacing:
                _copy_permissions(target, partial)
            write_fit(file, analysis, rows)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    shutil.copystat(old, new)
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            shutil.chown(new, group=group)
        except PermissionError:  # the old group's rights must not pass to another
            new.chmod(new.stat().st_mode & ~stat.S_IRWXG)


def read_fit(file: IO[bytes], source: str, refit: Refit, trust: bool) -> Analysis:
    saved = read_container(file, _BUILDERS, source)
    if not isinstance(saved, schema.SavedFit):
        raise NpivoError(f"{source} is not a saved npivo fit.")
    with reporting_damage(source):
        for field in mistyped_fields(saved, set()):
            raise ValueError(f"its field {field!r} holds the wrong kind of value")
        for term in () if trust else saved.encoder.design.terms:
            if is_unbounded(term.expression):
                raise NpivoError(
                    f"{source} has a term, {term.name!r}, that could take any amount of memory. "
                    "Without trust=True, a term may not repeat a list or text, make a number past "
                    f"1e308, or ask for a basis of over {MAX_COLUMNS:,} columns."
                )
        analysis = analysis_of(saved, refit, trust)
    if saved.advice:
        warn(saved.advice)
    return analysis
