"""Data as users hold it gives the clean result, or an error that names the cause."""

from decimal import Decimal
from functools import partial

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from support import assert_close, blobs

import jmva

X, Y = blobs(30, 3, 2)
X = np.c_[np.round(X[:, :2] * 10), X[:, 2] > 0]
FRAME = pd.DataFrame(X, columns=["age", "dose", "smokes"])
TYPED = FRAME.astype({"age": "int16", "smokes": bool})
FITS = [jmva.lda, jmva.qda, jmva.logistic, jmva.knn, jmva.mlp, jmva.majority, jmva.moments]
FITS += [lambda X, y, f=f, **options: f(X, **options) for f in (jmva.pca, jmva.standardize)]
every_fit = pytest.mark.parametrize("fit", FITS)
raises = partial(pytest.raises, jmva.FitError)

FORMS = {
    "list": X.tolist(),
    "tuples": tuple(map(tuple, X)),
    "int8": X.astype("i1"),
    "float16": X.astype("f2"),
    "big-endian": X.astype(">f8"),
    "objects": X.astype(object),
    "Fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "unmasked": np.ma.array(X),
    "typed pandas": TYPED,
    "nullable pandas": TYPED.convert_dtypes(),
    "Arrow-backed pandas": TYPED.convert_dtypes(dtype_backend="pyarrow"),
    "decimals": FRAME.map(Decimal),
    "numbered columns": pd.DataFrame(X),
    "polars": pl.from_pandas(TYPED),
    "polars decimals": pl.from_pandas(TYPED).cast({"dose": pl.Decimal(8, 2)}),
    "Arrow": pa.Table.from_pandas(TYPED),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_forms_of_a_matrix(data):
    assert_close(jmva.lda(data, Y).predict_proba(data), jmva.lda(X, Y).predict_proba(X))


def test_a_vector_is_one_column():
    want = jmva.lda(X[:, :1], Y).predict_proba(X[:, :1])
    for vector in (X[:, 0], FRAME["age"], pl.Series(X[:, 0])):
        assert_close(jmva.lda(vector, Y).predict_proba(vector), want)


@pytest.mark.parametrize("frame", [lambda frame: frame, pl.from_pandas])
def test_new_rows_are_matched_by_name(frame):
    fit = jmva.lda(frame(FRAME), Y)
    shuffled = FRAME[["smokes", "dose", "age"]].assign(note="text")
    assert_close(fit.predict_proba(frame(shuffled)), fit.predict_proba(X))
    with raises(match="lacks the column 'dose'"):
        fit.predict(frame(FRAME.rename(columns={"dose": "Dose"})))


def test_numbered_columns_are_names_too():
    frame = pd.DataFrame(X)
    fit = jmva.pca(frame)
    assert_close(fit.transform(frame[[2, 0, 1]]), fit.transform(X))


def test_new_rows_of_the_wrong_shape():
    fit = jmva.lda(X, Y)
    with raises(match="2 columns, but the fit expects 3"):
        fit.predict(X[:, :2])
    with raises(match="one row as a list of one list"):
        fit.predict(X[0])
    assert fit.predict_proba(X[:0]).shape == (0, 2)


@every_fit
@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-np.inf, "infinite")])
def test_values_that_are_not_finite(fit, value, word):
    frame = FRAME.copy()
    frame.loc[4, "dose"] = value
    with raises(match=f"{word}.* in row 4, column 'dose'.*impute"):
        fit(frame, Y)


@every_fit
def test_values_too_large_to_square(fit):
    with raises(match="Column 1 .*too large to square"):
        fit(X * [1, 1e200, 1], Y)


def test_missing_values_in_other_forms():
    nullable = TYPED.convert_dtypes()
    nullable.loc[2, "smokes"] = pd.NA
    listed = X.tolist()
    listed[2][2] = None
    masked = np.ma.array(X, mask=np.arange(90).reshape(30, 3) == 8)
    for data in (nullable, pl.from_pandas(nullable), listed, masked):
        with raises(match="missing.* row 2, column ('smokes'|2)"):
            jmva.pca(data)
        with raises(match="missing.* row 2"):
            jmva.knn(X, Y).predict(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.assign(sex="f"), "Column 'sex' of X holds text.*encode"),
        (pl.from_pandas(FRAME.assign(sex="f")), "Column 'sex' of X holds text"),
        (FRAME.assign(ward=pd.Categorical(Y)), "Column 'ward' of X holds categorical"),
        (
            pl.from_pandas(FRAME.assign(day=pd.Timestamp("2020"))),
            "Column 'day' of X holds datetime",
        ),
        ([[1, "a"], [2, "b"]], r"Column 1 of X holds text \('a'\)"),
        ([[1, 2], [3]], "differ in length"),
        (X * 1j, "complex"),
        (X[None], r"shape \(1, 30, 3\).*vmap"),
        (X[:0], "no rows"),
        (X[:, :0], "no columns"),
        (X[:1], "needs at least 2 and has 1"),
        (FRAME.set_axis(["a", "b", "a"], axis=1), "repeats the column 'a'"),
        (scipy.sparse.csr_array(X), "sparse.*toarray"),
        (pl.from_pandas(FRAME).lazy(), "lazy.*collect"),
    ],
)
def test_matrices_that_cannot_be_read(data, message):
    with raises(match=message):
        jmva.pca(data)


LABELS = {
    "text": (np.array(["no", "yes"])[Y], ["no", "yes"]),
    "list": ([["no", "yes"][k] for k in Y], ["no", "yes"]),
    "booleans": (Y == 1, [False, True]),
    "floats": (Y + 0.5, [0.5, 1.5]),
    "huge": ([[-1, 2**70][k] for k in Y], [-1, 2**70]),
    "unsigned": (np.array([2**64 - 2, 2**64 - 1], "u8")[Y], [2**64 - 2, 2**64 - 1]),
    "column": (Y[:, None], [0, 1]),
    "frame": (pd.DataFrame({"y": Y}), [0, 1]),
    "JAX": (jnp.asarray(Y) * 5, [0, 5]),
    "nullable": (pd.Series(Y, dtype="Int64"), [0, 1]),
    "categorical": (pd.Categorical.from_codes(Y * 2, ["z", "unused", "a"]), ["z", "a"]),
    "series": (pd.Series(pd.Categorical.from_codes(Y, [9, 2])), [9, 2]),
    "enum": (pl.Series([["z", "a"][k] for k in Y], dtype=pl.Enum(["z", "a"])), ["z", "a"]),
    "polars": (pl.Series([["a", "z"][k] for k in Y], dtype=pl.Categorical), ["a", "z"]),
}


@pytest.mark.parametrize(("y", "classes"), LABELS.values(), ids=LABELS)
def test_labels_come_back_as_given(y, classes):
    fit, clean = jmva.lda(X, y), jmva.lda(X, Y)
    assert [(type(c), c) for c in fit.classes.tolist()] == [(type(c), c) for c in classes]
    assert fit.predict(X).tolist() == [classes[k] for k in clean.predict(X)]
    assert_close(fit.predict_proba(X), clean.predict_proba(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is missing"),
        (Y[1:], "X has 30 rows but y has 29"),
        (["a"] * 30, "only one class, 'a'"),
        ([*"ab" * 14, None, "a"], "missing in row 28"),
        ([*"ab" * 14, "a", np.nan], "missing in row 29"),
        (np.where(np.arange(30) == 3, np.nan, Y), "missing in row 3"),
        (pd.Series([None, *Y[1:]], dtype="Int64"), "missing in row 0"),
        (pl.Series([None, *Y[1:].tolist()]), "missing in row 0"),
        ([1, "1"] * 15, "'int', 'str'.*only text"),
        (np.eye(2)[Y], r"shape \(30, 2\).*argmax"),
        (np.linspace(0, 1, 30), "looks like a measurement"),
        (pd.Series(Y)[::-1], r"different order.*y.loc\[X.index\]"),
    ],
)
def test_labels_that_cannot_be_read(y, message):
    with raises(match=message):
        jmva.lda(FRAME, y)


@every_fit
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.where(np.arange(30) == 7, -1, 1), "row 7 is -1.0.*counts"),
        (np.full(30, np.nan), "row 0 is nan"),
        (np.ones(29), r"shape \(29,\), but there are 30 rows"),
        (np.full(30, 1 / 30), "weights are counts"),
        (np.zeros(30), "weights are counts"),
    ],
)
def test_weights_that_are_not_counts(fit, weights, message):
    with raises(match=message):
        fit(X, Y, weights=weights)


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (jmva.lda, {"priors": [0.99, 0.1]}, "priors must be 2 probabilities that sum to 1"),
        (jmva.qda, {"priors": [1.5, -0.5]}, "priors must be"),
        (jmva.lda, {"priors": [1.0]}, "priors must be"),
        (jmva.lda, {"priors": {0: 0.5, 2: 0.5}}, "labelled 0, 2, but the classes are 0, 1"),
        (jmva.lda, {"priors": [0, 1], "weights": Y == 0}, "Only class 0"),
        (jmva.lda, {"shrinkage": 1.5}, "shrinkage must be a number from 0 to 1, not 1.5"),
        (jmva.lda, {"shrinkage": "auto"}, "shrinkage must be"),
        (jmva.lda, {"n_classes": 1}, "indices from 0 to 0, but row"),
        (jmva.logistic, {"alpha": -1}, "alpha must be a number that is 0 or more"),
        (jmva.logistic, {"alpha": np.nan}, "alpha must be"),
        (jmva.knn, {"n_neighbors": 0}, "n_neighbors must be an integer that is 1 or more"),
        (jmva.knn, {"n_neighbors": 31}, "needs at least 31 and has 30"),
        (jmva.knn, {"metric": "l7"}, "metric must be one of 'euclidean'"),
        (jmva.mlp, {"hidden": (4, 0)}, "layer of hidden must be"),
        (jmva.mlp, {"hidden": (10**6, 10**6)}, r"would need about 40,\d+ GB"),
        (jmva.mlp, {"learning_rate": 0}, "learning_rate must be a positive number"),
        (jmva.mlp, {"epochs": 2.5}, "epochs must be"),
        (jmva.mlp, {"optimizer": "adam"}, "must come from Optax"),
        (jmva.mlp, {"activation": "swoosh"}, "activation must be one of"),
        (jmva.mlp, {"key": 0.5}, "key must be an integer or one JAX key"),
        (FITS[-2], {"n_components": 4}, "n_components is 4.*at most 3"),
        (FITS[-2], {"n_components": 1.0}, "strictly between 0 and 1"),
        (FITS[-2], {"solver": "svd"}, "solver must be one of 'auto', 'lagrangian', 'eigh'"),
        (FITS[-2], {"scale": "yes"}, "scale must be one of False, True"),
        (FITS[-1], {"ddof": 2}, "ddof must be one of 0, 1"),
    ],
)
def test_options_out_of_range(fit, options, message):
    with raises(match=message):
        fit(X, Y, **options)
