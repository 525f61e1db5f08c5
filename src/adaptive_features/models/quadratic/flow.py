"""Gradient flow of the rank-r student W = W₁W₂ᵀ, whose matrix is A = WᵀW/m.

C = W₁ᵀW₁ − W₂ᵀW₂ is conserved, so W₂ alone is the state. With M = (W₂ᵀW₂ + C)/m, the network
is A = W₂MW₂ᵀ and the flow is W₂′ = −2 S W₂ M, where S = ∂L/∂A.
"""

import copy
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import FeatureError, Spectrum
from adaptive_features.core.problem import Factor, Problem, Solution, resolution
from adaptive_features.models.quadratic import theory
from adaptive_features.models.quadratic.losses import MatrixLoss
from adaptive_features.models.quadratic.tangent_features import tangent_spectrum
from adaptive_features.training.flow.integrator import integrate

FITTED = 1e-8  # training loss, relative to that of f = 0
STATIONARY = 1e-3  # relative change of A and of the loss while t doubles
SADDLE = 100


def has_dense_jacobian(d: int, rank: int) -> bool:
    return d <= 48 and d * rank <= 1200


@dataclass(frozen=True)
class Stopping:
    early: bool = True
    budget: float = math.inf  # evaluations of the velocity


class QuadraticFlow(Problem):
    def __init__(
        self, teacher: Array, w1: Array, w2: Array, objective: MatrixLoss, stopping: Stopping
    ) -> None:
        self.teacher, self.objective, self.stopping = teacher, objective, stopping
        self.m, self.shape = len(w1), w2.shape
        self.imbalance = w1.T @ w1 - w2.T @ w2
        self.start, self.fitted = w2.ravel(), FITTED * stopping.early
        self.evaluations, self.samples = 0, objective.samples
        self.checked: tuple[Array, float] | None = None
        self.literal_start, self.is_reduced = np.append(w1, w2), True

    def unreduced(self) -> Self:
        problem = copy.copy(self)
        problem.start, problem.is_reduced = self.literal_start, False
        return problem

    def mixing(self, w2: Array) -> Array:
        return (w2.mT @ w2 + self.imbalance) / self.m

    def layers(self, states: Array) -> tuple[Array, Array]:
        """W₂ and M."""
        rows = states.reshape(*states.shape[:-1], -1, self.shape[1])
        if self.is_reduced:
            return rows, self.mixing(rows)
        return rows[..., self.m :, :], rows[..., : self.m, :].mT @ rows[..., : self.m, :] / self.m

    def matrices(self, states: Array) -> Array:
        w2, mixing = self.layers(states)
        return w2 @ mixing @ w2.mT

    def velocity(self, state: Array) -> Array:
        self.evaluations += 1
        w2 = state.reshape(self.shape)
        return -2 * self.objective.gradient_times(w2, self.mixing(w2)).ravel()

    def jacobian(self, state: Array) -> Array:
        """Exact: each factor of S·W₂·M differentiated along every entry of W₂."""
        (d, rank), w2 = self.shape, state.reshape(self.shape)
        mixing, projector = self.mixing(w2), w2 @ w2.T / self.m
        mixed = w2 @ mixing
        gradient = self.objective.gradient(mixed @ w2.T)
        at_fixed_mixing = theory.symmetric_outer(np.eye(d), mixed)
        matrix_changes = at_fixed_mixing + theory.symmetric_outer(projector, w2)
        jacobian = -at_fixed_mixing.T @ self.objective.curvature(matrix_changes)

        # The rest vanishes with S. Axes: row and column of the velocity, then of the entry.
        rest = jacobian.reshape(d, rank, d, rank)
        rest -= np.einsum("ji,ba->jbia", 2 * gradient, mixing)
        rest -= np.einsum("ja,ib->jbia", 2 / self.m * gradient @ w2, w2)
        rest[:, range(rank), :, range(rank)] -= 2 * gradient @ projector
        return jacobian

    def solve(self, times: Array, tolerance: float) -> Solution:
        self.evaluations, self.checked = 0, None
        return integrate(
            self.velocity,
            self.start,
            times,
            rtol=tolerance,
            atol=tolerance * resolution(np.abs(self.start).max()),
            jacobian=self.jacobian,
            matrix_free=not has_dense_jacobian(*self.shape),
            stop=self.reason_to_stop,
        )

    def reason_to_stop(self, state: Array) -> str | None:
        matrix = self.matrices(state)
        loss = self.objective.value(matrix)
        previous, self.checked = self.checked, (matrix, loss)
        if self.stopping.early and loss < FITTED * self.objective.value(0 * matrix):
            return "fitted"
        if self.stopping.early and previous is not None:
            moved = np.linalg.norm(matrix - previous[0]) / np.linalg.norm(matrix)
            settled = moved < STATIONARY and previous[1] - loss < STATIONARY * loss
            if settled and not self._is_near_saddle(matrix):
                return "stationary"
        return "budget" if self.evaluations > self.stopping.budget else None

    def _is_near_saddle(self, matrix: Array) -> bool:
        """The flow can rest for long where one of the r components has all but vanished.

        At a minimum, no direction offers a descent much steeper than the weakest component is
        large, or that component would turn towards it.
        """
        if self.weight_decay:  # A is quartic in the parameters, so such a component never returns
            return False
        weakest = np.linalg.eigvalsh(matrix)[-self.shape[1]]
        return bool(-np.linalg.eigvalsh(self.objective.gradient(matrix))[0] > SADDLE * weakest)

    def is_stuck(self, path: Solution) -> bool:
        return self.stopping.early and path.stop_reason in ("horizon", "budget")

    def spectrum(self, states: Array) -> Spectrum:
        distinct, positions = np.unique(states, axis=0, return_inverse=True)
        each = [tangent_spectrum(*self.layers(state), self.m, self.teacher) for state in distinct]
        return Spectrum.stack([each[position] for position in positions])

    def measure(self, states: Array, error: FeatureError, eps2: float) -> dict[str, Array]:
        matrices = self.matrices(states)
        return {
            "risk": theory.squared_norm(matrices - self.teacher),
            "training_loss": np.array([self.objective.value(matrix) for matrix in matrices]),
        }

    def coefficients(self, states: Array) -> Array:
        return theory.l2_coordinates(self.matrices(states))

    def _factors(self, parameters: Array) -> tuple[Array, Array]:
        rows = parameters.reshape(-1, self.shape[1])
        return rows[: self.m], rows[self.m :]

    def to_parameters(self, state: Array) -> Array:
        """W₁ is known up to a rotation of the neurons, which changes nothing."""
        if not self.is_reduced:
            return state
        w1 = np.zeros((self.m, self.shape[1]))
        w1[: self.shape[1]] = np.linalg.cholesky(self.m * self.mixing(state.reshape(self.shape))).T
        return np.append(w1, state)

    def to_state(self, parameters: Array) -> Array:
        return self._factors(parameters)[1].ravel() if self.is_reduced else parameters

    def loss(self, parameters: Array) -> float:
        w1, w2 = self._factors(parameters)
        return self.objective.value(theory.network_matrix(w1 @ w2.T))

    def _descend(self, parameters: Array, batch: Array | None) -> tuple[float, Array]:
        """With W₁ = √m·QR the network is VVᵀ for V = W₂Rᵀ, and SV gives both gradients."""
        self.evaluations += 1
        w1, w2 = self._factors(parameters)
        q, r = linalg.qr(w1 / math.sqrt(self.m), mode="economic", check_finite=False)
        loss, pulled = self.objective.at_factor(w2 @ r.T, batch)
        return loss, 2 * np.append(q @ (pulled.T @ w2) / math.sqrt(self.m), pulled @ r)

    def gradient(self, parameters: Array, batch: Array | None = None) -> Array:
        return self._descend(parameters, batch)[1]

    def loss_and_gradient(self, parameters: Array) -> tuple[float, Array]:
        return self._descend(parameters, None)

    def factor(self) -> Factor:
        w1, w2 = self._factors(self.literal_start)
        return self.objective.factor(w2 @ np.linalg.qr(w1 / math.sqrt(self.m)).R.T)

    def state_of_factor(self, v: Array) -> Array:
        """The state whose layers have W₁ᵀW₁ = W₂ᵀW₂, the balance that the flow keeps from a small
        start.
        """
        directions, singular_values, _ = np.linalg.svd(v, full_matrices=False)
        sizes = (self.m * singular_values**2) ** 0.25
        return np.append(np.eye(self.m, len(sizes)) * sizes, directions * sizes)

    def invariants(self, parameters: Array) -> Array:
        w1, w2 = self._factors(parameters)
        return (w1.T @ w1 - w2.T @ w2).ravel()
