"""The flows (10), (12) and (15), in which f_j = β_j θ_j b_j^D and the weight is (θ_j b_j^D)².

The conservation laws (40), θ² − β² = λ and b² − Dβ² = b0², leave one unknown for each
coordinate. The state is s = β/√λ, so s′ = g·(h − Gf) and f = λ·g·s, with the gain g = θ b^D/√λ.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import Spectrum
from adaptive_features.models.diagonal.compiled_flow import (
    deep_states,
    follow_coupled,
    predictors,
    shallow_states,
)
from adaptive_features.models.diagonal.fixed_basis import Coordinates, FixedBasisFlow
from adaptive_features.models.diagonal.objectives import Objective, Sequence
from adaptive_features.training.flow.integrator import Head


class DiagonalFlow(FixedBasisFlow):
    def __init__(
        self, coordinates: Coordinates, objective: Objective, depth: int = 0, b0: float = 1.0
    ) -> None:
        super().__init__(coordinates, objective)
        self.lam, self.depth, self.b0 = coordinates.weights, depth, float(b0)

    def _b_squared(self, beta_squared: Array) -> Array:
        return self.b0**2 + self.depth * beta_squared

    def _gain_squared(self, s: Array) -> Array:
        squared = s * s
        if self.depth == 0:
            return 1 + squared
        return (1 + squared) * self._b_squared(self.lam * squared) ** self.depth

    def weights(self, states: Array) -> Array:
        return self.lam * self._gain_squared(states)

    def coefficients(self, states: Array) -> Array:
        rows = np.ascontiguousarray(states).reshape(-1, len(self.lam))
        return predictors(rows, self.lam, self.depth, self.b0).reshape(states.shape)

    def velocity(self, state: Array) -> Array:
        gain = np.sqrt(self._gain_squared(state))
        return gain * self.objective.descent(self.lam * state * gain)

    def jacobian_diagonal(self, state: Array) -> Array:
        beta_squared = self.lam * state * state
        theta_squared, b_squared = self.lam + beta_squared, self._b_squared(beta_squared)
        through_b = self.depth**2 * theta_squared * beta_squared / b_squared
        return -(b_squared**self.depth) * (theta_squared + beta_squared + through_b)

    def head(self, times: Array, rtol: float, atol: float) -> Head | None:
        if (dense := self.objective.dense_equations()) is None:
            return None
        layers = self.lam, self.depth, self.b0
        return lambda states: follow_coupled(states, times, rtol, atol, *layers, *dense)

    def closed_form(self, times: Array, tolerance: float) -> Array | None:
        if not isinstance(self.objective, Sequence):
            return None
        if self.depth:
            atol, z = self.absolute_tolerance(tolerance), self.objective.z
            return deep_states(times, tolerance, atol, self.lam, self.depth, self.b0, z)
        moving = np.flatnonzero(self.objective.z)
        moved = shallow_states(times, self.objective.z[moving], self.lam[moving])
        if len(moving) == len(self.lam):
            return moved
        states = np.zeros((len(times), len(self.lam)))
        states[:, moving] = moved
        return states

    def spectrum(self, states: Array) -> Spectrum:
        spectrum = super().spectrum(states)
        if np.ptp(self.lam) > 0 or self.coordinates.is_present is not None:
            return spectrum
        # With equal λ the weights tie in floating point at small t, while |s| does not.
        return replace(spectrum, ranking=np.abs(states))

    def to_parameters(self, state: Array) -> Array:
        beta, theta = np.sqrt(self.lam) * state, np.sqrt(self.lam * (1 + state**2))
        return np.concatenate([beta, theta, np.sqrt(self._b_squared(beta**2))])

    def to_state(self, parameters: Array) -> Array:
        return parameters[: len(self.lam)] / np.sqrt(self.lam)

    def predictor(self, parameters: Array) -> Array:
        beta, theta, b = parameters.reshape(3, -1)
        return beta * theta * b**self.depth if self.depth else beta * theta

    def gradient(self, parameters: Array, batch: Array | None = None) -> Array:
        beta, theta, b = parameters.reshape(3, -1)
        slope = -self.descent(self.predictor(parameters), batch)
        if not self.depth:
            return np.concatenate([slope * theta, slope * beta, np.zeros(len(b))])
        slope *= b ** (self.depth - 1)
        return (slope * np.stack([theta * b, beta * b, self.depth * beta * theta])).ravel()

    def smallest_scale(self) -> float:
        return self.b0 if self.depth else 1

    def unreduced(self) -> "UnreducedDiagonal":
        problem = UnreducedDiagonal(self.coordinates, self.objective, self.depth, self.b0)
        problem.start = self.to_parameters(self.start)
        # At depth 0, b is no parameter.
        problem.penalised = np.repeat([1, 1, self.depth > 0], len(self.lam))
        return problem

    def invariants(self, parameters: Array) -> Array:
        beta, theta, b = parameters.reshape(3, -1)
        return np.concatenate([theta**2 - beta**2, b**2 - self.depth * beta**2])


class UnreducedDiagonal(DiagonalFlow):
    """The state is (β, θ, b) itself."""

    def to_parameters(self, state: Array) -> Array:
        return state

    def to_state(self, parameters: Array) -> Array:
        return parameters

    def weights(self, states: Array) -> Array:
        _, theta, b = np.split(states, 3, axis=-1)
        return (theta * b**self.depth) ** 2

    def coefficients(self, states: Array) -> Array:
        return np.array([self.predictor(state) for state in states])

    def solver_settings(self, times: Array, tolerance: float) -> dict[str, Any]:
        """FEM needs the order of the weights, however far they have decayed."""
        sizes = np.sqrt(self.lam) * np.exp(-min(self.weight_decay * times[-1], 100))
        atol = tolerance * np.concatenate(
            [sizes, sizes, np.full(len(sizes), sizes.max() * self.b0)]
        )
        return super().solver_settings(times, tolerance) | {"atol": atol}

    def spectrum(self, states: Array) -> Spectrum:
        return FixedBasisFlow.spectrum(self, states)
