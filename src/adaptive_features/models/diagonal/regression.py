"""Non-parametric regression under Assumption 1, in the cosine basis: truth and observations.

The weights are λ_j = j^−γ. Signal ℓ has the size ℓ^−(p+1)/2 and the index round(ℓ^q).
"""

import math
from collections.abc import Collection
from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, field_validator
from pydantic_core import PydanticKnownError
from scipy.special import zeta

from adaptive_features.core.arrays import Array
from adaptive_features.core.coupling import MAX_COUPLED, coupled_noise
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.streams import Streams
from adaptive_features.models.built_in import BuiltIn, at_indices, checked
from adaptive_features.models.diagonal import cosine, far_nulls
from adaptive_features.models.diagonal.fixed_basis import Coordinates
from adaptive_features.models.diagonal.objectives import (
    KEPT_DESIGN,
    CorrectedSequence,
    CosineSamples,
    DesignSamples,
    Objective,
    Sequence,
    sequence_objective,
)
from adaptive_features.models.diagonal.orthonormality import check_orthonormal, trial_rows

SEPARABLE_LOSSES = ("population", "sequence")
LONG_TRUNCATION = 20_000  # beyond it, `tail: auto` samples the tail where it can
MAX_DERIVED = 2_000_000  # coordinates that a long time may add
SMALLEST_WEIGHT = 1e-250  # below it the state's square overflows, so such a weight counts as 0
UNLEARNED = 0.01  # the most of t·λ_j beyond the truncation
# Training on n samples ends once they are fitted, so its risk settles as J grows, but slowly: at
# n = 250 and t = 100 it is 0.35 for J = 16n, 0.25 for 128n and 0.23 for 512n.
REACH_PER_SAMPLE = 512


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

    _flow_time: float = PrivateAttr(0)  # how long the run trains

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

    # ---- The truncation

    def until(self, flow_time: float) -> Self:
        timed = self.model_copy()
        # Without such a time no truncation is right, and `check_time` asks for one.
        timed._flow_time = flow_time if math.isfinite(flow_time) else 0
        return timed

    def reach(self, n: int) -> float:
        """How far out training moves the coordinates by the default time."""
        return 0.0

    def signal_reach(self, n: int) -> float:
        """The index of the last signal that this run can begin to learn."""
        return (self._flow_time / UNLEARNED) ** (1 / self.gamma)

    def noise_reach(self, n: int) -> float:
        """The index of the last coordinate whose noise this run can begin to learn, under the
        sequence loss.
        """
        return self.signal_reach(n)

    def far_signals(self, n: int) -> int:
        """How many signals a sampled tail simulates."""
        return max(self.detectable_signals(n), int(self.signal_reach(n) ** (1 / self.q)))

    def _least_truncation(self, n: int, *, sampled: bool) -> int:
        kept, fem = self.initial_optimum(n)
        if sampled:
            return max(math.ceil(2 * kept), 2 * far_nulls.LARGEST)
        # FEM/ε² features at most are worth keeping. Leave room for thrice as many.
        return math.ceil(3 * fem / self.noise_level(n))

    def _whole_truncation(self, loss: str, n: int) -> int:
        """The J for a dropped tail. Where it is affordable, both noisy losses get the same."""
        usual = max(512, math.ceil(self.reach(n)), self._least_truncation(n, sampled=False))
        if self.cut_truth:
            return usual
        # Without noise no sampling error dwarfs that of the truncation, so it gets a margin.
        further = 2 * self.signal_reach(n) if loss == "population" else self.noise_reach(n)
        needed = max(self.signal_reach(n), further)
        if loss == "empirical" and needed > LONG_TRUNCATION:
            needed = min(needed, REACH_PER_SAMPLE * n)
        return max(usual, math.ceil(needed))

    def samples_tail(self, loss: str, n: int) -> bool:
        if self.tail != "auto":
            return self.tail == "sampled"
        free_to_choose = loss in SEPARABLE_LOSSES and self.J is None and not self.is_finite
        return free_to_choose and self._whole_truncation(loss, n) > LONG_TRUNCATION

    def truncation(self, loss: str, n: int) -> int:
        if self.J is not None or self.is_finite_variant():
            return self.finite_size()
        if self.samples_tail(loss, n):
            return max(2048, self._least_truncation(n, sampled=True))
        return self._whole_truncation(loss, n)

    def check_time(self, loss: str, n: int, flow_time: float) -> None:
        if self.J is None and not math.isfinite(flow_time):
            raise UserError(
                "this `training.method` fits every coordinate, so the result would be set by the "
                "truncation: choose `J`, and `cut_truth: true` for a model that is simply finite"
            )
        if self.J is None and loss == "corrected":
            raise UserError(
                "the corrected loss has a minimum only for J far below n: choose `J`, and "
                "`cut_truth: true`"
            )
        size = self.far_signals(n) if self.samples_tail(loss, n) else self.truncation(loss, n)
        if self.J is None and size > max(MAX_DERIVED, self.until(0).truncation(loss, n)):
            raise UserError(
                f"by t={flow_time:g} training reaches more than {MAX_DERIVED:,} coordinates: lower "
                "`time.stop`, or choose `J` and `cut_truth: true` for a model that is simply finite"
            )

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        sampled = self.samples_tail(loss, n)
        if sampled and (loss not in SEPARABLE_LOSSES or self.is_finite or save):
            raise UserError(
                "a sampled tail, which a large n or a long time calls for, needs the population or "
                "sequence loss, the whole truth and nothing under `save`: lower `time.stop`, set "
                "`tail: dropped`, or choose `J` and `cut_truth: true`"
            )
        if loss == "corrected" and self._needs_design(self.coordinates(self.truncation(loss, n))):
            raise UserError("the corrected loss needs the cosine `basis`, and no weight of 0")
        if self.is_finite:
            return
        if self.truncation(loss, n) < (least := self._least_truncation(n, sampled=sampled)):
            raise UserError(
                f"the truncation J={self.J} is too small for n={n}: use J ≥ {least}, leave J "
                "unset, or study the finite model with `cut_truth: true`"
            )

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        size = self.truncation(loss, n)
        if self.samples_tail(loss, n):
            size += far_nulls.MAX_COUNT + self.far_signals(n)
        seconds, memory = 1e-3 + 4e-8 * steps * size, 100 * steps * size
        if loss == "empirical":
            seconds, memory = seconds + 3e-3 + 2.5e-5 * size + 8e-7 * n, memory + 600 * n
        if self.is_finite_variant() and loss != "population":  # it may form the whole design
            is_formed = self._needs_design(self.coordinates(size))
            seconds, memory = (
                seconds + 1e-7 * n * size * is_formed,
                memory + 32 * n * size * is_formed,
            )
        if loss == "corrected":
            seconds, memory = seconds + 2e-3 + 1e-7 * size**2, memory + 40 * size**2
        return Cost(seconds, memory, size)

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        size = self.cost(loss, n, 1).coefficients
        if not batch:
            product = {"empirical": 2e-5 + 3e-8 * size, "corrected": 4e-10 * size**2}
            return Cost(1e-5 + product.get(loss, 0), 0, 3 * size)
        kept = n * size <= KEPT_DESIGN
        return Cost(
            1e-5 + (1e-9 if kept else 1.5e-8) * batch * size, 24 * n * size * kept, 3 * size
        )

    def check_steps(self, loss: str, n: int) -> None:
        if self.samples_tail(loss, n) or loss == "corrected":
            raise UserError(
                "`training.method` must be flow, without weight decay, under the corrected loss, "
                "which may have no minimum, and with a sampled tail, whose bounds hold for that "
                "flow alone. Lower `time.stop`, or choose `J` and `cut_truth: true`"
            )

    def noisier(self, n: int) -> Self:
        tail = "sampled" if self.samples_tail("sequence", n) else "dropped"
        return (
            super()
            .noisier(n)
            .model_copy(update={"J": self.truncation("sequence", n), "tail": tail})
        )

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
        if near.is_present is not None:
            objective = Sequence(objective.z * near.is_present)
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
            return DesignSamples(design if near.is_present is None else design * near.is_present, y)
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
