"""R's vectors and lists as bytes: those of `serialize(x, NULL, xdr = FALSE, version = 2)`.

reticulate and rpy2 both turn an integer, logical or string NA into an ordinary value, and older
versions cannot convert current NumPy or pandas. Bytes pass through all of them unchanged. The
layout is in "R Internals", under Serialization Formats.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from npivo.errors import NpivoError

LOGICAL, INTEGER, DOUBLE, STRINGS, LIST, RAW, NULL = 10, 13, 14, 16, 19, 24, 254
NA_INTEGER = -(2**31)

_SYMBOL, _PAIR, _STRING, _REFERENCE = 1, 2, 9, 255
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 14, 1 << 15
_DTYPES = {LOGICAL: np.int32, INTEGER: np.int32, DOUBLE: np.float64, RAW: np.uint8}
_HEADER = b"B\n" + struct.pack("=3i", 2, 0x040000, 0x020300)  # format, writer, oldest reader


@dataclass(frozen=True)
class Vector:
    """An R value. `values` is an array, or a list of strings (None for NA) or of vectors."""

    type: int
    values: Any = ()
    attributes: dict[str, Vector] = field(default_factory=dict)

    def attribute(self, name: str) -> Any:
        return self.attributes[name].values if name in self.attributes else ()


def read(data: bytes | bytearray | memoryview) -> Vector:
    """The arrays of the result are views of `data`."""
    return _Reader(data).vector()


def write(vector: Vector) -> bytearray:
    return bytearray().join([_HEADER, *_pieces(vector)])


class _Reader:
    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        self.data = memoryview(data).cast("B")
        self.place = len(_HEADER)
        self.symbols: list[str] = []

    def vector(self) -> Vector:
        flags = self._integer()
        kind = flags & 255
        values: Any
        if kind == NULL:
            return Vector(NULL)
        if kind in _DTYPES:
            dtype = np.dtype(_DTYPES[kind])
            values = np.frombuffer(self._take(self._length() * dtype.itemsize), dtype)
        elif kind in (STRINGS, LIST):
            item = self._string if kind == STRINGS else self.vector
            values = [item() for _ in range(self._length())]
        else:
            raise NpivoError(
                "Only numbers, text, factors, dates, data frames and lists of them can be passed; "
                "this holds something else, such as a function or a formula."
            )
        attributes = {}
        while flags & _HAS_ATTRIBUTES and self._integer() != NULL:
            name = self._symbol()
            attributes[name] = self.vector()
        return Vector(kind, values, attributes)

    def _take(self, size: int) -> memoryview:
        self.place += size
        return self.data[self.place - size : self.place]

    def _integer(self) -> int:
        return int(struct.unpack("=i", self._take(4))[0])

    def _length(self) -> int:
        if (length := self._integer()) >= 0:
            return length
        upper, lower = struct.unpack("=2I", self._take(8))
        return int(upper << 32 | lower)

    def _string(self) -> str | None:
        flags, length = self._integer(), self._integer()
        encoding = "cp1252" if flags & _LATIN1 else "utf-8"  # as R itself reads "latin1"
        return None if length < 0 else str(self._take(length), encoding, "backslashreplace")

    def _symbol(self) -> str:
        flags = self._integer()
        if flags & 255 == _REFERENCE:
            return self.symbols[(flags >> 8) - 1]
        self.symbols.append(str(self._string()))
        return self.symbols[-1]


def _pieces(vector: Vector) -> Iterator[bytes | memoryview]:
    if vector.type == NULL:
        yield struct.pack("=i", NULL)
        return
    flags = vector.type | _HAS_ATTRIBUTES * bool(vector.attributes)
    yield struct.pack("=i", flags | _IS_OBJECT * ("class" in vector.attributes))
    length = len(vector.values)
    yield struct.pack("=i", length) if length < 2**31 else struct.pack("=i2I", -1, *_halves(length))
    if vector.type == STRINGS:
        yield b"".join(map(_string, vector.values))
    elif vector.type == LIST:
        for item in vector.values:
            yield from _pieces(item)
    else:
        yield np.ascontiguousarray(vector.values, _DTYPES[vector.type]).data
    for name, value in vector.attributes.items():
        yield struct.pack("=2i", _PAIR | _HAS_TAG, _SYMBOL) + _string(name)
        yield from _pieces(value)
    if vector.attributes:
        yield struct.pack("=i", NULL)


def _halves(length: int) -> tuple[int, int]:
    return divmod(length, 2**32)


def _string(text: str | None) -> bytes:
    if text is None:
        return struct.pack("=2i", _STRING, -1)
    encoded = text.encode()
    return struct.pack("=2i", _STRING | _UTF8, len(encoded)) + encoded
