"""A two-layer tanh network as a feature map: f(x) = Σ_k β_k tanh(⟨w_k, x⟩ + b_k)/√width."""

import jax.numpy as jnp
import numpy as np

from adaptive_features import FeatureMapModel


class TwoLayer(FeatureMapModel):
    d: int = 4
    width: int = 12

    def inputs(self, rng, count):
        return rng.standard_normal((count, self.d))

    def target(self, x):
        return np.sin(2 * x[:, 0])

    def initialise(self, rng):
        weights = rng.standard_normal((self.d, self.width)) / np.sqrt(self.d)
        return weights, rng.standard_normal(self.width)

    def features(self, theta, x):
        weights, biases = theta
        return jnp.tanh(x @ weights + biases) / np.sqrt(self.width)
