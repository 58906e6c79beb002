"""A feature map trained end to end through LDA, on rings that no straight line separates."""

from pathlib import Path

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax

import jmva

random = np.random.default_rng(0)
y = np.arange(900) % 3
angles = random.uniform(0, 2 * np.pi, 900)
X = (1 + y[:, None]) * np.c_[np.cos(angles), np.sin(angles)] + random.normal(0, 0.2, (900, 2))
X_train, X_test, y_train, y_test = jmva.split(X, y, test_size=0.5)


def features(layer, X):
    return jnp.tanh(X @ layer["weights"] + layer["biases"][None])


def fit(layer):
    return jmva.lda(features(layer, X_train), y_train, shrinkage=0.01)


def loss(layer):
    return jmva.log_loss(y_train, fit(layer).predict_proba(features(layer, X_train)))


@jax.jit
def step(layer, state):
    updates, state = adam.update(jax.grad(loss)(layer), state)
    return optax.apply_updates(layer, updates), state


adam, layer = optax.adam(0.03), {"weights": random.normal(size=(2, 8)), "biases": np.zeros(8)}
state = adam.init(layer)
for _ in range(400):
    layer, state = step(layer, state)

plain, learned, mapped = jmva.lda(X_train, y_train), fit(layer), features(layer, X_test)
print(f"Held-out accuracy of LDA: {np.mean(plain.predict(X_test) == y_test):.1%} on the columns,")
print(f"{np.mean(learned.predict(mapped) == y_test):.1%} on the learned features")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
jmva.plot.scores(plain, X_test, y_test, ax=left).set_title("LDA of the columns")
jmva.plot.scores(learned, mapped, y_test, ax=right).set_title("LDA of the learned features")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/feature_map.png", dpi=130)
