"""The sequence noise as an index model sees it: the Gaussian polynomial field (82).

e_r(w) = Σ_{|m|=r} √(r!/m!) w^m ε_m is drawn once for each run. Monomials are listed by degree,
then by their last variable. Those of degree r that end in w_j are w_j times the ones of degree
r−1 in w_1 … w_j, which are the first of their degree. So each costs one multiplication.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.compiled import add_scaled, dot, kernel

MAX_COEFFICIENTS = 20_000_000
BYTES_PER_COEFFICIENT = 48  # the field, its normalisers and the work arrays


def field_size(d: int, degree: int) -> int:
    return math.comb(d + degree, degree)


def _segments(d: int, degree: int) -> Iterator[tuple[int, int, slice, slice]]:
    """(r, j, parents, children), where children = w_j × parents are monomials of degree r."""
    child = 1
    for r in range(1, degree + 1):
        parent = field_size(d, r - 2) if r > 1 else 0
        for j in range(d):
            count = math.comb(j + r - 1, r - 1)
            yield r, j, slice(parent, parent + count), slice(child, child + count)
            child += count


def exponents(d: int, degree: int) -> Array:
    """The multi-index m of each coefficient."""
    powers = np.zeros((field_size(d, degree), d), dtype=np.int8)
    for _, j, parents, children in _segments(d, degree):
        powers[children] = powers[parents]
        powers[children, j] += 1
    return powers


@lru_cache(maxsize=1)
def normalisers(d: int, degree: int) -> Array:
    """√(r!/m!) for each coefficient. The field's coefficients are these times ε_m."""
    multinomials = np.ones(field_size(d, degree))
    last_variable = np.full(len(multinomials), -1, dtype=np.int32)
    last_power = np.zeros(len(multinomials), dtype=np.int8)
    for r, j, parents, children in _segments(d, degree):
        last_variable[children] = j
        last_power[children] = 1 + last_power[parents] * (last_variable[parents] == j)
        multinomials[children] = multinomials[parents] * r / last_power[children]
    return np.sqrt(multinomials)


def literal_field(field: Array, w: Array, degree: int) -> Array:
    """e_0(w) … e_degree(w), term by term."""
    powers = exponents(len(w), degree)
    return np.bincount(powers.sum(axis=1), field * np.prod(w**powers, axis=1))


@kernel
def add_field_and_gradient(
    values: Array, gradient: Array, field: Array, w: Array, link: Array
) -> None:
    """Add each e_r(w) to `values`, and the gradient of Σ link_r e_r(w) to `gradient`."""
    d, degree = w.size, link.size - 1
    first = _first_of_each_degree(d, degree)
    monomials = _monomials(w, first[: degree + 1])
    for r in range(degree):
        values[r] += dot(field[first[r] : first[r + 1]], monomials[first[r] : first[r + 1]])

    # The reverse sweep. Most terms have the top degree, whose monomials are never formed.
    adjoint = np.zeros(monomials.size)
    for r in range(degree, 0, -1):
        parent, child, count = first[r - 1], first[r], 1
        add_scaled(adjoint[parent:child], link[r - 1], field[parent:child])
        source, scale = (field, link[r]) if r == degree else (adjoint, 1.0)
        for j in range(d):
            # One pass, by unsigned indices: most segments are so short that a slice costs more.
            partial, weight = 0.0, scale * w[j]
            for i in range(np.uint64(count)):
                coefficient = source[np.uint64(child) + i]
                partial += coefficient * monomials[np.uint64(parent) + i]
                adjoint[np.uint64(parent) + i] += weight * coefficient
            gradient[j] += scale * partial
            if r == degree:
                values[r] += w[j] * partial
            child += count
            count = count * (j + r) // (j + 1)


@kernel
def _first_of_each_degree(d: int, degree: int) -> Array:
    first, count = np.zeros(degree + 2, dtype=np.int64), 1
    for r in range(degree + 1):
        first[r + 1] = first[r] + count
        count = count * (d + r) // (r + 1)
    return first


@kernel
def _monomials(w: Array, first: Array) -> Array:
    monomials = np.empty(first[-1])
    monomials[0] = 1.0
    for r in range(1, first.size - 1):
        parent, child, count = first[r - 1], first[r], 1
        for j in range(w.size):
            factor = w[j]
            for i in range(np.uint64(count)):
                monomials[np.uint64(child) + i] = factor * monomials[np.uint64(parent) + i]
            child += count
            count = count * (j + r) // (j + 1)
    return monomials


def position(d: int, variables: Sequence[int]) -> int:
    """Where the monomial with these factors stands. They count from 0, in ascending order."""
    before = field_size(d, len(variables) - 1) if variables else 0
    return before + sum(math.comb(j + k, k + 1) for k, j in enumerate(variables))
