"""Fixed features Φ = (√λ_j e_j): only β trains, as in (5) and (8)."""

from functools import lru_cache

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.streams import Streams
from adaptive_features.models.diagonal.fixed_basis import FixedBasisFlow
from adaptive_features.models.diagonal.objectives import GramObjective, Sequence
from adaptive_features.models.diagonal.truncation import SEPARABLE_LOSSES, TruncatedModel
from adaptive_features.training.flow.linear import MAX_DIMENSION, solve_linear_flow


class Fixed(TruncatedModel):
    """Kernel gradient flow with fixed features, (5)."""

    c: float = Field(1, gt=0, description="training ends at c/δ*, with δ* the best threshold")

    def default_time(self, n: int) -> tuple[float, float, int]:
        if self.is_finite_variant():
            flow = self.new_run("population", n, Streams(0, "population", n, 0))
            threshold = float(flow.feature_error(flow.start, self.noise_level(n)).threshold)
            return 0.5, self.c * max(1 / threshold, 4), 40
        kept, _ = self.initial_optimum(n)
        return 0.5, self.c * max(kept, 2) ** self.gamma, 40

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        cost = super().cost(loss, n, steps)
        krylov_space = 8 * MAX_DIMENSION * cost.coefficients * (loss not in SEPARABLE_LOSSES)
        return Cost(cost.seconds / 3, cost.memory + krylov_space, cost.coefficients)

    def new_run(self, loss: str, n: int, streams: Streams) -> Problem:
        return FixedFlow(*self.observe(loss, n, streams))


class FixedFlow(FixedBasisFlow):
    """The state is f = √λ β, so f′ = λ (h − Gf)."""

    def velocity(self, state: Array) -> Array:
        return self.coordinates.weights * self.objective.descent(state)

    def jacobian_diagonal(self, state: Array) -> Array:
        return -self.coordinates.weights

    def closed_form(self, times: Array, tolerance: float) -> Array | None:
        weights = self.coordinates.weights
        if isinstance(self.objective, Sequence):
            return _learned_shares(times.tobytes(), weights.tobytes()) * self.objective.z
        assert isinstance(self.objective, GramObjective)
        (product, correlations), root = self.objective.normal_equations(), np.sqrt(weights)
        beta = solve_linear_flow(
            lambda v: root * product(root * v), root * correlations, times, tolerance
        )
        return None if beta is None else root * beta

    def weights(self, states: Array) -> Array:
        return self.coordinates.weights

    def coefficients(self, states: Array) -> Array:
        return states

    def to_parameters(self, state: Array) -> Array:
        return state / np.sqrt(self.coordinates.weights)

    def to_state(self, parameters: Array) -> Array:
        return parameters * np.sqrt(self.coordinates.weights)

    def predictor(self, parameters: Array) -> Array:
        return self.to_state(parameters)

    def gradient(self, parameters: Array, batch: Array | None = None) -> Array:
        return -self.to_state(self.descent(self.predictor(parameters), batch))


@lru_cache(maxsize=1)
def _learned_shares(times: bytes, weights: bytes) -> Array:
    """1 − exp(−λ_j t), which the runs of a cell share. Bytes, unlike arrays, can be a key."""
    return -np.expm1(-np.outer(np.frombuffer(times), np.frombuffer(weights)))
