"""The built-in diagonal model written as a feature map, to measure what a finite N costs.

python examples/diagonal_as_feature_map.py
"""

import jax.numpy as jnp
import numpy as np
from scipy.special import stdtrit

from adaptive_features import Diagonal, FeatureMapModel, simulate


class DiagonalFeatures(FeatureMapModel):
    """Φ_θ(x) = (θ_j e_j(x)) with p = 2, q = 3 and γ = 2, and the truth cut at J."""

    J: int = 32
    grid: bool = False  # midpoints, on which the cosines are exactly orthonormal

    def inputs(self, rng, count):
        """Each input is given by its row of cosines, so that they are computed only once."""
        x = (np.arange(count) + 0.5) / count if self.grid else rng.random(count)
        frequencies = np.arange(self.J)
        return np.where(frequencies > 0, np.sqrt(2), 1) * np.cos(np.pi * np.outer(x, frequencies))

    def target(self, x):
        signals = np.array([k for k in range(1, self.J + 1) if k**3 <= self.J])
        return x[:, signals**3 - 1] @ signals**-1.5

    def initialise(self, rng):
        return 1 / np.arange(1, self.J + 1)

    def features(self, theta, x):
        return jnp.multiply(theta, x)


def population_gap(size, seeds=8):
    """Gaps to the built-in model along training, as in the printed table: mean and 95% margin."""
    settings = {"loss": "population", "n": 250, "runs": 1, "time": {"start": 0.5, "stop": 27}}
    exact, gaps = simulate(Diagonal(J=32, cut_truth=True), **settings), []
    for seed in range(seeds):
        runs = simulate(DiagonalFeatures(N=size), seed=seed, **settings)
        # The risk falls to zero, so its gap is a share of its start.
        risk = abs(runs.risk - exact.risk) / exact.risk.max()
        fem = abs(runs.fem / exact.fem - 1)
        gaps.append([float(risk.max()), float(fem.median()), float(fem.max())])
    margin = stdtrit(seeds - 1, 0.975) * np.std(gaps, axis=0, ddof=1) / np.sqrt(seeds)
    return np.mean(gaps, axis=0), margin


if __name__ == "__main__":
    print(f"{'N':>6} {'risk, largest':>16} {'FEM, median':>16} {'FEM, largest':>16}")
    for size in (1024, 4096, 16384, 65536):
        cells = zip(*population_gap(size), strict=True)
        print(f"{size:6}", *(f"{gap:8.2%} ± {margin:5.2%}" for gap, margin in cells))
