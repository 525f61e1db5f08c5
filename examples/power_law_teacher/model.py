"""A teacher whose eigenvalues fall as i^−alpha, with the trace d."""

import numpy as np

import adaptive_features as af


class PowerLaw(af.Quadratic):
    alpha: float = 1

    def teacher(self, rng):
        spectrum = np.arange(1.0, self.m_star + 1) ** -self.alpha
        spectrum *= self.d / spectrum.sum()
        return np.sqrt(self.m_star * spectrum)[:, None] * np.eye(self.m_star, self.d)
