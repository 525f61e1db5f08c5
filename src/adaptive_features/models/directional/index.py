"""What the single- and multi-index models share: their parameters, truth, start and costs."""

import math
from abc import abstractmethod
from collections.abc import Collection
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.quantities import Quantity, by_name
from adaptive_features.core.streams import Streams
from adaptive_features.core.variants import BuiltIn
from adaptive_features.models.directional import noise_field
from adaptive_features.models.directional.index_flow import IndexFlow, Samples, orthonormal


class IndexModel(BuiltIn):
    tolerance: ClassVar[float] = 1e-7
    variables: ClassVar[dict[str, Quantity]] = by_name(
        Quantity("alignment", "least squared singular value of WᵀW*; ρ² for a single index"),
        Quantity("excess_fem", "FEM minus FEM at the true direction"),
        Quantity(
            "link_coefficients", "coefficients of the learned link", dims=("step", "link_term")
        ),
    )

    sigma: float = Field(0.5, ge=0, le=1e6, description="standard deviation of the label noise")
    d: int = Field(10, ge=2, le=1_000_000, description="input dimension")
    degree: int = Field(4, ge=1, le=24, description="highest Hermite degree that trains")
    gamma: float = Field(0.5, gt=0, le=10, description="decay of the weights e^(−γ·degree)")
    alpha: float = Field(2, gt=0, le=50, description="link term r is ∝ r^−(α+1)/2, at unit norm")
    link: tuple[float, ...] | None = Field(
        None, description="link coefficients from r = 0, in place of the power law"
    )
    start: Literal["independent", "common"] = Field(
        "independent", description="uniform for each run, or one start with overlap d^−½ for all"
    )

    @property
    @abstractmethod
    def directions(self) -> int:
        """p, the number of indices."""

    @property
    @abstractmethod
    def information_exponent(self) -> int: ...

    @abstractmethod
    def true_link(self) -> Array:
        """The coefficients g*_r of the terms that train."""

    @abstractmethod
    def build_flow(
        self, truth: Array, start: Array, observation: Samples | Array, eps2: float
    ) -> IndexFlow:
        """The flow from a given start, on a given observation."""

    def _link(self, first_term: int, terms: int) -> Array:
        if self.link is not None:
            return np.pad(np.array(self.link, dtype=float), (0, terms - len(self.link)))
        link = np.zeros(terms)
        link[first_term:] = np.arange(first_term, terms) ** (-(self.alpha + 1) / 2)
        return link / np.linalg.norm(link)

    def _validate_link(self, first_term: int, terms: int) -> None:
        if self.link is None and first_term >= terms:
            raise ValueError(f"the information exponent exceeds degree={self.degree}")
        if self.link is not None and (len(self.link) > terms or not any(self.link[1:])):
            raise ValueError(
                f"with degree={self.degree}, `link` has at most {terms} coefficients, and one "
                "after the first must not be zero"
            )

    def new_run(self, loss: str, n: int, streams: Streams) -> Problem:
        # Every law here is rotation invariant, so W* may be the first axes.
        truth = np.eye(self.directions, self.d)
        flow = self.build_flow(
            truth, self._draw_start(truth, streams), np.zeros(0), self.noise_level(n)
        )
        if loss == "sequence":
            scales = noise_field.normalisers(self.d, self.degree)
            noise = streams.data("noise").standard_normal(len(scales))
            if streams.coupled:
                self.couple(flow, noise, n, streams.partner)
            flow.observation = self.sigma / math.sqrt(n) * scales * noise
        elif loss == "empirical":
            inputs = streams.data("inputs").standard_normal((self.d, n))
            noise = self.label_noise(streams, n)
            flow.observation = Samples(inputs, flow.link @ flow.basis(truth, inputs) + noise)
        return flow

    def couple(self, flow: IndexFlow, noise: Array, n: int, partner: Streams) -> None:
        """Make the standard `noise` follow the labels of the run's partner."""
        raise NotImplementedError

    def _draw_start(self, truth: Array, streams: Streams) -> Array:
        common = self.start == "common"
        gaussian = streams.start(common=common).standard_normal(truth.T.shape).T
        if not common:
            return orthonormal(gaussian)
        elsewhere = orthonormal(gaussian - gaussian @ truth.T @ truth)
        return truth / math.sqrt(self.d) + math.sqrt(1 - 1 / self.d) * elsewhere

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        size, limit = noise_field.field_size(self.d, self.degree), noise_field.MAX_COEFFICIENTS
        if loss == "sequence" and size > limit:
            gigabytes = noise_field.BYTES_PER_COEFFICIENT / 1e9
            raise UserError(
                f"the noise field at d={self.d}, degree={self.degree} has {size:,} coefficients "
                f"({size * gigabytes:,.1f} GB); the limit is {limit:,} ({limit * gigabytes:.1f} "
                "GB). Lower d or degree, or use the empirical loss."
            )

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        size = self.d * self.directions + self.degree + 1
        seconds, memory = 3e-3 + 1e-8 * steps * size, 60.0 * steps * size
        evaluations = 600 + 10 * size
        if loss == "sequence":
            field = noise_field.field_size(self.d, self.degree)
            seconds += evaluations * 1e-9 * field * self.directions**2
            memory += noise_field.BYTES_PER_COEFFICIENT * field + 16 * size**2
        if loss == "empirical":
            seconds += evaluations * 4e-10 * n * size
            memory += 16 * n * (size + 10) + 16 * size**2
        return Cost(seconds, memory, size)

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        size, field = (
            self.d * self.directions + self.degree + 1,
            noise_field.field_size(self.d, self.degree),
        )
        work = {
            "sequence": 1e-9 * field * self.directions**2,
            "empirical": 6e-10 * (batch or n) * size,
        }
        return Cost(2e-5 + work.get(loss, 0), 0, size)

    def compile(self) -> None:
        truth = np.eye(self.directions, self.directions + 1)
        flow = self.build_flow(truth, truth, np.zeros(0), 1.0)
        flow.solve(np.arange(2.0), 1e-3)
        flow.velocity(flow.start)
