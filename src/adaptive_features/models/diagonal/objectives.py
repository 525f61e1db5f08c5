"""Losses that are quadratic in the coefficients f of a fixed basis: ½ fᵀGf − hᵀf."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg

from adaptive_features.core.arrays import Array
from adaptive_features.models.diagonal import cosine

KEPT_DESIGN = 20_000_000  # entries; minibatches from a larger design are computed anew


class Objective(ABC):
    is_indefinite = False
    samples = 0

    def batch_descent(self, f: Array, batch: Array) -> Array:
        raise NotImplementedError("this loss has no samples")

    def quick_loss(self, f: Array) -> float:
        return self.loss(f)

    def within(self, tolerance: float) -> "Objective":
        """An objective that may be faster, and whose flow agrees with this one's within the
        tolerance.
        """
        return self

    def dense_equations(self) -> tuple[Array, Array] | None:
        """G and h, if G is best kept as a matrix."""
        return None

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


class GramObjective(Objective):
    """An objective that holds h, and can multiply by G."""

    @abstractmethod
    def normal_equations(self) -> tuple[Callable[[Array], Array], Array]:
        """The map f ↦ Gf, and h."""

    @cached_property
    def _prepared(self) -> tuple[Callable[[Array], Array], Array]:
        return self.normal_equations()

    def descent(self, f: Array) -> Array:
        product, correlations = self._prepared
        return correlations - product(f)


class CosineSamples(GramObjective):
    """The empirical loss of the first `size` cosines on the samples (x, y)."""

    def __init__(self, x: Array, y: Array, size: int) -> None:
        self.x, self.y, self.size, self.samples = x, y, size, len(y)

    @cached_property
    def _design(self) -> Array:
        return cosine.design(self.x, np.arange(1, self.size + 1))

    def batch_descent(self, f: Array, batch: Array) -> Array:
        kept = self.samples * self.size <= KEPT_DESIGN
        rows = (
            self._design[batch]
            if kept
            else cosine.design(self.x[batch], np.arange(1, self.size + 1))
        )
        return (self.y[batch] - rows @ f) @ rows / len(batch)

    def quick_loss(self, f: Array) -> float:
        return float(self.y @ self.y / self.samples - f @ (self._prepared[1] + self.descent(f))) / 2

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The cosine moments of the inputs, and h."""
        inputs, labels = cosine.moments(
            self.x, np.stack([np.ones(len(self.x)), self.y]), 2 * self.size - 1
        )
        return inputs, cosine.normalisers(self.size) * labels[: self.size]

    def normal_equations(self) -> tuple[Callable[[Array], Array], Array]:
        return cosine.gram_product(self._moments[0]), self._moments[1]

    def dense_equations(self) -> tuple[Array, Array] | None:
        small = self.size <= cosine.DENSE_LIMIT
        return (cosine.gram_matrix(self._moments[0]), self._moments[1]) if small else None

    def loss(self, f: Array) -> float:
        predictions = self._design @ f
        return 0.5 * np.mean((self.y - predictions) ** 2)


class DesignSamples(GramObjective):
    """The empirical loss in any basis, whose values have a row for each sample."""

    def __init__(self, design: Array, y: Array) -> None:
        self.design, self.y, self.samples = design, y, len(y)
        self.correlations = y @ design / len(y)

    @cached_property
    def _gram(self) -> Array | None:
        """Unless two products with the design cost less than one with G."""
        is_small = self.design.shape[1] <= max(2 * self.samples, 64)
        return self.design.T @ self.design / self.samples if is_small else None

    def normal_equations(self) -> tuple[Callable[[Array], Array], Array]:
        if self._gram is not None:
            return self._gram.dot, self.correlations
        return lambda f: self.design @ f @ self.design / self.samples, self.correlations

    def dense_equations(self) -> tuple[Array, Array] | None:
        return None if self._gram is None else (self._gram, self.correlations)

    def batch_descent(self, f: Array, batch: Array) -> Array:
        rows = self.design[batch]
        return (self.y[batch] - rows @ f) @ rows / len(batch)

    def loss(self, f: Array) -> float:
        return 0.5 * np.mean((self.y - self.design @ f) ** 2)


class CorrectedSequence(GramObjective):
    """A sequence loss whose Gram matrix fluctuates as the empirical one does: h = Gf* + noise."""

    def __init__(self, input_moments: Array, truth: Array, noise: Array) -> None:
        self.gram = cosine.gram_matrix(input_moments)
        self.correlations = self.gram @ truth + noise
        _, failure = linalg.lapack.dpotrf(self.gram)  # Cholesky fails unless G is positive definite
        self.is_indefinite = failure != 0

    def normal_equations(self) -> tuple[Callable[[Array], Array], Array]:
        return self.gram.dot, self.correlations

    def dense_equations(self) -> tuple[Array, Array]:
        return self.gram, self.correlations

    def loss(self, f: Array) -> float:
        return float(0.5 * f @ self.gram @ f - self.correlations @ f)


def sequence_objective(truth: Array, noise_scale: float, rng: np.random.Generator) -> Sequence:
    """Observe (6): every coefficient plus independent noise."""
    return Sequence(truth + noise_scale * rng.standard_normal(len(truth)))
