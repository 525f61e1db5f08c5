"""A small exact sample of the null coordinates beyond a truncation, for the sequence loss.

Far-out nulls learn their noise when it is large, and dropping them gives falsely good rates.
Coordinates do not interact, and a weight grows with both λ_j and |z_j|. So each block of
indices (2^k J, 2^(k+1) J] needs only:

- its largest noises, drawn as order statistics;
- a sentinel, with the block's largest λ and the least of those noises, whose weight bounds all
  the others. While it stays below the best threshold, FEM is that of the infinite model;
- a stratified sample of the others, weighted so that their share of the risk is unbiased.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from adaptive_features.core.arrays import Array

LARGEST = 48
SAMPLED = 12
LAST_INDEX = 2.0**50
MAX_COUNT = (LARGEST + 1 + SAMPLED) * 50


class FarNulls(NamedTuple):
    indices: Array
    noise: Array  # in standard deviations; its sign affects neither FEM nor risk
    multiplicity: Array  # zero for the sentinels


def draw_far_nulls(truncation: int, rng: np.random.Generator) -> FarNulls:
    sizes = truncation * 2.0 ** np.arange(np.log2(LAST_INDEX / truncation))[:, None]
    blocks = len(sizes)

    # Rényi's representation gives the least of `size` uniform tail probabilities P(|ξ| > noise).
    spacings = rng.standard_exponential((blocks, LARGEST)) / (sizes - np.arange(LARGEST))
    largest = -np.expm1(-np.cumsum(spacings, axis=1))
    bound = largest[:, -1:]
    sampled = bound ** ((np.arange(SAMPLED) + rng.random((blocks, SAMPLED))) / SAMPLED)
    represented = (sizes - LARGEST) / (1 - bound) * sampled * -np.log(bound) / SAMPLED

    indices = sizes * (1 + rng.random((blocks, LARGEST + SAMPLED)))
    return FarNulls(
        np.hstack([indices, sizes + 1]).ravel(),
        -ndtri(np.hstack([largest, sampled, bound]) / 2).ravel(),
        np.hstack([np.ones_like(largest), represented, np.zeros_like(bound)]).ravel(),
    )
