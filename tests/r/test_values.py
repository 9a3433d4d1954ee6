import numpy as np
import pandas as pd
import pytest

from npivo import NpivoError
from npivo.r.values import decode, encode

# serialize(list(a = c(1L, NA), b = c(NA, TRUE), c = c("NA", NA)), NULL, xdr = FALSE, version = 2)
FROM_R = bytes.fromhex(
    "420a02000000030504000003020013020000030000000d0000000200000001000000000000800a0000000200"
    "00000000008001000000100000000200000009000400020000004e4109000000ffffffff0204000001000000"
    "09000400050000006e616d657310000000030000000900040001000000610900040001000000620900040001"
    "00000063fe000000"
)


def test_bytes_that_r_wrote_keep_every_na():
    found = decode(FROM_R)
    assert found["a"].tolist() == [1, pd.NA]
    assert found["b"].tolist() == [pd.NA, True]
    assert found["c"].tolist() == ["NA", None]


def test_the_same_values_are_written_as_r_writes_them():
    written = encode({name: decode(FROM_R)[name] for name in "abc"})
    # R's version in the header differs, and R marks its text as ASCII where this says UTF-8.
    assert written[14:] == FROM_R[14:].replace(b"\x09\x00\x04\x00", b"\x09\x80\x00\x00")


@pytest.mark.parametrize("value", [None, True, 3, 2.5, "año", [1, "a", []], {"a": {"b": None}}])
def test_plain_values_return_unchanged(value):
    found = decode(encode(value))
    assert (found, type(found)) == (value, type(value))


def test_integers_that_r_cannot_hold_become_doubles_and_not_na():
    assert decode(encode(np.array([-(2**31), 2**40]))).tolist() == [-(2.0**31), 2.0**40]


def test_an_index_that_cannot_be_row_names_becomes_columns():
    frame = pd.DataFrame({"a": [1, 2]}, pd.Index(["p", "p"], name="key"))
    assert decode(encode(frame)).to_dict("list") == {"key": ["p", "p"], "a": [1, 2]}


def test_what_r_has_no_value_for_is_refused():
    with pytest.raises(NpivoError, match="no counterpart in R"):
        encode(print)


def test_long_integers_cross_as_integer64():
    ids = pd.array([2**62 + 1, 2**62 + 2, None, -1])
    assert b"integer64" in encode(ids)
    assert decode(encode(ids)).tolist() == ids.tolist()


@pytest.mark.parametrize("zone", ["+02:00", "-03:30", "Asia/Tokyo"])
@pytest.mark.parametrize("year", [2020, 9999])
def test_times_keep_their_instants_and_their_clocks(zone, year):
    times = pd.DatetimeIndex(np.array([f"{year}-06-01T12:00", "NaT"], "M8[s]")).tz_localize(zone)
    assert decode(encode(times))[0].isoformat() == times[0].isoformat()
