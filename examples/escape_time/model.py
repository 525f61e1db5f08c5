"""Online SGD on the sphere, for the teacher He₃(x₁), whose information exponent is 3."""

import numba
import numpy as np

import adaptive_features as af


@numba.njit(cache=True)
def descend(w, steps, rate, rng):
    for _ in range(steps):
        x = rng.standard_normal(len(w))
        z = np.sum(w * x)
        w += rate * (x[0] ** 3 - 3 * x[0]) * (z**2 - 1) / 2 * (x - z * w)
        w /= np.sqrt(np.sum(w**2))


class Online(af.LoopModel):
    d: int = 16

    def train(self, rng, times):
        w = rng.standard_normal(self.d)
        w *= np.sign(w[0]) / np.linalg.norm(w)  # from the other side, it would never escape
        for t, steps in zip(times, np.diff(times.round(), prepend=0), strict=True):
            descend(w, int(steps), 0.03 * self.d**-1.5, rng)
            escaped = w[0] >= 0.5
            yield {"overlap": w[0], "escape": t if escaped else np.inf, "stop": escaped}
