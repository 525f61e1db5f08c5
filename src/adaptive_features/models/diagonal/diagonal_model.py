"""Diagonal adaptive features Φ = (θ_j b_j^D e_j): (11) and (12) at D = 0, else (14) and (15)."""

import math

import numpy as np
from pydantic import Field

from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.streams import Streams
from adaptive_features.models.diagonal.compiled_flow import compile_closed_form
from adaptive_features.models.diagonal.flow import DiagonalFlow
from adaptive_features.models.diagonal.regression import CosineModel


class Diagonal(CosineModel):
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
        """The last signal above the noise sits at n^(q/(p+1)); by t* only earlier ones grow.

        At small n, noise reaches further than the signals.
        """
        signals = round(n ** (self.q / (self.p + 1)) / 4)
        noise = next((j for j in (512, 1024, 2048) if self._noise_learned_near(j, n) < 0.3), 4096)
        return max(signals, noise)

    def _noise_learned_near(self, index: int, n: int) -> float:
        """Roughly what the null coordinates from `index` on add to the risk at t*, in σ²/n.

        A noise of ξ standard deviations grows β by the factor exp(cσξ/√log n), and it is learned
        once β has come from √λ to about b0.
        """
        growth = math.log(4 * self.initial_b(n)) + self.gamma / 2 * math.log(index)
        least = growth * math.sqrt(math.log(max(n, 2))) / (self.c * max(self.sigma, 1e-9))
        return index * math.erfc(least / math.sqrt(2)) * max(least, 1) ** 2

    def flow(self, loss: str, n: int, streams: Streams) -> Problem:
        return DiagonalFlow(*self.observe(loss, n, streams), self.depth, self.initial_b(n))

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        cost = super().cost(loss, n, steps)
        stepping = 5e-3 + (2e-5 if loss == "empirical" else 4e-6) * cost.coefficients
        return cost._replace(seconds=cost.seconds + stepping * (self.depth > 0))

    def compile(self) -> None:
        small = Diagonal(J=2, cut_truth=True, depth=1)
        for loss in ("sequence", "empirical"):
            small.flow(loss, 9, Streams(0, loss, 9, 0)).solve(np.arange(2.0), 1e-3)
        compile_closed_form()
