"""Diagonal adaptive features Φ = (θ_j b_j^D e_j): (11) and (12) at D = 0, else (14) and (15)."""

import math

import numpy as np
from pydantic import Field
from scipy.special import erfc

from adaptive_features.core.arrays import Array
from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.streams import Streams
from adaptive_features.models.diagonal.compiled_flow import compile_closed_form
from adaptive_features.models.diagonal.flow import DiagonalFlow
from adaptive_features.models.diagonal.truncation import TruncatedModel

FEW = 0.3  # null coordinates, whose learned noise a truncation may miss
_OCTAVES, _INDICES = 2.0 ** np.arange(9, 51), 2.0 ** np.arange(0, 50, 0.25)


class Diagonal(TruncatedModel):
    """Trained feature weights in a fixed basis, (12) and (15)."""

    depth: int = Field(0, ge=0, le=8, description="D, the number of extra layers")
    b0: float | None = Field(None, gt=0, description="start of b; unset: n^−1/(2(D+2))")
    c: float = Field(4, gt=0, description="training ends at t* = c·n^((D+1)/(D+2))/√log n")

    def initial_b(self, n: int) -> float:
        return self.b0 or n ** (-1 / (2 * (self.depth + 2)))

    def default_time(self, n: int) -> tuple[float, float, int]:
        """Up to t* of Theorems 4 and 5."""
        exponent = (self.depth + 1) / (self.depth + 2)
        return 0.5, self.c * n**exponent / math.sqrt(math.log(max(n, 2))), 40

    def reach(self, n: int) -> float:
        """How far out training moves the coordinates.

        The last signal above the noise has the index n^(q/(p+1)), and by t* only earlier ones grow.

        At small n, noise reaches further than the signals.
        """
        signals = round(n ** (self.q / (self.p + 1)) / 4)
        drive = self.c * math.sqrt(n / math.log(max(n, 2)))
        is_enough = self._noise_learned_near(_OCTAVES[:3], n, drive) < FEW
        return max(signals, _OCTAVES[:3][is_enough].min(initial=4096))

    def signal_reach(self, n: int) -> float:
        """The index of the last signal whose exp(drive·|z|) reaches the square root of exp(growth).

        Such a signal is halfway, on a logarithmic scale, to being learned.
        """
        sizes = _INDICES ** (-(self.p + 1) / (2 * self.q))
        return _INDICES[sizes * self._drive(n) > self._growth(_INDICES, n) / 2].max(initial=0)

    def noise_reach(self, n: int) -> float:
        is_noisy = self._noise_learned_near(_OCTAVES, n, self._drive(n)) >= FEW
        return 2 * _OCTAVES[is_noisy].max(initial=0)

    def _drive(self, n: int) -> float:
        """A coordinate with the observation z grows by the factor exp(drive·|z|)."""
        return self._flow_time * self.initial_b(n) ** self.depth

    def _growth(self, indices: Array, n: int) -> Array:
        """The log of the factor by which a coordinate must grow to be learned: β from √λ to about
        b0.
        """
        return math.log(4 * self.initial_b(n)) + self.gamma / 2 * np.log(indices)

    def _noise_learned_near(self, indices: Array, n: int, drive: float) -> Array:
        """Roughly what the null coordinates from each index on add to the risk, in σ²/n."""
        least = self._growth(indices, n) * math.sqrt(n) / max(drive * self.sigma, 1e-9)  # of |ξ|
        return indices * erfc(least / math.sqrt(2)) * np.maximum(least, 1) ** 2

    def new_run(self, loss: str, n: int, streams: Streams) -> Problem:
        return DiagonalFlow(*self.observe(loss, n, streams), self.depth, self.initial_b(n))

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        cost = super().cost(loss, n, steps)
        stepping = 5e-3 + (2e-5 if loss == "empirical" else 4e-6) * cost.coefficients
        return cost._replace(seconds=cost.seconds + stepping) if self.depth else cost

    def compile(self) -> None:
        small = Diagonal(J=2, cut_truth=True, depth=1)
        for loss in ("sequence", "empirical"):
            small.new_run(loss, 9, Streams(0, loss, 9, 0)).solve(np.arange(2.0), 1e-3)
        compile_closed_form()
