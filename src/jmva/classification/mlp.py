"""A small multilayer perceptron."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from jmva.classification.likelihood import total_loss
from jmva.core import boundary, buffers, options
from jmva.core.arrays import Array, Data, pytree, ratio, static
from jmva.core.classifier import Classifier, check_classes
from jmva.core.errors import FitError, require_memory
from jmva.core.rows import Block, Rows
from jmva.core.sample import read_classified
from jmva.core.staging import Closure, closure_of
from jmva.core.status import Status, flag
from jmva.core.summary import plural, table
from jmva.numerics.moments import accumulate, class_counts, ungrouped
from jmva.numerics.whiten import column_scale

Layers = tuple[tuple[Array, Array], ...]
Activation = Callable[[jax.Array], jax.Array]

# Held by name, these survive pickling and print well.
_NAMED = (
    *("relu", "leaky_relu", "elu", "gelu", "selu", "silu", "celu", "mish", "relu6"),
    *("tanh", "hard_tanh", "sigmoid", "softplus", "soft_sign", "identity"),
)
_RATE = 0.01
_CHECKED = 1024  # rows on which the trained network is checked


@pytree
class MLP(Classifier):
    """A trained network.

    Attributes:
        scale: The standard deviations by which the centred columns are divided on the way in.
        layers: For each layer, its weights (inputs, outputs) and biases. Two classes have one
            output: the log odds of the second.
        loss_history: The mean penalised log loss during each epoch.
    """

    scale: Array
    layers: Layers
    loss_history: Array
    activation: str | Activation = static()

    @property
    def mean(self) -> Array:
        return self.origin.value

    @property
    def n_parameters(self) -> int:
        """The number of weights, biases included."""
        return sum((W.shape[-2] + 1) * W.shape[-1] for W, _ in self.layers)

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(W.shape[-1] for W, _ in self.layers[:-1])

    def _log_scores(self, Z: jax.Array) -> jax.Array:
        scores = _forward(self.layers, self.activation, Z / self.scale[None, :])
        return jnp.where((self.counts > 0)[:, None], scores, -jnp.inf)

    def _closure(self) -> Closure | None:
        own = self.activation
        return (
            None
            if isinstance(own, str)
            else closure_of(own, "activation", (1, max(self.hidden, default=1)))
        )

    def _shape(self) -> dict[str, Any]:
        return Classifier._shape(self) | {"hidden": self.hidden}

    def _summary(self) -> list[str]:
        name = getattr(self.activation, "__name__", self.activation)
        sizes = [(*W.shape, W.size + b.size) for W, b in self.layers]
        layers = [*(f"hidden {j + 1}" for j in range(len(self.hidden))), "output"]
        title = f"{plural(self.n_parameters, 'weight')}, {name} activation"
        return [
            self._title("Multilayer perceptron"),
            table(title, sizes, layers, ["inputs", "units", "weights"]),
            f"Loss {self.loss_history[0]:.4f} in the first of "
            f"{plural(len(self.loss_history), 'epoch')}, {self.loss_history[-1]:.4f} in the last",
        ]


def mlp(
    X: Data,
    y: Data,
    *,
    hidden: int | Sequence[int] = (32,),
    activation: str | Activation = jax.nn.relu,
    alpha: Any = 1.0,
    learning_rate: Any = None,
    optimizer: Any = None,
    epochs: int | None = None,
    batch_size: int = 512,
    weights: Data = None,
    n_classes: int | None = None,
    key: Any = 0,
) -> MLP:
    """Train a network on standardised columns, minimising the log loss plus α/2 Σ W².

    Training is unrolled, so the fit is differentiable in `X`, `weights`, `alpha` and
    `learning_rate`, and a reverse gradient needs memory for every step. Weights equal repeated
    rows exactly only where all rows fit in one batch.

    Args:
        X: Observations, shape (n, p), in any units.
        y: A class label for each row.
        hidden: The number of units in each hidden layer.
        activation: A function such as `jax.nn.tanh`, or its name.
        alpha: The ridge penalty against the summed loss, as in `logistic`. Biases are free.
        learning_rate: By default 0.01. It falls to 0 over the last half of the training.
        optimizer: By default Adam. A constructor such as `optax.adamw` gets that schedule, and
            compiles once; a finished optimiser such as `optax.sgd(0.1)` is used as it is.
        epochs: Passes over the data: by default 80, or more if that makes under 200 steps.
        batch_size: The most rows in one step.
        weights: How many times each row was seen.
        n_classes: K, if `y` holds class indices; a traced `y` must.
        key: Seeds the starting weights and the batches.

    Example:
        >>> X, y = jmva.datasets.breast_cancer()
        >>> jmva.mlp(X, y, hidden=(4, 8, 4)).n_parameters
        205
    """
    sample = read_classified(X, y, weights=weights, n_classes=n_classes)
    n, p = sample.shape
    units = hidden if isinstance(hidden, Sequence | np.ndarray) else (hidden,)
    units = tuple(options.integer("Each layer of hidden", size) for size in units)
    batches = -(-n // options.integer("batch_size", batch_size))
    K = len(sample.names.classes or ())
    sizes = (p, *units, 1 if K == 2 else K)
    count = sum(a * b for a, b in itertools.pairwise(sizes))
    require_memory(5 * count, f"A network of {count:,} weights", "Use smaller hidden layers.")
    activation, optimizer = _read_activation(activation), _read_optimizer(optimizer, learning_rate)
    rate = _RATE if learning_rate is None else learning_rate
    return boundary.fit(
        _mlp,
        sample,
        closure=_closure(activation, optimizer, sizes),
        sizes=sizes,
        activation=activation,
        optimizer=optimizer,
        epochs=max(80, -(-200 // batches)) if epochs is None else options.integer("epochs", epochs),
        batches=batches,
        alpha=options.number("alpha", alpha),
        rate=options.number("learning_rate", rate, positive=True),
        key=options.key(key),
    )


def _read_activation(activation: Any) -> str | Activation:
    if not callable(activation):
        return options.choice("activation", activation, _NAMED)
    return next((name for name in _NAMED if getattr(jax.nn, name) is activation), activation)


def _read_optimizer(optimizer: Any, learning_rate: Any) -> Any:
    if isinstance(optimizer, optax.GradientTransformation):
        if learning_rate is not None:
            raise FitError(
                "This optimizer has a learning rate of its own. Leave learning_rate out, or pass "
                "the constructor, such as optimizer=optax.adam."
            )
    elif optimizer is not None and not callable(optimizer):
        raise FitError(f"optimizer must come from Optax, such as optax.adamw, not {optimizer!r}.")
    return optimizer or optax.adam


def _closure(
    activation: str | Activation, optimizer: Any, sizes: tuple[int, ...]
) -> Closure | None:
    """What the caller's own activation and optimiser read from outside themselves."""
    if isinstance(activation, str) and optimizer is optax.adam:
        return None

    def train(X: jax.Array) -> Any:
        layers = tuple((jnp.ones(shape), jnp.ones(shape[1])) for shape in itertools.pairwise(sizes))
        made = _made(optimizer, 1.0, 1)
        return _step(lambda w: _forward(w, activation, X).sum(), made, layers, made.init(layers))

    return closure_of(train, "The activation or optimizer", (1, sizes[0]))


def _mlp(
    rows: Rows,
    sizes: tuple[int, ...],
    activation: str | Activation,
    optimizer: Any,
    epochs: int,
    batches: int,
    alpha: jax.Array,
    rate: jax.Array,
    key: jax.Array,
) -> MLP:
    sums, counts = accumulate(ungrouped(rows), "diagonal"), class_counts(rows)
    n, total = rows.shape[0], counts.sum()
    origin = sums.origin + sums.centre
    scale, _ = column_scale(sums.scatter / (total - 1), sums.grain)
    rows, inverse = rows - origin, 1 / scale  # dividing would be a sixth of each step
    start_key, batch_key = jax.random.split(options.as_key(key))
    start = _initial(start_key, sizes, rows.dtype)
    optimizer = _made(optimizer, rate, epochs * batches)

    def penalised(layers: Layers, scores: jax.Array, batch: Block) -> jax.Array:
        log_proba = jax.nn.log_softmax(jnp.where((counts > 0)[:, None], scores, -1e9), axis=0)
        misfit = total_loss(log_proba, batch)
        return (batches * misfit + alpha / 2 * sum(jnp.vdot(W, W) for W, _ in layers)) / total

    def learn(state: Any, batch: Block) -> tuple[Any, jax.Array]:
        def loss(layers: Layers) -> jax.Array:
            return penalised(layers, _forward(layers, activation, batch.X), batch)

        return _step(loss, optimizer, *state)

    def standardised(batch: Block) -> Block:
        return batch._replace(X=batch.X * inverse[None, :])

    def epoch(state: Any, offsets: jax.Array) -> tuple[Any, jax.Array]:
        # Sorting is slow, so instead of shuffling, cut the rows into runs of one row for each
        # batch, and enter each run at a random place. Sorted data then mixes as well as any.
        def batch(state: Any, t: jax.Array) -> tuple[Any, jax.Array]:
            index = jnp.arange(len(offsets)) * batches + (offsets + t) % batches
            return learn(state, standardised(rows.one_in(batches, index).whole()))

        return lax.scan(batch, state, jnp.arange(batches))

    state = start, optimizer.init(start)
    if batches == 1:
        whole = standardised(rows.whole())
        (layers, _), losses = lax.scan(lambda state, _: learn(state, whole), state, length=epochs)
    else:
        # As many are drawn as padded rows would need, so that padding changes no batch.
        shape = epochs, -(-buffers.padded_length(n) // batches)
        offsets = jax.random.randint(batch_key, shape, 0, batches, jnp.int32)
        (layers, _), losses = lax.scan(epoch, state, offsets[:, : -(-n // batches)])
    history = losses.reshape(epochs, batches).mean(axis=1)
    # The history does not see the last step, which a short run can diverge in.
    sample = standardised(rows.thinned(_CHECKED).whole())
    sample = sample._replace(w=ratio(sample.w * total / batches, sample.w.sum()))
    both = jax.tree.map(lambda *parts: jnp.stack(parts), start, layers)
    scores = jax.vmap(lambda layers: _forward(layers, activation, sample.X))(both)
    first, last = jax.vmap(penalised, (0, 0, None))(both, scores, sample)
    highest = 3 * jnp.maximum(first, losses.ravel()[0]) + 1
    diverged = ~(jnp.maximum(history[-1], last) <= highest)
    P = jax.nn.softmax(scores[1], axis=0)
    constant = jnp.ptp(P, axis=1).max() < 1e-3
    flags = flag(Status.DIVERGED, diverged) | flag(Status.NOTHING_LEARNED, constant)
    return MLP(
        origin=origin,
        counts=counts,
        scale=scale,
        layers=layers,
        loss_history=history,
        activation=activation,
        report=(sums.check() | check_classes(counts) | flags).report(),
    )


def _made(optimizer: Any, rate: Any, steps: int) -> optax.GradientTransformationExtraArgs:
    if not isinstance(optimizer, optax.GradientTransformation):
        made = optimizer(lambda t: rate * jnp.minimum(1, 2 * (1 - t / (steps + 0 * rate))))
        # Adam treats each weight alone, so one vector of them all does as well, in fewer loops.
        optimizer = optax.flatten(made) if optimizer is optax.adam else made
    return optax.with_extra_args_support(optimizer)


def _step(loss: Any, optimizer: Any, layers: Layers, state: Any) -> tuple[Any, jax.Array]:
    value, grad = jax.value_and_grad(loss)(layers)
    # Adam takes the root of a squared gradient, which has no derivative where a unit is dead.
    grad = jax.tree.map(lambda g: jnp.where(g == 0, jnp.finfo(g.dtype).tiny ** 0.25, g), grad)
    updates, state = optimizer.update(grad, state, layers, value=value, grad=grad, value_fn=loss)
    return (optax.apply_updates(layers, updates), state), value


def _initial(key: jax.Array, sizes: tuple[int, ...], dtype: Any) -> Layers:
    """Random weights in mirrored pairs, so that a ReLU network starts almost linear.

    relu(a) - relu(-a) = a, so no layer starts dead, however narrow (Balduzzi et al., 2017).
    """
    shapes = list(itertools.pairwise(sizes))
    # One draw compiles much faster than many; in float32, it is the same in either precision.
    draws = jax.random.uniform(key, (2, sum(a * b for a, b in shapes)), jnp.float32, -1, 1)
    layers, used = [], 0
    for depth, (inputs, outputs) in enumerate(shapes):
        W, noise = (
            draws[:, used : used + inputs * outputs].reshape(2, inputs, outputs).astype(dtype)
        )
        used += inputs * outputs
        if depth > 0:
            W = jnp.stack([W, -W], axis=1).reshape(-1, outputs)[:inputs]
        if depth < len(shapes) - 1:
            W = jnp.stack([W, -W], axis=2).reshape(inputs, -1)[:, :outputs] + noise / 4
            W /= jnp.linalg.norm(W, axis=0, keepdims=True)
        else:  # a random output that points the wrong way would be undone by shrinking every layer
            W = jnp.zeros_like(W)
        layers.append((W, jnp.zeros(outputs, dtype)))
    return tuple(layers)


def _forward(layers: Layers, activation: str | Activation, Z: jax.Array) -> jax.Array:
    """Class scores, shape (K, m)."""
    activate = getattr(jax.nn, activation) if isinstance(activation, str) else activation
    for W, b in layers[:-1]:
        Z = activate(Z @ W + b[None, :])
    W, b = layers[-1]
    scores = (Z @ W + b[None, :]).T
    return jnp.vstack([jnp.zeros_like(scores), scores]) if len(scores) == 1 else scores
