"""Four signals, which weights that decay like 1/j rank far too low."""

import numpy as np

import adaptive_features as af


class Scattered(af.Diagonal):
    J: int = 1000

    def truth(self, j):
        return np.isin(j, [10, 50, 200, 600]) / 2

    def weights(self, j):
        return 1 / j
