"""The diagonal model under Student's t noise."""

import adaptive_features as af


class Student(af.Diagonal):
    nu: float = 3  # degrees of freedom

    def noise(self, rng, count):
        return rng.standard_t(self.nu, count) * ((self.nu - 2) / self.nu) ** 0.5
