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
    """The largest relative gap to the built-in model along training: mean and 95% margin."""
    settings = {"loss": "population", "n": 250, "runs": 1, "time": {"start": 0.5, "stop": 27}}
    exact = simulate(Diagonal(J=32, cut_truth=True), **settings)
    gaps = [
        [float(abs(runs[name] / exact[name] - 1).max()) for name in ("risk", "fem")]
        for runs in (simulate(DiagonalFeatures(N=size), seed=s, **settings) for s in range(seeds))
    ]
    margin = stdtrit(seeds - 1, 0.975) * np.std(gaps, axis=0, ddof=1) / np.sqrt(seeds)
    return np.mean(gaps, axis=0), margin


if __name__ == "__main__":
    print("     N   gap in risk     gap in FEM")
    for size in (1024, 4096, 16384, 65536):
        (risk, fem), (risk_margin, fem_margin) = population_gap(size)
        print(f"{size:6}   {risk:5.1%} ± {risk_margin:4.1%}   {fem:5.1%} ± {fem_margin:4.1%}")
