"""The estimator for the multilayer perceptron."""

from typing import Any, Self

import numpy as np

from jmva.classification.mlp import mlp
from jmva.core import options
from jmva.core.arrays import Data
from jmva.sklearn.base import Classifier, as_counts, key_of


class MLPClassifier(Classifier):
    """A network trained with Adam by `jmva.mlp`, whose defaults it has. It standardises its input.

    Args:
        hidden_layer_sizes: The number of units in each hidden layer.
        activation: "relu", "tanh", "logistic", "identity", or any that `jmva.mlp` takes.
        alpha: The ridge penalty, against the loss summed over all the rows rather than a batch.
        batch_size: The most rows in one step.
        learning_rate_init: The learning rate, which falls to 0 over the last half of the training.
        max_iter: The number of epochs, all of which are run. By default 80, or more if that makes
            under 200 steps.
        random_state: Seeds the starting weights and the batches.

    Attributes:
        coefs_: With `intercepts_`, each layer's weights, for the columns in their own units.
        loss_curve_: The loss in each epoch. There are also `loss_`, `n_iter_`, `n_layers_`,
            `n_outputs_` and `out_activation_`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (32,),
        activation: Any = "relu",
        *,
        alpha: float = 1.0,
        batch_size: int = 512,
        learning_rate_init: float = 0.01,
        max_iter: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train the network from a new start."""
        table, y = self._classified(X, y)
        weights, factor = as_counts(sample_weight, len(y))
        self.result_ = fit = mlp(
            table,
            y,
            hidden=self.hidden_layer_sizes,
            activation="sigmoid" if self.activation == "logistic" else self.activation,
            alpha=factor * options.number("alpha", self.alpha),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate_init,
            epochs=self.max_iter,
            weights=weights,
            key=key_of(self.random_state),
        )
        self.coefs_, self.intercepts_ = (
            [np.array(x) for x in part] for part in zip(*fit.layers, strict=True)
        )
        self.coefs_[0] /= fit.scale[:, None]
        self.intercepts_[0] -= fit.mean @ self.coefs_[0]
        self.loss_curve_ = fit.loss_history.tolist()
        self.loss_, self.n_iter_ = self.loss_curve_[-1], len(self.loss_curve_)
        self.n_layers_, self.n_outputs_ = 1 + len(fit.layers), len(self.intercepts_[-1])
        self.out_activation_ = "logistic" if self.n_outputs_ == 1 else "softmax"
        return self
