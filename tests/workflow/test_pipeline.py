from functools import partial
from types import SimpleNamespace

import pytest
from support import assert_close

import jmva

X, Y = jmva.datasets.iris(as_frame=True)


def test_a_pipeline_equals_its_steps_and_hands_names_on():
    fit = jmva.pipeline(
        jmva.standardize, jmva.pipeline(partial(jmva.pca, n_components=2), jmva.knn)
    )(X, Y)
    Z = jmva.pca(X, n_components=2, scale=True).transform(X)
    assert_close(fit.neighbors(X.iloc[:, ::-1])[0], jmva.knn(Z, Y).neighbors(Z)[0])
    assert [step.columns for step in fit.steps] == [tuple(X.columns)] * 2 + [("PC1", "PC2")]
    assert fit.classes.tolist() == sorted(set(Y))
    assert "predict" in dir(fit)
    with pytest.raises(AttributeError, match=r"steps\[-1\].counts"):
        _ = fit.counts


def test_transformers_alone_can_be_inverted():
    fit = jmva.pipeline(jmva.standardize, jmva.pca)(X)
    assert_close(fit.inverse_transform(fit.transform(X)), X.to_numpy())


def test_options_go_to_the_step_that_takes_them():
    model = jmva.pipeline(jmva.lda, jmva.qda)
    fit = model(X, Y, qda__shrinkage=0.5)
    Z = jmva.lda(X, Y).transform(X)
    assert_close(fit.predict_proba(X), jmva.qda(Z, Y, shrinkage=0.5).predict_proba(Z))
    with pytest.raises(jmva.FitError, match="'lda__shrinkage', 'qda__shrinkage'"):
        model(X, Y, shrinkage=0.5)
    with pytest.raises(jmva.FitError, match=r"accepts 'alpha'.*'shrinkage'"):
        model(X, Y, alpha=1)


def test_a_users_step_gets_what_its_signature_asks_for():
    def petals(X):
        return SimpleNamespace(transform=lambda X: X[["Petal.Length", "Petal.Width"]])

    def classify(data, labels):
        return jmva.lda(data, labels)

    model = jmva.pipeline(petals, classify)
    assert model(X, Y).steps[1].columns == ("Petal.Length", "Petal.Width")
    assert jmva.cross_validate(model, X, Y).accuracy.mean() > 0.9
    with pytest.raises(jmva.FitError, match="petals cannot take the weights"):
        model(X, Y, weights=[1] * 150)


def test_steps_that_cannot_be_chained():
    with pytest.raises(jmva.FitError, match="at least one step"):
        jmva.pipeline()
    with pytest.raises(jmva.FitError, match="Pass the function itself"):
        jmva.pipeline(jmva.pca(X), jmva.lda)
    with pytest.raises(jmva.FitError, match="can only be the last step"):
        jmva.pipeline(jmva.knn, jmva.lda)(X, Y)


def test_a_step_keeps_weights_of_its_own():
    model = jmva.pipeline(jmva.standardize, partial(jmva.lda, weights=[2] * 50 + [1] * 100))
    assert_close(model(X, Y).steps[1].priors, [0.5, 0.25, 0.25])
    with pytest.raises(jmva.FitError, match="weights of its own"):
        jmva.cross_validate(model, X, Y)


def test_labels_in_another_order_are_refused_before_the_index_is_lost():
    with pytest.raises(jmva.FitError, match="same index in a different order"):
        jmva.pipeline(jmva.standardize, jmva.lda)(X, Y[::-1])


def test_other_scores_are_not_taken_for_the_fits_own():
    with pytest.raises(jmva.FitError, match="lacks the column 'PC1', 'PC2'"):
        jmva.pca(X, n_components=2).inverse_transform(jmva.pca(X).transform(X)[["PC3", "PC4"]])
