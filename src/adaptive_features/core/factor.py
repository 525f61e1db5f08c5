"""What a model offers to `scaled_lbfgs`: a least-squares loss in a matrix A = VVᵀ."""

from abc import ABC, abstractmethod

from adaptive_features.core.arrays import Array


class Factor(ABC):
    """The loss is ½‖residuals‖², and the residuals are affine in A. It keeps the current V."""

    v: Array  # d × r
    residuals: Array

    @abstractmethod
    def renew(self) -> Array:
        """Compute the residuals from V alone, which clears their rounding. Return ∂L/∂V."""

    @abstractmethod
    def aim(self, direction: Array) -> tuple[Array, Array]:
        """The a and b for which V + t·direction has the residuals `residuals` + t·a + t²·b."""

    @abstractmethod
    def move(self, step: float) -> Array:
        """Go this far along the direction last aimed at. Return ∂L/∂V there."""
