"""Separate random streams for a run's truth, start and data, and the coupling of two runs."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use

from adaptive_features.core.arrays import Array

MAX_COUPLED = 512  # coordinates
RIDGE = 1e-6


@dataclass(frozen=True)
class Streams:
    """No model parameter enters a stream, so the points of a sweep share their draws."""

    seed: int
    loss: str
    n: int
    run: int
    replicate: int = 0
    coupled: bool = False  # whether it follows the noise of the same seed under the empirical loss

    @property
    def partner(self) -> "Streams":
        return replace(self, loss="empirical", coupled=False)

    def truth(self, *, per_run: bool = False) -> np.random.Generator:
        return self._generator("truth", *([self.run] if per_run else []))

    def teacher(self, purpose: str) -> np.random.Generator:
        """The stream of a user's teacher: one for each seed, the same at every n and loss."""
        return self._generator(f"teacher/{purpose}", self.run)

    def reference(self, *purpose: str) -> np.random.Generator:
        """Which examples a seed holds out: the same at every n and loss."""
        return self._generator("/".join(["reference", *purpose]), self.replicate, self.run)

    def start(self, *, common: bool = False) -> np.random.Generator:
        if common:
            return self._generator("common start")
        return (self.partner if self.coupled else self)._own("start")

    def batches(self) -> np.random.Generator:
        return self._own("batches")

    def global_generators(self) -> np.random.Generator:
        """The stream that seeds the global generators, from which a user's code may draw in this
        run.
        """
        return self._own("global generators")

    def shared(self, purpose: str) -> np.random.Generator:
        """The stream that seeds the global generators for what all runs have in common."""
        return self._generator(f"shared/{purpose}")

    def data(self, part: str) -> np.random.Generator:
        """Each part (inputs, noise, …) has its own stream, so a longer draw extends a shorter."""
        return self._own(f"data/{part}")

    def _own(self, purpose: str) -> np.random.Generator:
        # n in two words: SeedSequence joins the words of its integers without a separator.
        n_words = divmod(self.n, 2**32)
        return self._generator(f"{purpose}/{self.loss}", *n_words, self.replicate, self.run)

    def _generator(self, purpose: str, *labels: int) -> np.random.Generator:
        key = (zlib.crc32(purpose.encode()), *labels)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))


def coupled_noise(gram: Array, correlations: Array, fresh: Array) -> Array:
    """ξ = L⁻¹(Eᵀε/√n + √δ·η) with LLᵀ = EᵀE/n + δI, which is N(0, I) for any design E.

    `gram` is EᵀE/n, `correlations` is Eᵀε/√n and `fresh` is η. Whitening disturbs the first
    coordinates least, so those that matter most should come first.
    """
    ridged = gram.copy().T  # it is symmetric, and LAPACK works on this layout in place
    ridged[np.diag_indices_from(ridged)] += RIDGE
    root, _ = scipy.linalg.cho_factor(ridged, lower=True, overwrite_a=True, check_finite=False)
    observed = correlations + np.sqrt(RIDGE) * fresh
    return scipy.linalg.solve_triangular(root, observed, lower=True, check_finite=False)
