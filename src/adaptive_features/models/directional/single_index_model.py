"""The single-index model: Φ_w(x) = (√λ_r H_r(⟨w, x⟩)) of (20), trained on the sphere by (21)."""

import math
from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import zeta

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_dots, add_rows, add_scaled, dot, kernel, normalise
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import Spectrum
from adaptive_features.core.model import Cost
from adaptive_features.core.streams import MAX_COUPLED, Streams, coupled_noise
from adaptive_features.models.directional.index import IndexModel
from adaptive_features.models.directional.index_flow import IndexFlow, Samples, orthonormal
from adaptive_features.models.directional.noise_field import (
    add_field_and_gradient,
    literal_field,
    position,
)
from adaptive_features.models.directional.polynomials import (
    evaluate,
    fit_link,
    hermite,
    link_series,
)
from adaptive_features.training.flow.runge_kutta import runge_kutta

TILE = 256  # samples handled at once, so that the work arrays stay in the fastest cache
ROWS = 32  # of the inner products between runs, for the same reason
# The share that a term beyond `degree` may learn unseen. The risk is then too high by at most
# twice this share of those terms' energy.
MOST_LEARNED = 0.002


class SingleIndex(IndexModel):
    """One learned direction and its link, (21)."""

    can_couple: ClassVar[bool] = True

    r0: int = Field(1, ge=1, description="information exponent: the link's first term")
    infinite_link: bool = Field(
        False, description="the power law goes on past `degree`; FEM and risk count those terms"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._validate_link(self.r0, self.degree + 1)
        if self.infinite_link and self.link is not None:
            raise ValueError("give `link` or `infinite_link`, not both")
        return self

    @property
    def directions(self) -> int:
        return 1

    @property
    def information_exponent(self) -> int:
        return int(np.flatnonzero(self.true_link()[1:])[0]) + 1

    def true_link(self) -> Array:
        link = self._link(self.r0, self.degree + 1)
        return link * math.sqrt(1 - self._energy_beyond(self.degree))

    def _energy_beyond(self, degree: int) -> float:
        if not self.infinite_link:
            return 0.0
        return float(zeta(self.alpha + 1, degree + 1) / zeta(self.alpha + 1, self.r0))

    def _counted_degree(self, eps2: float) -> int:
        """Beyond this degree every (g*_r)² is below ε², so FEM never keeps one."""
        if not self.infinite_link:
            return self.degree
        last = (eps2 * zeta(self.alpha + 1, self.r0)) ** (-1 / (self.alpha + 1))
        return max(self.degree, math.ceil(last))

    def build_flow(
        self, truth: Array, start: Array, observation: Samples | Array, eps2: float
    ) -> IndexFlow:
        flow = SingleIndexFlow(self.gamma, self.true_link(), truth, start, observation)
        if self.infinite_link:
            counted = self._counted_degree(eps2)
            power_law = np.arange(self.degree + 1.0, counted + 1) ** -(self.alpha + 1)
            flow.untrained_energy = power_law / zeta(self.alpha + 1, self.r0)
            flow.tail = self._energy_beyond(counted)
        return flow

    def couple(self, flow: IndexFlow, noise: Array, n: int, partner: Streams) -> None:
        """The flow stays near the plane of w* and w(0), and feels the terms of degree ≤ 1 off it.

        So it works in axes of which the first two span that plane. The field's law is the same
        in any axes.
        """
        start = flow.start[self.degree + 1 :]
        flow.axes = np.linalg.qr(np.column_stack([flow.truth[0], start]), mode="complete").Q.T
        flow.axes[0] = flow.truth[0]  # and not its negative
        start[:] = flow.axes @ start
        inputs = flow.axes @ partner.data("inputs").standard_normal((self.d, n))
        a, b, _ = hermite(self.degree)
        along, across = evaluate(inputs[0], a, b), evaluate(inputs[1], a, b)
        others = [(), *((j,) for j in range(2, min(self.d, MAX_COUPLED)))]
        powers = [(i, k) for i in range(self.degree + 1) for k in range(self.degree + 1 - i)]
        terms = [
            (i, k, rest) for i, k in powers for rest in others if i + k + len(rest) <= self.degree
        ]
        # Those that are felt at w* come first.
        terms = sorted(terms, key=lambda term: term[1] + len(term[2]))[: min(MAX_COUPLED, n)]
        labels, sums = (
            partner.data("noise").standard_normal(n),
            np.zeros((len(terms), len(terms) + 1)),
        )
        for part in (slice(first, first + 8 * TILE) for first in range(0, n, 8 * TILE)):
            design = np.array(
                [
                    along[i, part] * across[k, part] * (inputs[rest[0], part] if rest else 1)
                    for i, k, rest in terms
                ]
            )
            sums += np.column_stack([design @ design.T / n, design @ labels[part] / math.sqrt(n)])
        chosen = [position(self.d, (0,) * i + (1,) * k + rest) for i, k, rest in terms]
        noise[chosen] = coupled_noise(sums[:, :-1], sums[:, -1], noise[chosen])

    def inner_products(self, coefficients: Array) -> Array:
        """⟨f, f′⟩ = Σ g_r g′_r ⟨w, w′⟩^r, summed by Horner's rule."""
        links = coefficients[:, : self.degree + 1]
        directions = orthonormal(coefficients[:, None, self.degree + 1 :])[:, 0]
        products = np.zeros((len(links), len(links)))
        for first in range(0, len(links), ROWS):
            rows = slice(first, first + ROWS)
            cosines = directions[rows] @ directions.T
            for term in np.ascontiguousarray(links.T[::-1]):
                products[rows] *= cosines
                products[rows] += np.outer(term[rows], term)
        return products

    def check_time(self, loss: str, n: int, flow_time: float) -> None:
        learned = math.exp(-self.gamma * (self.degree + 1)) * flow_time
        if self.infinite_link and learned > MOST_LEARNED:
            raise UserError(
                f"with `infinite_link`, the terms beyond degree={self.degree} do not train, but in "
                "this run they would: raise `degree` or `gamma`, or stop the flow earlier"
            )

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        super().check(loss, n, save)
        if self.infinite_link and loss == "empirical":
            raise UserError("an infinite link needs the population or sequence loss")

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        cost = super().cost(loss, n, steps)
        entries = steps * self._counted_degree(self.noise_level(n))
        return Cost(cost.seconds + 2e-8 * entries, cost.memory + 80 * entries, cost.coefficients)


class SingleIndexFlow(IndexFlow):
    untrained_energy = np.zeros(0)  # (g*_r)² of the degrees that FEM counts but that never move
    tail = 0.0  # the link's energy beyond those

    def degrees(self) -> Array:
        return np.arange(len(self.link))

    def kernels(self) -> tuple[Any, Any, tuple[Any, ...]]:
        return _velocity, _follow, (tuple(hermite(len(self.link) - 1)),)

    def basis(self, frame: Array, inputs: Array) -> Array:
        a, b, _ = hermite(len(self.link) - 1)
        return evaluate(frame[0] @ inputs, a, b)

    def overlaps(self, angles: Array) -> Array:
        return angles[..., 0] ** self.degrees()

    def literal_noise(self, field: Array, frame: Array) -> Array:
        return literal_field(field, frame[0], len(self.link) - 1)

    def risk(self, link: Array, frames: Array) -> Array:
        return super().risk(link, frames) + self.untrained_energy.sum() + self.tail

    def spectrum_at(self, squared_cosines: Array) -> Spectrum:
        """(63) to (65): the features of degree r capture ρ^2r of (g*_r)²."""
        energy = np.append(self.link**2, self.untrained_energy)
        degrees = np.arange(len(energy))
        captured = squared_cosines**degrees
        weights = np.exp(-np.minimum(self.gamma * degrees, 700))  # positive, without underflow
        projection = (1 - captured) @ energy + self.tail
        return Spectrum(weights, captured * energy, projection, ranking=-degrees)


@kernel
def _follow(
    arguments: Any, states: Array, times: Array, rtol: float, atol: float, patience: float
) -> tuple[int, float]:
    weights, true_link, truth, field, _, y, frame, _ = arguments
    if field.size or y.size:
        return runge_kutta(_velocity, arguments, states, times, rtol, atol, patience)
    # numba counts a reference to each array at each call: a third of so small a flow's time.
    needed = weights, true_link, truth[0], frame[0]
    return runge_kutta(_population_velocity, needed, states, times, rtol, atol, patience)


@kernel
def _velocity(state: Array, arguments: Any, out: Array) -> None:
    weights, true_link, truth, field, x, y, frame, polynomials = arguments
    link, w = state[: weights.size], frame[0]
    link_descent, w_descent = out[: weights.size], out[weights.size :]
    _begin(out, w, state)
    if y.size:
        _descend_on_samples(link_descent, w_descent, link, w, x, y, polynomials)
    else:
        if field.size:  # (83) and (84)
            add_field_and_gradient(link_descent, w_descent, field, w, link)
        _add_signal(out, state, w, true_link, truth[0])
    _finish(out, w, weights)


@kernel
def _population_velocity(state: Array, arguments: Any, out: Array) -> None:
    weights, true_link, truth, w = arguments
    _begin(out, w, state)
    _add_signal(out, state, w, true_link, truth)
    _finish(out, w, weights)


@kernel
def _begin(out: Array, w: Array, state: Array) -> None:
    for i in range(out.size):
        out[i] = 0.0
    for j in range(w.size):
        w[j] = state[state.size - w.size + j]
    normalise(w)


@kernel
def _add_signal(out: Array, state: Array, w: Array, true_link: Array, truth: Array) -> None:
    """The population flow (75)."""
    rho, pull, power, slope = dot(w, truth), 0.0, 1.0, 0.0  # ρ^r, and rρ^(r−1)
    for r in range(true_link.size):
        out[r] += power * true_link[r] - state[r]
        pull += slope * true_link[r] * state[r]
        power, slope = power * rho, slope * rho + power
    add_scaled(out[true_link.size :], pull, truth)


@kernel
def _finish(out: Array, w: Array, weights: Array) -> None:
    for r in range(weights.size):
        out[r] *= weights[r]
    w_descent = out[weights.size :]
    add_scaled(w_descent, -dot(w_descent, w), w)  # onto the sphere


@kernel
def _descend_on_samples(
    link_descent: Array,
    w_descent: Array,
    link: Array,
    w: Array,
    x: Array,
    y: Array,
    polynomials: Any,
) -> None:
    work, tile = np.empty((link.size, TILE)), np.empty(TILE)
    series = link_series(link, polynomials)
    for first in range(0, y.size, TILE):
        u = tile[: min(TILE, y.size - first)]
        for i in range(u.size):
            u[i] = 0.0
        add_rows(u, w, x, first)
        fit_link(u, y[first : first + u.size], series, polynomials, work, link_descent)
        add_dots(w_descent, x, first, u)
    for descent in (link_descent, w_descent):
        for i in range(descent.size):
            descent[i] /= y.size
