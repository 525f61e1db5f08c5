"""The multi-index model: Φ_W of (27), trained on the Stiefel manifold by (28).

The link is rotation invariant, g = Σ h_r H̄_r (Lemma 48), and H̄_r has the Hermite degree 2r.
H̄_r(Wᵀx) is √((p/2)_r/(½)_r) times the mean of H_2r(⟨Wu, x⟩) over unit vectors u in R^p. So
overlaps and noise are means of single-index ones, and a spherical rule gives them exactly.
"""

from functools import cache
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import poch

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_dots, add_rows, add_scaled, dot, kernel, normalise
from adaptive_features.core.fem import Spectrum
from adaptive_features.models.directional.index import IndexModel
from adaptive_features.models.directional.index_flow import IndexFlow, Samples, orthonormal
from adaptive_features.models.directional.noise_field import add_field_and_gradient, literal_field
from adaptive_features.models.directional.polynomials import (
    evaluate,
    even_rule,
    fit_link,
    link_series,
    radial,
)
from adaptive_features.training.flow.runge_kutta import runge_kutta

TILE = 256  # samples handled at once, so that the work arrays stay in the fastest cache


class MultiIndex(IndexModel):
    """A learned subspace and its rotation-invariant link, (28)."""

    d: int = Field(6, ge=2, le=1_000_000, description="input dimension")
    degree: int = Field(4, ge=2, le=16, multiple_of=2, description="highest Hermite degree; even")
    gamma: float = Field(0.25, gt=0, le=10, description="decay of the weights e^(−γ·degree)")
    p: int = Field(2, ge=1, le=6, description="number of indices")
    m0: int = Field(2, ge=2, multiple_of=2, description="information exponent; even")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._validate_link(self.m0 // 2, self.degree // 2 + 1)
        least = 2 * self.p if self.start == "common" else self.p + 1
        if self.d < least:
            raise ValueError(f"p={self.p} needs d ≥ {least} with the {self.start} start")
        return self

    @property
    def directions(self) -> int:
        return self.p

    @property
    def information_exponent(self) -> int:
        return 2 * (int(np.flatnonzero(self.true_link()[1:])[0]) + 1)

    def true_link(self) -> Array:
        return self._link(self.m0 // 2, self.degree // 2 + 1)

    def default_time(self, n: int) -> tuple[float, float, int]:
        return 0.1, 500, 40

    def build_flow(
        self, truth: Array, start: Array, observation: Samples | Array, eps2: float
    ) -> IndexFlow:
        return MultiIndexFlow(self.gamma, self.true_link(), truth, start, observation)

    def inner_products(self, coefficients: Array) -> Array:
        """⟨f, f′⟩ = Σ h_r h′_r φ_r(WᵀW′)."""
        terms, count = self.degree // 2 + 1, len(coefficients)
        links = coefficients[:, :terms]
        frames = orthonormal(coefficients[:, terms:].reshape(count, self.p, self.d))
        products = np.empty((count, count))
        for i, (link, frame) in enumerate(zip(links, frames, strict=True)):
            products[i] = (_phi(frames @ frame.T, terms) * links) @ link
        return products


def _phi(angles: Array, terms: int) -> Array:
    """φ_r(Ψ) of (112) for r < terms: the mean of |Ψu|^2r over unit vectors u."""
    points, weights = even_rule(angles.shape[-1], terms - 1)
    squared_lengths = np.sum((angles @ points.T) ** 2, axis=-2)
    return np.stack([squared_lengths**r @ weights for r in range(terms)], axis=-1)


@cache
def _averaging_rule(p: int, terms: int) -> tuple[Array, Array, Array]:
    """The spherical rule, and the factors that turn a mean of H_2r into H̄_r."""
    r = np.arange(terms)
    return *even_rule(p, terms - 1), np.sqrt(poch(p / 2, r) / poch(0.5, r))


class MultiIndexFlow(IndexFlow):
    def degrees(self) -> Array:
        return 2 * np.arange(len(self.link))

    def kernels(self) -> tuple[Any, Any, tuple[Any, ...]]:
        p, terms = len(self.truth), len(self.link)
        return _velocity, _follow, (tuple(radial(p, terms - 1)), _averaging_rule(p, terms))

    def basis(self, frame: Array, inputs: Array) -> Array:
        a, b, _ = radial(len(frame), len(self.link) - 1)
        return evaluate(np.sum((frame @ inputs) ** 2, axis=0) / 2, a, b)

    def overlaps(self, angles: Array) -> Array:
        return _phi(angles, len(self.link))

    def literal_noise(self, field: Array, frame: Array) -> Array:
        points, weights, factors = _averaging_rule(len(frame), len(self.link))
        fields = [literal_field(field, w, 2 * len(self.link) - 2)[::2] for w in points @ frame]
        return factors * (weights @ np.array(fields))

    def spectrum_at(self, squared_cosines: Array) -> Spectrum:
        """Proposition 54. Degree 2r captures Σ ν² σ^4r of h*_r², which is φ_r at σ² for σ."""
        p, degrees = len(self.truth), np.arange(2 * len(self.link) - 1)
        captured = _phi(squared_cosines[..., None] * np.eye(p), len(self.link))
        energy = np.zeros((*captured.shape[:-1], len(degrees)))
        energy[..., ::2] = captured * self.link**2
        # Every Hermite feature counts, odd degrees too: C(k+p−1, k) of degree k.
        counts = np.round(poch(p, degrees) / poch(1, degrees))
        projection = np.maximum(1 - captured, 0) @ self.link**2
        return Spectrum(np.exp(-self.gamma * degrees), energy, projection, counts)


@kernel
def _follow(
    arguments: Any, states: Array, times: Array, rtol: float, atol: float, patience: float
) -> tuple[int, float]:
    return runge_kutta(_velocity, arguments, states, times, rtol, atol, patience)


@kernel
def _velocity(state: Array, arguments: Any, out: Array) -> None:
    weights, true_link, truth, field, x, y, frame, polynomials, rule = arguments
    (p, d), link = truth.shape, state[: weights.size]
    link_descent, frame_descent = out[: weights.size], out[weights.size :].reshape((p, d))
    for i in range(out.size):
        out[i] = 0.0
    # Projecting only the gradient would let W drift off the manifold.
    for i in range(p):
        for j in range(d):
            frame[i, j] = state[weights.size + i * d + j]
        for earlier in range(i):
            add_scaled(frame[i], -dot(frame[i], frame[earlier]), frame[earlier])
        normalise(frame[i])
    if y.size:
        _descend_on_samples(link_descent, frame_descent, link, frame, x, y, polynomials)
    else:
        _descend_on_field(link_descent, frame_descent, link, frame, true_link, truth, field, rule)
    for r in range(link.size):
        link_descent[r] *= weights[r]
    # The tangent part G − W sym(WᵀG). WᵀG is symmetric already, by rotation invariance.
    for i in range(p):
        for k in range(p):
            add_scaled(frame_descent[i], -dot(frame_descent[i], frame[k]), frame[k])


@kernel
def _descend_on_field(
    link_descent: Array, frame_descent: Array, link: Array, frame: Array, true_link: Array,
    truth: Array, field: Array, rule: Any,
) -> None:  # fmt: skip
    """The ascent of Σ h_r (h*_r φ_r(WᵀW*) + e_r(W) − h_r/2)."""
    (points, point_weights, factors), (p, d) = rule, truth.shape
    vectors, series = np.empty((3, d)), np.zeros((2, 2 * link.size - 1))
    w, shadow, w_descent = vectors[0], vectors[1], vectors[2]  # Wu, and its projection onto W*
    hermite_link, noise = series[0], series[1]
    for r in range(link.size):
        hermite_link[2 * r], link_descent[r] = factors[r] * link[r], -link[r]
    for k in range(point_weights.size):
        for j in range(d):
            w[j] = shadow[j] = w_descent[j] = 0.0
        for i in range(p):
            add_scaled(w, points[k, i], frame[i])
        for i in range(p):
            add_scaled(shadow, dot(truth[i], w), truth[i])
        if field.size:
            add_field_and_gradient(noise, w_descent, field, w, hermite_link)
        squared_length = dot(shadow, shadow)
        pull, power, slope = 0.0, 1.0, 0.0  # power = |shadow|^2r; slope is its derivative
        for r in range(link.size):
            link_descent[r] += point_weights[k] * (power * true_link[r] + factors[r] * noise[2 * r])
            pull += 2 * slope * true_link[r] * link[r]
            power, slope, noise[2 * r] = power * squared_length, slope * squared_length + power, 0.0
        add_scaled(w_descent, pull, shadow)
        for i in range(p):
            add_scaled(frame_descent[i], point_weights[k] * points[k, i], w_descent)


@kernel
def _descend_on_samples(
    link_descent: Array, frame_descent: Array, link: Array, frame: Array, x: Array, y: Array,
    polynomials: Any,
) -> None:  # fmt: skip
    p = len(frame)
    work, tiles = np.empty((link.size, TILE)), np.empty((p + 1, TILE))
    series = link_series(link, polynomials)
    for first in range(0, y.size, TILE):
        count = min(TILE, y.size - first)
        radius = tiles[p, :count]  # |u|²/2, and then the descent in it
        for sample in range(count):
            radius[sample] = 0.0
        for i in range(p):
            u = tiles[i, :count]
            for sample in range(count):
                u[sample] = 0.0
            add_rows(u, frame[i], x, first)
            for sample in range(count):
                radius[sample] += 0.5 * u[sample] * u[sample]
        fit_link(radius, y[first : first + count], series, polynomials, work, link_descent)
        for i in range(p):
            u = tiles[i, :count]
            for sample in range(count):
                u[sample] *= radius[sample] / y.size
            add_dots(frame_descent[i], x, first, u)
    for r in range(link.size):
        link_descent[r] /= y.size
