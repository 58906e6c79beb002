import dataclasses
import datetime
import decimal
import io
import json
import os
import pickle
import zipfile
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
from test_contract import NAMES, NEW, X, Y

import jmva
from jmva.storage import migrations

DAYS = [datetime.date(2020, 1, day) for day in (3, 1, 2)]
LABELS = {
    "text": np.array(["é", "<b>", ""])[Y],
    "variable-width text": np.array(["a", "bb", "c"], "T")[Y],
    "bytes": np.array([b"a", b"\xff", b"c"])[Y],
    "booleans": Y > 0,
    "int8": Y.astype(np.int8),
    "huge integers": [[7, 2**70, -(2**70)][k] for k in Y],
    "floats": np.array([0.1, np.inf, -2], np.float32)[Y],
    "decimals": [decimal.Decimal(k + 1) / 10 for k in Y.tolist()],
    "dates": [DAYS[k] for k in Y],
    "datetime64": np.array(DAYS, "M8[ns]")[Y],
    "timestamps": pd.Series(pd.to_datetime(DAYS).tz_localize("UTC")[Y]),
    "timedeltas": pd.Series(pd.to_timedelta(Y, "h")),
    "periods": pd.Series(pd.period_range("2020", periods=3, freq="Q")[Y]),
    "intervals": pd.cut(Y, [-1, 0, 1, 2]),
    "tuples": pd.Series([("a", k) for k in Y.tolist()]),
    "categorical": pd.Categorical.from_codes(Y, ["z", "m", "a", "unused"]),
    "enum": pl.Series(np.array(["z", "m", "a"])[Y], dtype=pl.Enum(["z", "m", "a"])),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.jmva"


@pytest.fixture
def again(path):
    def through_a_file(fit):
        jmva.save(path, fit)
        return jmva.load(path)

    return through_a_file


@pytest.fixture
def saved(path):
    jmva.save(path, jmva.standardize(X))
    return path


def rewrite(path, change=lambda contents: None, **members):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | members
    change(contents := json.loads(members["jmva.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"jmva.json": json.dumps(contents)}).items():
            archive.writestr(name, data)


@pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)
def test_labels_survive(y, again):
    result = jmva.confusion(y, y)
    copy = again(result)
    assert copy.names == result.names
    assert copy.classes.dtype == result.classes.dtype
    assert list(map(type, copy.classes)) == list(map(type, result.classes))


@pytest.mark.parametrize(
    "columns",
    [
        NAMES,
        range(10, 0, -1),
        pd.MultiIndex.from_product([["a", "b"], range(5)]),
        pd.date_range("2020", periods=10),
    ],
    ids=["text", "integers", "tuples", "timestamps"],
)
def test_columns_are_still_matched_by_name(columns, again):
    frame = pd.DataFrame(X, columns=columns)
    fit = jmva.standardize(frame)
    assert again(fit).transform(frame.iloc[:, ::-1]).equals(fit.transform(frame))


def test_a_float32_fit_stays_a_float32_jax_fit(again):
    fit = jmva.lda(jnp.asarray(X), Y, shrinkage=0.1)
    copy, new = again(fit), jnp.asarray(NEW)
    assert isinstance(copy.slopes, jax.Array)
    assert copy.slopes.dtype == np.float32
    assert (copy.predict_proba(new) == fit.predict_proba(new)).all()


def test_wide_jax_arrays_are_not_rounded_and_narrow_ones_keep_their_dtype(path, again):
    with jax.enable_x64(True):
        jmva.save(path, {"wide": jax.device_put(X)})
        assert isinstance(jmva.load(path)["wide"], jax.Array)
    assert jmva.load(path)["wide"].tobytes() == X.tobytes()
    half = jax.device_put(X.astype(jnp.bfloat16))
    assert again([half])[0].dtype == jnp.bfloat16
    assert (again([half])[0] == half).all()


def test_a_batch_keeps_its_failures(again):
    good = jmva.standardize(X)
    batch = jax.tree.map(lambda x: np.stack([x, x]), good)
    report = dataclasses.replace(batch.report, code=np.array([0, jmva.Status.NOT_FINITE], "i4"))
    with pytest.raises(jmva.FitError, match=r"1 of 2 fits, first at index \[1\]"):
        again(dataclasses.replace(batch, report=report)).check()


def test_known_functions_are_saved_by_name(again):
    network = jmva.mlp(X, Y, hidden=(4,), activation=jax.nn.tanh, epochs=20)
    assert again(network).activation == "tanh"
    unusual = dataclasses.replace(network, activation=jax.nn.log_sigmoid)
    assert again(unusual).activation is jax.nn.log_sigmoid
    options = {"activation": jax.nn.gelu, "optimizer": optax.adamw, "hidden": (3, 2)}
    assert again(options) == options


def test_code_of_the_users_own_is_refused_and_the_old_file_kept(saved):
    class Step:
        pass

    before, knn = saved.read_bytes(), jmva.knn(X, Y)
    own = jmva.PipelineFit(steps=(dataclasses.replace(knn, metric=lambda a, b: a @ b),))
    with pytest.raises(jmva.FitError, match=r"fit.steps\[0\].metric is the function <lambda>"):
        jmva.save(saved, own)
    with pytest.raises(jmva.FitError, match=r"fit.steps\[0\] is a .*Step, which cannot be saved"):
        jmva.save(saved, jmva.PipelineFit(steps=(Step(), knn)))
    for unfitted in (jmva.pipeline(jmva.lda), partial(jmva.lda), jmva.lda):
        with pytest.raises(jmva.FitError, match="Call it on data"):
            jmva.save(saved, unfitted)
    assert saved.read_bytes() == before


def test_mistaken_calls(path):
    fit = jmva.standardize(X)
    with pytest.raises(jmva.FitError, match=r"Write save\(path, fit\)"):
        jmva.save(fit, path)
    with pytest.raises(jmva.FitError, match="traced result"):
        jax.eval_shape(lambda fit: jmva.save(path, fit), fit)
    with pytest.raises(FileNotFoundError, match="no folder"):
        jmva.save(path / "fit.jmva", fit)
    with pytest.raises(FileNotFoundError, match=r"fit\.jmva"):
        jmva.load(path)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        jmva.save(saved, jmva.standardize(2 * X))
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_numpy_can_read_the_file_without_pickle(saved):
    with np.load(saved, allow_pickle=False) as archive:
        scale = json.loads(archive["jmva.json"])["fit"]["fields"]["scale"]
        assert (archive[str(scale["array"])] == jmva.standardize(X).scale).all()


def test_every_truncation_is_an_error(saved):
    whole = saved.read_bytes()
    for length in range(2, len(whole), 37):
        saved.write_bytes(whole[:length])
        with pytest.raises(jmva.FitError, match="truncated or damaged"):
            jmva.load(saved)


def test_a_changed_number_is_an_error(saved):
    whole = bytearray(saved.read_bytes())
    whole[whole.index(jmva.standardize(X).scale.tobytes())] ^= 1
    saved.write_bytes(whole)
    with pytest.raises(jmva.FitError, match="truncated or damaged"):
        jmva.load(saved)


def test_foreign_files(path):
    np.savez(arrays := io.BytesIO(), X=X)
    for data in (b"", b"a,b\n1,2\n", pickle.dumps(jmva.standardize(X)), arrays.getvalue()):
        path.write_bytes(data)
        with pytest.raises(jmva.FitError, match="not a saved jmva result"):
            jmva.load(path)


def test_a_newer_format(saved):
    rewrite(saved, lambda contents: contents.update(version=99, release="9.0"))
    with pytest.raises(jmva.FitError, match=r"jmva 9\.0 in format 99, which is newer.*Upgrade"):
        jmva.load(saved)


@pytest.mark.parametrize(
    "node",
    [
        {"function": "builtins.print"},
        {"type": "pathlib.Path", "parts": ["."]},
        {"record": "Future", "fields": {}},
    ],
)
def test_a_file_can_name_only_what_jmva_lists(node, saved):
    rewrite(saved, lambda contents: contents.update(fit=node))
    with pytest.raises(jmva.FitError, match="which is unknown"):
        jmva.load(saved)


def test_a_pickled_array_is_not_read(saved):
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    rewrite(saved, **{"0.npy": pickled.getvalue()})
    with pytest.raises(jmva.FitError, match="allow_pickle=False"):
        jmva.load(saved)


def test_migrations_lead_an_old_file_through_each_later_version(saved, again, monkeypatch):
    def as_it_once_was(contents):
        fit = contents["fit"]
        fit["record"], fit["fields"]["spread"] = "Scaler", fit["fields"].pop("scale")

    def rename_class(name, fields):
        return name.replace("Scaler", "Standardize"), fields

    def rename_field(name, fields):
        if name == "Standardize":
            fields["scale"] = fields.pop("spread")
        return name, fields

    fit, steps = jmva.load(saved), migrations.STEPS
    rewrite(saved, as_it_once_was)
    monkeypatch.setattr(migrations, "STEPS", [*steps, rename_class])
    with pytest.raises(jmva.FitError, match=r"differs in the fields \['scale', 'spread'\]"):
        jmva.load(saved)
    monkeypatch.setattr(migrations, "STEPS", [*steps, rename_class, rename_field])
    assert (jmva.load(saved).transform(NEW) == fit.transform(NEW)).all()
    assert (again(fit).scale == fit.scale).all()  # a new file goes through no step


def test_a_file_that_is_replaced_keeps_its_permissions(tmp_path):
    path = tmp_path / "private.jmva"
    path.touch(0o600)
    jmva.save(path, [1])
    assert (path.stat().st_mode & 0o777, jmva.load(path)) == (0o600, [1])


def test_arrays_that_would_come_back_changed_are_refused(tmp_path):
    records = np.zeros(2, [("a", float)])
    for array in (np.ma.masked_equal([1, 2], 2), records, np.array(["a"], "T"), jax.random.key(0)):
        with pytest.raises(jmva.FitError, match="would not come back as it is"):
            jmva.save(tmp_path / "array.jmva", [array])
