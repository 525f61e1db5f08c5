"""The flows (10), (12) and (15), in which f_j = β_j θ_j b_j^D and the weight is (θ_j b_j^D)².

The conservation laws (40), θ² − β² = λ and b² − Dβ² = b0², leave one unknown for each
coordinate. The state is u, with β = √λ sinh u and θ = √λ cosh u, so u′ = b^D (h − Gf).
"""

from dataclasses import replace

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import Spectrum
from adaptive_features.core.integrator import Path
from adaptive_features.families.fixed_basis import Coordinates, FixedBasisFlow
from adaptive_features.families.objectives import Objective, Sequence


class DiagonalFlow(FixedBasisFlow):
    def __init__(
        self, coordinates: Coordinates, objective: Objective, depth: int = 0, b0: float = 1.0
    ) -> None:
        super().__init__(coordinates, objective)
        self.lam, self.depth, self.b0 = coordinates.weights, depth, b0
        self.half_lam = self.lam / 2

    def _beta_squared(self, u: Array) -> Array:
        return self.lam * np.sinh(u) ** 2

    def _b_squared(self, beta_squared: Array) -> Array:
        return self.b0**2 + self.depth * beta_squared

    def _gain_and_coefficients(self, u: Array) -> tuple[Array | float, Array]:
        """b^D and f."""
        if self.depth == 0:
            return 1.0, self.half_lam * np.sinh(2 * u)
        sinh = np.sinh(u)
        squared = sinh * sinh
        gain = self._b_squared(self.lam * squared) ** (self.depth / 2)
        return gain, gain * self.lam * sinh * np.sqrt(1 + squared)

    def coefficients(self, states: Array) -> Array:
        return self._gain_and_coefficients(states)[1]

    def velocity(self, state: Array) -> Array:
        gain, f = self._gain_and_coefficients(state)
        return gain * self.objective.descent(f) if self.depth else self.objective.descent(f)

    def jacobian_diagonal(self, state: Array) -> Array:
        beta_squared = self._beta_squared(state)
        theta_squared, b_squared = self.lam + beta_squared, self._b_squared(beta_squared)
        through_b = self.depth**2 * theta_squared * beta_squared / b_squared
        return -(b_squared**self.depth) * (theta_squared + beta_squared + through_b)

    def solve(self, times: Array, tolerance: float) -> Path:
        if not isinstance(self.objective, Sequence):
            return super().solve(times, tolerance)
        # The coordinates are independent, so any split gives the same paths. Those with z = 0
        # never move, and the many that keep their speed need none of the others' short steps.
        z = self.objective.z
        steady = self._keeps_speed(z, times[-1]) if self.depth else np.zeros(len(z), dtype=bool)
        if z.all() and not steady.any():
            return super().solve(times, tolerance)
        states = np.zeros((len(times), len(z)))
        for group in filter(np.any, (steady & (z != 0), ~steady & (z != 0))):
            space = Coordinates(self.lam[group], self.coordinates.truth[group])
            part = DiagonalFlow(space, Sequence(z[group]), self.depth, self.b0)
            path = FixedBasisFlow.solve(part, times, tolerance)
            if path.status != "ok":
                return Path(states, path.status)
            states[:, group] = path.states
        return Path(states)

    def _keeps_speed(self, z: Array, stop: float) -> Array:
        """Whether b^D and z − f would stay near their starts, if u went on at its first speed."""
        first_gain = self.b0**self.depth
        gain, f = self._gain_and_coefficients(np.minimum(np.abs(z) * first_gain * stop, 20))
        return (gain < 1.2 * first_gain) & (f < 0.3 * np.abs(z))

    def closed_form(self, times: Array, tolerance: float) -> Array | None:
        if self.depth or not isinstance(self.objective, Sequence):
            return None
        # m = e^(2|u|) − 1 solves a Riccati equation. This form of its solution never cancels.
        z, lam = self.objective.z, self.lam
        a = np.abs(z)
        rate = np.hypot(2 * a, lam)
        steady, fading = lam * (1 + lam / (rate + 2 * a)), 2 * a * (1 + 2 * a / (rate + lam))
        # With x = e^(rate·t) − 1, which is capped where m has long settled.
        x = np.expm1(np.minimum(np.outer(times, rate), 600))
        return np.sign(z) / 2 * np.log1p(4 * a * x / (steady * x + (steady + fading)))

    def weights(self, states: Array) -> Array:
        beta_squared = self._beta_squared(states)
        theta_squared = self.lam + beta_squared
        if self.depth == 0:
            return theta_squared
        return theta_squared * self._b_squared(beta_squared) ** self.depth

    def spectrum(self, states: Array) -> Spectrum:
        spectrum = super().spectrum(states)
        if np.ptp(self.lam) > 0:
            return spectrum
        # With equal λ the weights tie in floating point at small t, while |u| does not.
        return replace(spectrum, ranking=np.abs(states))

    def to_parameters(self, state: Array) -> Array:
        beta, theta = np.sqrt(self.lam) * np.sinh(state), np.sqrt(self.lam) * np.cosh(state)
        return np.concatenate([beta, theta, np.sqrt(self._b_squared(beta**2))])

    def to_state(self, parameters: Array) -> Array:
        return np.arcsinh(parameters[: len(self.lam)] / np.sqrt(self.lam))

    def loss(self, parameters: Array) -> float:
        beta, theta, b = parameters.reshape(3, -1)
        return self.objective.loss(beta * theta * b**self.depth)

    def invariants(self, parameters: Array) -> Array:
        beta, theta, b = parameters.reshape(3, -1)
        return np.concatenate([theta**2 - beta**2, b**2 - self.depth * beta**2])
