"""What every flow in a fixed orthonormal basis measures: FEM (9) and the risk."""

import copy
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import FeatureError, Spectrum
from adaptive_features.core.problem import Problem, Solution, resolution
from adaptive_features.models.diagonal.objectives import Objective
from adaptive_features.training.flow.integrator import Head, integrate


@dataclass(frozen=True)
class Coordinates:
    """The simulated coordinates, and what stands in for the others."""

    weights: Array  # λ_j
    truth: Array  # f*_j
    tail: float = 0.0  # the truth's energy outside these coordinates
    counts: Array | None = None  # how many coordinates each stands for in FEM
    multiplicity: Array | float = 1.0  # and in the risk
    sentinels: Array | None = None  # indices whose weights bound those of omitted coordinates
    # False where a variant's weight is 0. Such a coordinate observes nothing, so it never moves.
    is_present: Array | None = None

    def where_present(self, values: Array) -> Array:
        """The values, with 0 for each coordinate of weight 0 along their last axis."""
        return values if self.is_present is None else values * self.is_present


class FixedBasisFlow(Problem):
    def __init__(self, coordinates: Coordinates, objective: Objective) -> None:
        self.coordinates, self.objective = coordinates, objective
        self.start, self.samples = np.zeros(len(coordinates.weights)), objective.samples

    def descent(self, f: Array, batch: Array | None) -> Array:
        return (
            self.objective.descent(f) if batch is None else self.objective.batch_descent(f, batch)
        )

    @abstractmethod
    def predictor(self, parameters: Array) -> Array:
        """The coefficients f, from the literal parameters."""

    def loss(self, parameters: Array) -> float:
        return self.objective.loss(self.predictor(parameters))

    def loss_and_gradient(self, parameters: Array) -> tuple[float, Array]:
        return self.objective.quick_loss(self.predictor(parameters)), self.gradient(parameters)

    def smallest_scale(self) -> float:
        """The size of the state at which the flow first turns."""
        return 1

    @abstractmethod
    def weights(self, states: Array) -> Array:
        """The feature weights."""

    @abstractmethod
    def jacobian_diagonal(self, state: Array) -> Array:
        """An approximation that takes G for the identity."""

    @abstractmethod
    def closed_form(self, times: Array, tolerance: float) -> Array | None:
        """The states, where they can be had without stepping all coordinates together."""

    def absolute_tolerance(self, tolerance: float) -> float:
        return float(tolerance / 10 * resolution(self.smallest_scale()))

    def head(self, times: Array, rtol: float, atol: float) -> Head | None:
        """Compiled Runge–Kutta steps with which the integration begins, if this flow has them."""
        return None

    def solve(self, times: Array, tolerance: float) -> Solution:
        if self.objective.is_indefinite:
            blank = np.full((len(times), len(self.start)), np.nan)
            return Solution(blank, status="indefinite", stop_reason="indefinite")
        if (states := self.closed_form(times, tolerance)) is not None:
            return Solution(states)
        atol, flow = self.absolute_tolerance(tolerance), copy.copy(self)
        flow.objective = self.objective.within(tolerance)
        return integrate(
            flow.velocity,
            self.start,
            times,
            rtol=tolerance,
            atol=atol,
            head=flow.head(times, tolerance, atol),
            jacobian=self.jacobian_diagonal,
            diagonal=True,
        )

    def spectrum(self, states: Array) -> Spectrum:
        space = self.coordinates
        weights = space.where_present(self.weights(states))
        return Spectrum(weights, space.truth**2, space.tail, space.counts)

    def feature_error(self, states: Array, eps2: float) -> FeatureError:
        spectrum = self.spectrum(states)
        error = spectrum.error(eps2)
        # Null coordinates below the best threshold cannot change FEM. Above it, leaving them
        # out would flatter the rate.
        sentinels = self.coordinates.sentinels
        if sentinels is not None and np.any(error.threshold <= spectrum.weights[..., sentinels].T):
            raise UserError(
                "the truncation is too small: omitted coordinates learned enough noise to pass "
                "the best threshold. Raise J, or stop earlier."
            )
        return error

    def measure(self, states: Array, error: FeatureError, eps2: float) -> dict[str, Array]:
        misfit = (self.coefficients(states) - self.coordinates.truth) ** 2
        inside = np.sum(misfit * self.coordinates.multiplicity, axis=-1)
        return {"risk": inside + self.coordinates.tail}
