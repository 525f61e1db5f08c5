"""Non-parametric regression under Assumption 1, in the cosine basis: truth and observations.

The weights are λ_j = j^−γ. Signal ℓ has the size ℓ^−(p+1)/2 and the index round(ℓ^q).
"""

import math
from abc import abstractmethod
from functools import lru_cache
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator
from pydantic_core import PydanticKnownError
from scipy.special import zeta

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.streams import MAX_COUPLED, Streams, coupled_noise
from adaptive_features.core.variants import (
    BuiltIn,
    at_indices,
    check_orthonormal,
    checked,
    trial_rows,
)
from adaptive_features.models.diagonal import cosine, far_nulls
from adaptive_features.models.diagonal.fixed_basis import Coordinates
from adaptive_features.models.diagonal.objectives import (
    CorrectedSequence,
    CosineSamples,
    DesignSamples,
    Objective,
    Sequence,
    sequence_objective,
)

SMALLEST_WEIGHT = 1e-250  # below it the state's square overflows, so such a weight counts as 0


class CosineModel(BuiltIn):
    replaceable: ClassVar[tuple[str, ...]] = ("truth", "weights", "basis", "noise")
    losses: ClassVar[tuple[str, ...]] = (*Model.losses, "corrected")
    can_couple: ClassVar[bool] = True

    p: float = Field(2, ge=0.1, le=20, description="smoothness: signal ℓ is ℓ^−(p+1)/2")
    q: float = Field(3, ge=1, le=8, description="misalignment: signal ℓ sits at index ℓ^q")
    gamma: float = Field(
        2,
        ge=0,
        le=10,
        description="decay of the weights λ_j = j^−γ; above 1, except in a finite variant",
    )
    J: int | None = Field(None, ge=2, description="truncation; unset: derived from the run")
    cut_truth: bool = Field(False, description="the truth has no signal beyond J")
    tail: Literal["auto", "dropped", "sampled"] = Field(
        "auto", description="coordinates beyond J; auto samples them where J would pass 20,000"
    )

    @field_validator("gamma")
    @classmethod
    def _is_summable(cls, gamma: float) -> float:
        if gamma <= 1 and not cls.is_finite_variant():
            raise PydanticKnownError("greater_than", {"gt": 1})
        return gamma

    # ---- What a variant may replace

    def truth(self, j: Array) -> Array:
        """f*_j, for j = 1 … J."""
        indices, sizes = self.signals(self.signals_within(len(j)))
        truth = np.zeros(len(j))
        truth[indices.astype(int) - 1] = sizes
        return truth

    def weights(self, j: Array) -> Array:
        """λ_j, for j = 1 … J."""
        return j**-self.gamma

    def basis(self, rng: np.random.Generator, count: int) -> Array:
        """The values of J orthonormal functions, with a row for each of `count` random inputs."""
        return cosine.design(rng.random(count), np.arange(1, self.finite_size() + 1))

    @classmethod
    def is_finite_variant(cls) -> bool:
        return bool({"truth", "weights", "basis"} & {*cls.own_methods()})

    @property
    def is_finite(self) -> bool:
        return self.cut_truth or self.is_finite_variant()

    def finite_size(self) -> int:
        if self.J is None:
            raise UserError(
                "with its own `truth`, `weights` or `basis` the model is finite: give it `J`, as "
                "in `J: int = 32`"
            )
        return self.J

    def coordinates(self, size: int) -> Coordinates:
        weights = at_indices("weights", self.weights, size)
        if weights.min() < 0 or weights.max() < SMALLEST_WEIGHT:
            raise UserError(
                "`weights` must not be negative, nor all be 0, but weight "
                f"{weights.argmin() + 1} is {weights.min():g}"
            )
        truth = at_indices("truth", self.truth, size)
        tail = self.energy_beyond(self.signals_within(size))
        if (is_present := weights >= SMALLEST_WEIGHT).all():
            return Coordinates(weights, truth, tail)
        return Coordinates(np.where(is_present, weights, 1), truth, tail, is_present=is_present)

    def _design(self, rng: np.random.Generator, count: int) -> Array:
        return checked("basis", self.basis(rng, count), (count, self.finite_size()))

    def _needs_design(self, near: Coordinates) -> bool:
        """Otherwise the cosines' Gram matrix follows from a few moments of the inputs."""
        return "basis" in self.own_methods() or near.is_present is not None

    def check_mathematics(self, n: int) -> None:
        super().check_mathematics(n)
        if self.is_finite_variant():
            self.coordinates(self.finite_size())
        if "basis" in self.own_methods():
            rows = trial_rows(self.finite_size())
            check_orthonormal(self._design(np.random.default_rng(0), rows))

    # ---- The truth

    def signals(self, count: int) -> tuple[Array, Array]:
        """The indices and sizes of the first signals."""
        rank = np.arange(1.0, count + 1)
        return np.round(rank**self.q), rank ** (-(self.p + 1) / 2)

    def signals_within(self, truncation: int) -> int:
        indices, _ = self.signals(int(truncation ** (1 / self.q)) + 2)
        return int(np.sum(indices <= truncation))

    def energy_beyond(self, count: int) -> float:
        """Σ_{ℓ > count} ℓ^−(p+1), a Hurwitz zeta value."""
        return 0.0 if self.is_finite else float(zeta(self.p + 1, count + 1))

    def detectable_signals(self, n: int) -> int:
        """Signals after these lie well below the noise level."""
        return math.ceil(2 * self.noise_level(n) ** (-1 / (self.p + 1)))

    def initial_optimum(self, n: int) -> tuple[float, float]:
        """The number of features kept at t = 0, and FEM there."""
        return _initial_optimum(self.p, self.q, self.noise_level(n))

    # ---- The truncation, which truncation.py derives

    @abstractmethod
    def truncation(self, loss: str, n: int) -> int:
        """J, the number of coordinates that are simulated one by one."""

    @abstractmethod
    def samples_tail(self, loss: str, n: int) -> bool:
        """Whether a sample of the coordinates beyond J stands in for them."""

    @abstractmethod
    def far_signals(self, n: int) -> int:
        """How many signals a sampled tail simulates."""

    # ---- The observations

    def observe(self, loss: str, n: int, streams: Streams) -> tuple[Coordinates, Objective]:
        size = self.truncation(loss, n)
        near = self.coordinates(size)
        if loss == "empirical":
            return near, self._sample_objective(near, n, streams)
        if loss == "corrected":
            return near, self._corrected_objective(near, n, streams)
        noise_scale = self.sigma / math.sqrt(n) if loss == "sequence" else 0.0
        objective = sequence_objective(near.truth, noise_scale, streams.data("noise"))
        if streams.coupled and loss == "sequence":
            noise = self.coupled_noise(near.truth, n, streams)
            objective = Sequence(near.truth + noise_scale * noise)
        objective = Sequence(near.where_present(objective.z))
        if self.samples_tail(loss, n):
            return self._with_sampled_tail(near, objective.z, noise_scale, n, streams)
        return near, objective

    def coupled_noise(self, truth: Array, n: int, streams: Streams) -> Array:
        """Standard noise that follows the labels of the run's partner, in the signals above all."""
        partner, noise = streams.partner, streams.data("noise").standard_normal(len(truth))
        labels = partner.data("noise").standard_normal(n)
        chosen = np.argsort(-np.abs(truth), kind="stable")[: min(MAX_COUPLED, n)]
        if "basis" in self.own_methods():
            design = self._design(partner.data("inputs"), n)[:, chosen]
            gram, correlations = design.T @ design / n, labels @ design / n**0.5
        else:
            x, scale = partner.data("inputs").random(n), np.where(chosen, 2**0.5, 1)
            inputs, sums = cosine.moments(x, np.stack([np.ones(n), labels]), 2 * chosen.max() + 1)
            # As 2 cos a cos b = cos(a−b) + cos(a+b).
            gram = inputs[np.abs(chosen[:, None] - chosen)] + inputs[chosen[:, None] + chosen]
            gram, correlations = gram * np.outer(scale, scale / 2), n**0.5 * scale * sums[chosen]
        noise[chosen] = coupled_noise(gram, correlations, noise[chosen])
        return noise

    def _sample_objective(self, near: Coordinates, n: int, streams: Streams) -> Objective:
        size = len(near.truth)
        if self._needs_design(near):
            design = self._design(streams.data("inputs"), n)
            y = design @ near.truth + self.label_noise(streams, n)
            return DesignSamples(near.where_present(design), y)
        if "truth" in self.own_methods():
            x = streams.data("inputs").random(n)
            return CosineSamples(
                x, cosine.series(x, near.truth) + self.label_noise(streams, n), size
            )
        return CosineSamples(*self.draw_samples(n, self.signals_within(size), streams), size)

    def draw_samples(self, n: int, simulated: int, streams: Streams) -> tuple[Array, Array]:
        """Inputs, and labels from the whole truth, of which `simulated` signals lie within J."""
        count = simulated if self.is_finite else max(simulated, self.detectable_signals(n), 32)
        indices, sizes = self.signals(count)
        x = streams.data("inputs").random(n)
        y = self.label_noise(streams, n)
        for first in range(0, count, 16):
            y += cosine.design(x, indices[first : first + 16]) @ sizes[first : first + 16]
        # The remaining signals are tiny and oscillate far faster than any feature: they act as
        # independent noise with their total energy.
        remainder = math.sqrt(self.energy_beyond(count))
        return x, y + remainder * streams.data("remainder").standard_normal(n)

    def _corrected_objective(self, near: Coordinates, n: int, streams: Streams) -> Objective:
        size = len(near.truth)
        moments = streams.data("moments").standard_normal(2 * size - 2) / math.sqrt(2 * n)
        # In samples, the truth beyond J adds to the label noise.
        noise_scale = math.sqrt((self.sigma**2 + near.tail) / n)
        noise = noise_scale * streams.data("noise").standard_normal(size)
        return CorrectedSequence(np.append(1.0, moments), near.truth, noise)

    def _with_sampled_tail(
        self, near: Coordinates, z: Array, noise_scale: float, n: int, streams: Streams
    ) -> tuple[Coordinates, Objective]:
        inside = self.signals_within(len(z))
        count = max(inside, self.far_signals(n))
        indices, sizes = (values[inside:] for values in self.signals(count))
        far_z = sequence_objective(sizes, noise_scale, streams.data("far signals")).z
        nulls = far_nulls.draw_far_nulls(len(z), streams.data("far nulls"))
        ones = np.ones(len(z) + len(sizes))
        coordinates = Coordinates(
            np.append(near.weights, np.append(indices, nulls.indices) ** -self.gamma),
            np.concatenate([near.truth, sizes, np.zeros(len(nulls.noise))]),
            self.energy_beyond(count),
            np.append(ones, nulls.counts),
            np.append(ones, nulls.multiplicity),
            len(ones) + np.flatnonzero(nulls.counts + nulls.multiplicity == 0),
        )
        return coordinates, Sequence(np.concatenate([z, far_z, noise_scale * nulls.noise]))


@lru_cache(maxsize=1024)
def _initial_optimum(p: float, q: float, eps2: float) -> tuple[float, float]:
    # The best cut follows a signal, near the one whose energy equals the cost of reaching it.
    near = int((q * eps2) ** (-1 / (p + q)))
    counts = max(near - 8, 0) + np.arange(17.0)
    errors = eps2 * np.round(counts**q) + zeta(p + 1, counts + 1)
    return float(np.round(counts[errors.argmin()] ** q)), float(errors.min())
