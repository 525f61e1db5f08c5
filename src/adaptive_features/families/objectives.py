"""Losses that are quadratic in the coefficients f of a fixed basis: ½ fᵀGf − hᵀf."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg

from adaptive_features.bases import cosine
from adaptive_features.core.arrays import Array


class Objective(ABC):
    is_indefinite = False

    @abstractmethod
    def descent(self, f: Array) -> Array:
        """h − Gf, which is minus the gradient."""

    @abstractmethod
    def loss(self, f: Array) -> float: ...


class Sequence(Objective):
    """The sequence loss (7). With z = f* it is the population loss."""

    def __init__(self, z: Array) -> None:
        self.z = z

    def descent(self, f: Array) -> Array:
        return self.z - f

    def loss(self, f: Array) -> float:
        return 0.5 * np.sum((f - self.z) ** 2)


class CosineSamples(Objective):
    """The empirical loss of the first `size` cosines on the samples (x, y)."""

    def __init__(self, x: Array, y: Array, size: int) -> None:
        self.x, self.y = x, y
        moments = cosine.moments(x, np.stack([np.ones(len(x)), y]), 2 * size - 1)
        self.gram_product = cosine.gram_product(moments[0])
        self.correlations = cosine.normalisers(size) * moments[1, :size]

    def descent(self, f: Array) -> Array:
        return self.correlations - self.gram_product(f)

    def loss(self, f: Array) -> float:
        predictions = cosine.design(self.x, np.arange(1, len(f) + 1)) @ f
        return 0.5 * np.mean((self.y - predictions) ** 2)


class CorrectedSequence(Objective):
    """A sequence loss whose Gram matrix fluctuates as the empirical one does: h = Gf* + noise."""

    def __init__(self, input_moments: Array, truth: Array, noise: Array) -> None:
        self.gram = cosine.gram_matrix(input_moments)
        self.correlations = self.gram @ truth + noise
        _, failure = linalg.lapack.dpotrf(self.gram)  # Cholesky fails unless G is positive definite
        self.is_indefinite = failure != 0

    def descent(self, f: Array) -> Array:
        return self.correlations - self.gram @ f

    def loss(self, f: Array) -> float:
        return float(0.5 * f @ self.gram @ f - self.correlations @ f)


def sequence_objective(truth: Array, noise_scale: float, rng: np.random.Generator) -> Sequence:
    """Observe (6): every coefficient plus independent noise."""
    return Sequence(truth + noise_scale * rng.standard_normal(len(truth)))
