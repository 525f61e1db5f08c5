"""Φ_θ(x) = (θ_j x_j): the sparse mean (10), and linear regression (section 3.1.1)."""

import math
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import kernel
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.streams import Streams
from adaptive_features.core.variants import BuiltIn, at_indices
from adaptive_features.models.diagonal.compiled_flow import compile_closed_form
from adaptive_features.models.diagonal.fixed_basis import Coordinates
from adaptive_features.models.diagonal.flow import DiagonalFlow
from adaptive_features.models.diagonal.objectives import Objective, sequence_objective
from adaptive_features.training.flow.integrator import Head
from adaptive_features.training.flow.runge_kutta import runge_kutta

TILE = 131_072  # entries of X


class Sparse(BuiltIn):
    """A sparse vector, learned by over-parameterised linear regression, (10)."""

    replaceable: ClassVar[tuple[str, ...]] = ("truth", "noise")

    d: int | None = Field(None, ge=1, description="dimension; unset: 2n")
    s: int = Field(5, ge=1, description="number of non-zero entries of w*")
    signal: float = Field(1, gt=0, le=1e6, description="size of those entries; signs alternate")
    alpha: float | None = Field(None, ge=1e-100, description="start of θ; unset: d^−½")
    c: float = Field(1, gt=0, description="training ends at t* = c·log n")

    def truth(self, j: Array) -> Array:
        """w*_j, for j = 1 … d."""
        return np.where(j <= self.s, self.signal * (-1.0) ** (j - 1), 0)

    def dimension(self, n: int) -> int:
        return self.d or 2 * n

    def default_time(self, n: int) -> tuple[float, float, int]:
        return 0.01, self.c * math.log(max(n, 2)), 40

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        if "truth" in self.own_methods():
            at_indices("truth", self.truth, self.dimension(n))
        elif self.s > self.dimension(n):
            raise UserError(f"s={self.s} exceeds the dimension d={self.dimension(n)}")

    def new_run(self, loss: str, n: int, streams: Streams) -> Problem:
        d = self.dimension(n)
        truth = at_indices("truth", self.truth, d)
        coordinates = Coordinates(np.full(d, self.alpha**2 if self.alpha else 1 / d), truth)
        if loss == "empirical":
            x = streams.data("inputs").standard_normal((n, d))
            used = np.flatnonzero(truth).max(initial=0) + 1
            y = x[:, :used] @ truth[:used] + self.label_noise(streams, n)
            return RegressionFlow(coordinates, LinearSamples(x, y))
        noise_scale = self.sigma / math.sqrt(n) if loss == "sequence" else 0.0
        objective = sequence_objective(truth, noise_scale, streams.data("noise"))
        return DiagonalFlow(coordinates, objective)

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        d = self.dimension(n)
        entries = n * d if loss == "empirical" else 0
        return Cost(1e-3 + 4e-8 * (steps * d + entries), 100 * steps * d + 16 * entries, d)

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        rows = (batch or n) if loss == "empirical" else 0
        return Cost(1e-5 + 6e-10 * rows * self.dimension(n), 0, 3 * self.dimension(n))

    def compile(self) -> None:
        run = Sparse(s=1).new_run("empirical", 2, Streams(0, "empirical", 2, 0))
        run.solve(np.arange(2.0), 1e-3)
        run.velocity(run.start)
        compile_closed_form()


class RegressionFlow(DiagonalFlow):
    objective: "LinearSamples"

    def head(self, times: Array, rtol: float, atol: float) -> Head:
        samples = self.objective
        return lambda states: _follow(states, times, rtol, atol, (self.lam, samples.x, samples.y))


class LinearSamples(Objective):
    """The empirical loss of f(x) = ⟨w, x⟩."""

    def __init__(self, x: Array, y: Array) -> None:
        self.x, self.y, self.samples = x, y, len(y)

    def within(self, tolerance: float) -> Objective:
        """Reading X is the whole cost, and single precision moves the path by about 1e-7."""
        return LinearSamples(self.x.astype(np.float32), self.y) if tolerance > 1e-8 else self

    def batch_descent(self, f: Array, batch: Array) -> Array:
        return _correlate_residuals(self.x[batch], self.y[batch], f)

    def descent(self, f: Array) -> Array:
        return _correlate_residuals(self.x, self.y, f)

    def loss(self, f: Array) -> float:
        return 0.5 * np.mean((self.y - self.x @ f) ** 2)


@kernel
def _follow(
    states: Array, times: Array, rtol: float, atol: float, arguments: Any
) -> tuple[int, float]:
    return runge_kutta(_velocity, arguments, states, times, rtol, atol, 150.0)


@kernel
def _velocity(state: Array, arguments: Any, out: Array) -> None:
    """The velocity of `DiagonalFlow` at depth 0."""
    lam, x, y = arguments
    for j in range(state.size):
        out[j] = lam[j] * state[j] * math.sqrt(1 + state[j] ** 2)
    descent = _correlate_residuals(x, y, out)
    for j in range(state.size):
        out[j] = math.sqrt(1 + state[j] ** 2) * descent[j]


@kernel
def _correlate_residuals(x: Array, y: Array, w: Array) -> Array:
    """Xᵀ(y − Xw)/n. The second product finds each tile of X still in the cache."""
    descent, w, rows = np.zeros(w.size), w.astype(x.dtype), max(TILE // w.size, 4)
    for first in range(0, y.size, rows):
        tile = x[first : first + rows]
        descent += (y[first : first + rows] - tile @ w).astype(x.dtype) @ tile
    return descent / y.size
