import io
import json
import pickle
import warnings
import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import npivo
from npivo.errors import NpivoError, NpivoWarning, WeakInstrumentWarning
from npivo.results import Results, load
from npivo.storage import files
from tests.polynomial import draw

FORMULA = "y ~ scale(o) + [x ~ z]"
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "id"}}


def fit(formula, data, **settings):
    return npivo.KernelIV.from_formula(formula, data).fit(rank=8, **settings)


def drawn(results, kind="response", **options):
    lines = results.plot(kind, ax=Figure().subplots(), **options).lines
    return [line.get_xydata().tolist() for line in lines]


def assert_same(loaded, results, data):
    assert loaded.summary().as_text() == results.summary().as_text()
    for curve in (lambda r: r.get_prediction(data), lambda r: r.dose_response()):
        assert curve(loaded).conf_int(uniform=True).equals(curve(results).conf_int(uniform=True))


def with_document(saved, change):
    """The archive with its JSON document changed."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved)) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".json"):
                document = json.loads(content)
                change(document)
                content = json.dumps(document)
            new.writestr(name, content)
    return changed.getvalue()


def test_a_loaded_fit_answers_exactly_as_before(tmp_path):
    data = draw()
    results = fit(FORMULA, data, **CLUSTERED)
    fresh = Results.from_bytes(results.to_bytes())
    results.save(tmp_path / "fit")
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]
    for loaded in (fresh, load(tmp_path / "fit"), pickle.loads(pickle.dumps(fresh))):
        assert_same(loaded, results, data)
        assert loaded.resid.equals(results.resid)
        assert loaded.avg_slopes(by=data.side).equals(results.avg_slopes(by="side"))
    assert fresh.anderson_rubin() == results.anderson_rubin()
    assert fresh.smoothing().frame.equals(results.smoothing().frame)
    for kind, options in ("slope", {"compare": True}), ("effect", {}), ("first_stage", {}):
        assert drawn(fresh, kind, **options) == drawn(results, kind, **options)


def test_a_refit_repeats_no_warning():
    with pytest.warns(WeakInstrumentWarning):
        saved = fit("y ~ side + [x ~ w]", draw(200)).to_bytes()
    with warnings.catch_warnings(action="error"):
        assert len(Results.from_bytes(saved).avg_slopes(by="side")) == 2


def test_a_dask_fit_keeps_its_results_and_answers_the_rest_from_its_sample(monkeypatch):
    for constant in "data.dataset.SAVED_SAMPLE_ROWS", "inference.analysis.SAMPLE_ROWS":
        monkeypatch.setattr(f"npivo.{constant}", 400)
    data = draw(900)
    results = fit("y ~ o + side + [x ~ z]", dd.from_pandas(data, npartitions=3), **CLUSTERED)
    loaded = Results.from_bytes(results.to_bytes())
    assert_same(loaded, results, data)
    with pytest.warns(NpivoWarning, match=r"saved sample, \d+ of the 900 rows"):
        table = loaded.avg_slopes(by="side")
    gaps = table["estimate"] - results.avg_slopes(by="side")["estimate"]
    assert (gaps.abs() < 3 * table["std_error"]).all()
    assert_same(Results.from_bytes(loaded.to_bytes()), results, data)
    with pytest.raises(NpivoError, match="needs all the rows"):
        loaded.predict()
    with pytest.raises(NpivoError, match="must name variables"), pytest.warns(NpivoWarning):
        loaded.avg_slopes(by=data.side)


def test_a_dask_sample_says_that_it_has_lost_its_order():
    frame = dd.from_pandas(draw(200), npartitions=2)
    results = fit(FORMULA, frame, cov_type="HAC", cov_kwds={"maxlags": 2})
    with pytest.warns(NpivoWarning, match="ignore serial correlation"):
        Results.from_bytes(results.to_bytes()).avg_comparisons()


@pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")
@pytest.mark.parametrize("route", ["memory", "dask", "two samples"])
def test_without_rows_a_fit_keeps_its_results_and_refuses_the_rest(route, tmp_path):
    data = draw(701).set_axis([f"person {number}" for number in range(701)])
    if route == "two samples":
        model = npivo.Kernel2SLS.from_formula(FORMULA, data, stage1_data=draw(701, seed=1))
        results = model.fit(rank=10)
    else:
        frame = dd.from_pandas(data, npartitions=2) if route == "dask" else data
        results = fit(FORMULA, frame, **CLUSTERED)
    results.save(tmp_path / "fit", rows=False)
    with np.load(tmp_path / "fit") as members:
        assert b"person" not in members["fit.json"]
        assert max(max(members[name].shape) for name in members if name != "fit.json") < 100
    loaded = load(tmp_path / "fit")
    for each in loaded, Results.from_bytes(loaded.to_bytes()):
        assert_same(each, results, data)
    assert drawn(loaded, "slope") == drawn(results, "slope")
    pd.testing.assert_frame_equal(loaded.avg_slopes(), results.avg_slopes())
    questions = [loaded.get_prediction, loaded.avg_comparisons, lambda: loaded.dose_response([1])]
    if route != "two samples":
        questions += [loaded.predict, loaded.anderson_rubin, lambda: drawn(loaded, "first_stage")]
    for question in questions:
        with pytest.raises(NpivoError, match="saved with rows=False"):
            question()


def test_an_exact_fit_warns_that_its_landmarks_are_its_rows():
    results = npivo.Kernel2SLS.from_formula(FORMULA, draw(100)).fit(rank="exact")
    with pytest.warns(NpivoWarning, match="every row is a landmark"):
        results.to_bytes(rows=False)
    with pytest.raises(NpivoError, match="rows must be True or False"):
        results.to_bytes(rows="no")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    results, path = fit(FORMULA, draw()), tmp_path / "fit"
    path.write_bytes(b"old")

    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError("no space left")

    monkeypatch.setattr(files, "write_container", fill_the_disk)
    with pytest.raises(OSError, match="no space left"):
        results.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(NpivoError, match="folder does not exist"):
        results.save(tmp_path / "absent" / "fit")
    with pytest.raises(NpivoError, match="no file"):
        load(tmp_path / "absent")


def test_damage_is_refused_or_harmless():
    data = draw(60)
    results = fit(FORMULA, data)
    saved, refused = results.to_bytes(), 0
    for place in np.random.default_rng(0).integers(len(saved), size=150):
        with pytest.raises(NpivoError, match="damaged"):
            Results.from_bytes(saved[:place])
        try:
            flipped = Results.from_bytes(
                saved[:place] + bytes([saved[place] ^ 4]) + saved[place + 1 :]
            )
        except NpivoError:
            refused += 1
        else:  # a zip file has bytes that nothing reads, such as dates
            assert flipped.to_bytes() == saved
    assert refused > 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(version=99), "version 99.*upgrade npivo"),
        (lambda document: document.update(format="other"), "not a saved npivo fit"),
        (lambda document: document.update(contents=1), "not a saved npivo fit"),
        (lambda document: document["contents"].update(record="pathlib.Path"), "unknown record"),
        (lambda document: document["contents"]["fields"].pop("curve"), "damaged"),
        (lambda document: document["contents"]["fields"].update(new=1), "unknown fields"),
    ],
)
def test_foreign_and_newer_files_get_clear_errors(change, message):
    saved = fit(FORMULA, draw(60)).to_bytes()
    with pytest.raises(NpivoError, match=message):
        Results.from_bytes(with_document(saved, change))


def doubled(values):
    return 2 * values


def test_the_users_own_transform_runs_only_with_trust():
    data = draw()
    results = fit("y ~ doubled(o) + [x ~ z]", data)
    with pytest.raises(NpivoError, match="trust=True"):
        Results.from_bytes(results.to_bytes()).predict(data)
    trusted = Results.from_bytes(results.to_bytes(), trust=True)
    assert trusted.predict(data).equals(results.predict(data))
