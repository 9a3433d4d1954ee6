"""Plain data in a zip file: one JSON document, with its arrays beside it as .npy members.

In the document a tuple is a list, and anything else that JSON lacks is one of {"array": member},
{"dict": {...}}, {"record": tag, "id": number, "fields": {...}} and {"same": an earlier id}.
Reading builds only what the caller's function builds, and never unpickles.
"""

from __future__ import annotations

import json
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any

import numpy as np

from npivo.errors import NpivoError

FORMAT = "npivo fit"
_DOCUMENT = "fit.json"

Describe = Callable[[object], tuple[str, dict[str, Any]]]  # a record's tag and fields
Build = Callable[[str, dict[str, Any]], Any]  # a record from those


def write_container(file: IO[bytes], version: int, value: object, describe: Describe) -> None:
    writer = _Writer(describe)
    document = {"format": FORMAT, "version": version, "contents": writer.encode(value)}
    # Members carry ZipInfo's fixed date, so that one fit always gives the same bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document), zipfile.ZIP_DEFLATED)
        for name, array in writer.arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_container(file: IO[bytes], builders: Mapping[int, Build], source: str) -> Any:
    """The contents, made by the builder of the file's version. `source` names it in errors."""
    try:
        with zipfile.ZipFile(file) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != FORMAT:
                raise ValueError(f"its format is {document['format']!r}")
            if document["version"] > max(builders):
                raise NpivoError(
                    f"{source} has format version {document['version']}, but this npivo reads "
                    f"versions up to {max(builders)}; upgrade npivo to open it."
                )
            return _Reader(archive, builders[document["version"]]).decode(document["contents"])
    except (NpivoError, MemoryError):
        raise
    except Exception as error:  # damaged bytes can surface as almost any error of any layer
        raise NpivoError(
            f"{source} is damaged, or is not a saved npivo fit ({type(error).__name__}: {error})."
        ) from error


class _Writer:
    """Arrays and records go by identity, so that shared ones stay shared."""

    def __init__(self, describe: Describe) -> None:
        self.describe = describe
        self.arrays: dict[int, tuple[str, np.ndarray]] = {}
        self.records: dict[int, tuple[int, object]] = {}

    def encode(self, value: object) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            name, _ = self.arrays.setdefault(id(value), (f"{len(self.arrays)}.npy", value))
            return {"array": name}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": self._each(value)}
        if id(value) in self.records:
            return {"same": self.records[id(value)][0]}
        number, _ = self.records[id(value)] = len(self.records), value
        tag, fields = self.describe(value)
        return {"record": tag, "id": number, "fields": self._each(fields)}

    def _each(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, build: Build) -> None:
        self.archive = archive
        self.build = build
        self.arrays: dict[str, np.ndarray] = {}
        self.records: dict[int, Any] = {}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return self._array(node["array"])
        if "dict" in node:
            return {key: self.decode(item) for key, item in node["dict"].items()}
        if "same" in node:
            return self.records[node["same"]]
        record = self.build(node["record"], self.decode({"dict": node["fields"]}))
        if "id" in node:  # version 1 shares no records
            self.records[node["id"]] = record
        return record

    def _array(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            with self.archive.open(name) as member:
                self.arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read():  # the checksum is compared only at the member's end
                    raise ValueError(f"{name} is longer than its header says")
        return self.arrays[name]
