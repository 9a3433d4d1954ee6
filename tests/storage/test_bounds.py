"""Saving keeps a file private, and loading allocates no more than the file warrants."""

import io
import json
import stat
import tracemalloc
import zipfile

import numpy as np
import pytest

import npivo
from tests.polynomial import draw
from tests.storage.test_files import fit, with_document
from tests.storage.test_saved import FIRST


@pytest.fixture(scope="module")
def results():
    return fit("y ~ I(o * 10**8) + [x ~ z]", draw(100))


def with_member(saved, name, content):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved)) as old, zipfile.ZipFile(changed, "w") as new:
        for each in old.namelist():
            new.writestr(each, content if each == name else old.read(each), zipfile.ZIP_DEFLATED)
    return changed.getvalue()


def assert_refused_cheaply(saved, message):
    tracemalloc.start()
    try:
        with pytest.raises(npivo.NpivoError, match=message):
            npivo.Results.from_bytes(saved)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_saving_over_a_file_keeps_its_permissions(mode, results, tmp_path):
    (tmp_path / "usual").touch()
    results.save(path := tmp_path / "fit")
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(mode)
    results.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_a_header_must_fit_its_member(results):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**10,)}
    np.lib.format.write_array_header_1_0(header, claim)
    assert_refused_cheaply(with_member(results.to_bytes(), "0.npy", header.getvalue()), "header")


@pytest.mark.parametrize("name", ["fit.json", "0.npy"])
def test_a_member_may_not_unpack_past_the_limit(name, results):
    saved = with_member(results.to_bytes(), name, b" " * 30_000_000)
    assert_refused_cheaply(saved, "30 MB.*limit is 4 MB plus 20 times")


def test_a_fit_with_long_labels_stays_within_the_limit():
    data = draw(100).set_axis(["label " * 10_000] * 100)
    loaded = npivo.Results.from_bytes(fit("y ~ [x ~ z]", data).to_bytes())
    assert loaded.resid.index.equals(data.index)


@pytest.mark.parametrize(
    "code", ["[0] * 10**8", "10**8 * ('a' + 'b')", "9**9**9", "1 << 10**10", "poly(_0, 10**8)"]
)
def test_a_stored_term_may_not_ask_for_any_amount_of_memory(code, results):
    def change(document):
        document.update(json.loads(json.dumps(document).replace("I(_0 * 10 ** 8)", code)))

    assert npivo.Results.from_bytes(results.to_bytes()).params.equals(results.params)
    assert_refused_cheaply(with_document(results.to_bytes(), change), "any amount of memory")


@pytest.mark.parametrize("field", ["fit", "curve", "encoder", "tables", "count", "notes"])
def test_a_null_field_is_damage(field, results):
    saved = (FIRST / "KernelIV.npivo").read_bytes() if field == "fit" else results.to_bytes()
    damaged = with_document(saved, lambda found: found["contents"]["fields"].update({field: None}))
    assert_refused_cheaply(damaged, "damaged")
