"""Plain data in a zip file: one JSON document, with its arrays beside it as .npy members.

In the document a tuple is a list, and anything else that JSON lacks is one of {"array": member},
{"dict": {...}}, {"record": tag, "id": number, "fields": {...}} and {"same": an earlier id}.
Reading builds only what the caller's function builds, and never unpickles.
"""

from __future__ import annotations

import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from npivo.errors import NpivoError

FORMAT = "npivo fit"
_DOCUMENT = "fit.json"
# A file may unpack to this many bytes, plus this multiple of its own size.
FREE_BYTES, MAX_INFLATION = 4_000_000, 20

Describe = Callable[[object], tuple[str, dict[str, Any]]]  # a record's tag and fields
Build = Callable[[str, dict[str, Any]], Any]  # a record from those


def write_container(file: IO[bytes], version: int, value: object, describe: Describe) -> None:
    writer = _Packer(describe)
    document = {"format": FORMAT, "version": version, "contents": writer.encode(value)}
    text, stored = json.dumps(document), sum(array.nbytes for _, array in writer.arrays.values())
    # Long labels in the index could compress past what a reader will unpack.
    method = zipfile.ZIP_DEFLATED if len(text) + stored < _limit(stored) else zipfile.ZIP_STORED
    # Members carry ZipInfo's fixed date, so that one fit always gives the same bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, method)
        for name, array in writer.arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_container(file: IO[bytes], builders: Mapping[int, Build], source: str) -> Any:
    """The contents, made by the builder of the file's version. `source` names it in errors."""
    with reporting_damage(source), zipfile.ZipFile(file) as archive:
        _check_members(archive, file.seek(0, os.SEEK_END), source)
        with archive.open(_DOCUMENT) as member:
            # With no size, zipfile would unpack all there is before it cut it short.
            document = json.loads(member.read(archive.getinfo(_DOCUMENT).file_size))
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["version"] > max(builders):
            raise NpivoError(
                f"{source} has format version {document['version']}, but this npivo reads "
                f"versions up to {max(builders)}; upgrade npivo to open it."
            )
        return _Unpacker(archive, builders[document["version"]]).decode(document["contents"])


@contextmanager
def reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (NpivoError, MemoryError):
        raise
    except Exception as error:  # damaged bytes can surface as almost any error of any layer
        raise NpivoError(
            f"{source} is damaged, or is not a saved npivo fit ({type(error).__name__}: {error})."
        ) from error


def _limit(size: int) -> int:
    return FREE_BYTES + MAX_INFLATION * size


def _check_members(archive: zipfile.ZipFile, size: int, source: str) -> None:
    members = archive.infolist()
    if {each.compress_type for each in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is compressed by a method that cannot be unpacked a part at a time")
    if (unpacked := sum(each.file_size for each in members)) > _limit(size):
        raise NpivoError(
            f"{source} would unpack to {unpacked / 1e6:,.0f} MB, so it was not opened. The limit "
            f"is {FREE_BYTES / 1e6:.0f} MB plus {MAX_INFLATION} times the size of the file."
        )


class _Packer:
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


class _Unpacker:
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
                if np.lib.format.read_magic(member) != (1, 0):
                    raise ValueError(f"{name} is not in the format that npivo writes")
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
                # Being equal also takes the read to the member's end, where the checksum is tested.
                held = self.archive.getinfo(name).file_size - member.tell()
                if math.prod(shape) * dtype.itemsize != held or not dtype.itemsize:
                    raise ValueError(f"{name} has {held:,} bytes, which do not fit its header")
                member.seek(0)
                self.arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
        return self.arrays[name]
