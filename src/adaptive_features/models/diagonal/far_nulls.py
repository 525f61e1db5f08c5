"""A small exact sample of the null coordinates beyond a truncation, for the sequence loss.

Far-out nulls learn their noise when it is large, and dropping them gives falsely good rates.
Coordinates do not interact, and a weight grows with both λ_j and |z_j|. So each block of
indices (2^k J, 2^(k+1) J] needs only:

- its largest noises, drawn as order statistics;
- a sentinel, with the block's largest λ and the least of those noises, whose weight bounds all
  the others from above;
- a few noiseless floors, which bound the others' weights from below and carry their number;
- a stratified sample of the others, weighted so that their share of the risk is unbiased.

With the floors, the error at every threshold is a lower bound, and above the sentinels it is
exact. So while the best threshold lies above them, FEM is that of the infinite model.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from adaptive_features.core.arrays import Array

LARGEST = 48
SAMPLED = 12
FLOORS = 8
LAST_INDEX = 2.0**50
MAX_COUNT = (LARGEST + SAMPLED + FLOORS + 1) * 50


class FarNulls(NamedTuple):
    indices: Array
    noise: Array  # in standard deviations; its sign affects neither FEM nor risk
    counts: Array  # how many coordinates each stands for in FEM
    multiplicity: Array  # and in the risk; both are zero for the sentinels


def draw_far_nulls(truncation: int, rng: np.random.Generator) -> FarNulls:
    sizes = truncation * 2.0 ** np.arange(np.log2(LAST_INDEX / truncation))[:, None]
    blocks = len(sizes)

    # Rényi's representation gives the least of `size` uniform tail probabilities P(|ξ| > noise).
    spacings = rng.standard_exponential((blocks, LARGEST)) / (sizes - np.arange(LARGEST))
    largest = -np.expm1(-np.cumsum(spacings, axis=1))
    bound = largest[:, -1:]
    sampled = bound ** ((np.arange(SAMPLED) + rng.random((blocks, SAMPLED))) / SAMPLED)
    represented = (sizes - LARGEST) / (1 - bound) * sampled * -np.log(bound) / SAMPLED

    positions = sizes * (1 + rng.random((blocks, LARGEST + SAMPLED)))
    edges = 2 ** (np.arange(FLOORS + 1) / FLOORS)
    groups: list[tuple[Any, ...]] = [  # indices, tail probabilities, counts, multiplicity
        (positions[:, :LARGEST], largest, 1, 1),
        (positions[:, LARGEST:], sampled, 0, represented),
        (sizes * edges[1:], 1, (sizes - LARGEST) * np.diff(edges), 0),
        (sizes + 1, bound, 0, 0),
    ]
    indices, tails, counts, multiplicity = np.hstack(
        [np.reshape(np.broadcast_arrays(*group), (4, -1)) for group in groups]
    )
    return FarNulls(indices, -ndtri(tails / 2), counts, multiplicity)
