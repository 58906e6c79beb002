from functools import partial

import jax
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits, make_circles
from support import assert_close, assert_gradient, blobs, two

import jmva


@pytest.mark.parametrize(("hidden", "count"), [((4, 8, 4), 205), ((32,), 1025), (16, 513)])
def test_weight_counts_and_training_on_unscaled_data(cancer, hidden, count):
    X, y = cancer
    fit = jmva.mlp(X, y, hidden=hidden)
    assert fit.n_parameters == count == sum(leaf.size for leaf in jax.tree.leaves(fit.layers))
    assert np.mean(fit.predict(X) == y) > 0.98


def test_a_narrow_network_never_starts_dead(cancer):
    X, y = cancer
    Z = jmva.pca(X, n_components=3, scale=True).transform(X)
    for key in range(30):
        assert np.mean(jmva.mlp(Z, y, hidden=(2, 4, 2), key=key).predict(Z) == y) > 0.94


def test_a_curved_boundary():
    X, y = make_circles(600, noise=0.08, factor=0.5, random_state=0)
    assert np.mean(jmva.mlp(X[:300], y[:300]).predict(X[300:]) == y[300:]) > 0.97


def test_ten_classes_sorted_by_label_in_several_batches():
    X, y = load_digits(return_X_y=True)
    train, test, labels, truth = jmva.split(X, y)
    order = np.argsort(labels)
    assert np.mean(jmva.mlp(train[order], labels[order]).predict(test) == truth) > 0.96


def test_without_hidden_layers_it_is_ridge_logistic_regression():
    X, y = two(0)
    Z = jmva.standardize(X).transform(X)
    want = jmva.logistic(Z, y, alpha=3.0).predict_proba(Z)
    network = partial(jmva.mlp, X, y, hidden=(), alpha=3.0)
    assert_close(network(optimizer=optax.lbfgs(), epochs=30).predict_proba(X), want, atol=1e-6)
    assert_close(network(batch_size=13, epochs=600).predict_proba(X), want, atol=2e-3)


def test_layers_reproduce_the_probabilities():
    X, y = two(0)
    fit = jmva.mlp(X, y, hidden=(5,), activation=lambda a: a**2 / 4, optimizer=optax.adamw)
    (W, b), (V, c) = fit.layers
    odds = (((X - fit.mean) / fit.scale) @ W + b) ** 2 / 4 @ V + c
    assert_close(fit.predict_proba(X)[:, 1:], 1 / (1 + np.exp(-odds)))
    assert fit.loss_history[-1] < fit.loss_history[0]


def test_keys(x64):
    fit = partial(jmva.mlp, *two(0), epochs=3, batch_size=16)
    assert_close(fit(key=7).layers, fit(key=jax.random.key(7)).layers, rtol=0, atol=0)
    assert_close(jax.jit(lambda key: fit(key=key).layers)(7), fit(key=7).layers)
    assert abs(fit(key=7).layers[0][0] - fit().layers[0][0]).max() > 0.1


def test_gradients_in_hyperparameters_with_dead_units_and_batches(x64):
    X, y = blobs(50, 3, 3)
    X = np.c_[X, np.ones(50)]

    def outcome(t):
        fit = jmva.mlp(X, y, hidden=6, alpha=t[0], learning_rate=t[1], epochs=4, batch_size=20)
        return jmva.log_loss(y, fit.predict_proba(X))

    assert_gradient(outcome, np.array([1.0, 0.05]), step=1e-7)


def test_an_optimiser_may_hide_a_tracer(x64):
    def outcome(rate):
        return jmva.mlp(*two(0), hidden=2, optimizer=optax.sgd(rate), epochs=4).loss_history[-1]

    assert_gradient(outcome, 0.1)


def test_an_optimiser_and_a_learning_rate_conflict():
    with pytest.raises(jmva.FitError, match="learning rate of its own"):
        jmva.mlp(*two(0), optimizer=optax.sgd(0.1), learning_rate=0.2)


def test_diverging_in_the_last_step_is_noticed():
    with pytest.raises(jmva.FitError, match="diverged"):
        jmva.mlp(*two(0), learning_rate=100, epochs=1)


def test_a_network_that_ends_constant_warns():
    with pytest.warns(jmva.FitWarning, match="same probabilities.*lower alpha"):
        jmva.mlp(*two(0), alpha=1e4)


def test_a_variable_that_the_activation_reads_is_never_stale():
    def activation(a):
        return jax.nn.leaky_relu(a, leak)

    fit, leak = partial(jmva.mlp, *two(0), hidden=2, epochs=9), 0.5
    fit(activation=activation)
    leak = 0.0
    assert_close(fit(activation=activation).layers, fit().layers)
