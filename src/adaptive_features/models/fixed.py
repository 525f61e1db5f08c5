"""Fixed features Φ = (√λ_j e_j): only β trains, as in (5) and (8)."""

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.flow import Flow
from adaptive_features.core.streams import Streams
from adaptive_features.families.cosine_regression import CosineModel
from adaptive_features.families.fixed_basis import FixedBasisFlow


class Fixed(CosineModel):
    """Kernel gradient flow with fixed features, (5)."""

    c: float = Field(1, gt=0, description="training ends at c/δ*, with δ* the best threshold")

    def default_time(self, n: int) -> tuple[float, float, int]:
        kept, _ = self.initial_optimum(n)
        return 0.5, self.c * max(kept, 2) ** self.gamma, 40

    def flow(self, loss: str, n: int, streams: Streams) -> Flow:
        return FixedFlow(*self.observe(loss, n, streams))


class FixedFlow(FixedBasisFlow):
    """The state is f = √λ β, so f′ = λ (h − Gf)."""

    def velocity(self, state: Array) -> Array:
        return self.coordinates.weights * self.objective.descent(state)

    def jacobian_diagonal(self, state: Array) -> Array:
        return -self.coordinates.weights

    def closed_form(self, z: Array, times: Array) -> Array:
        return -np.expm1(-self.coordinates.weights * times) * z

    def weights(self, states: Array) -> Array:
        return self.coordinates.weights

    def coefficients(self, states: Array) -> Array:
        return states

    def to_parameters(self, state: Array) -> Array:
        return state / np.sqrt(self.coordinates.weights)

    def to_state(self, parameters: Array) -> Array:
        return parameters * np.sqrt(self.coordinates.weights)

    def loss(self, parameters: Array) -> float:
        return self.objective.loss(self.to_state(parameters))
