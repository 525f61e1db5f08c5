"""A feature map on a CSV file. JAX supplies the gradients, and `training` picks the optimiser."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd

from adaptive_features import FeatureMapModel


class Sines(FeatureMapModel):
    width: int = 8

    def dataset(self):
        table = pd.read_csv(Path(__file__).with_name("table.csv"))
        return table[["a", "b", "c"]], table["y"]

    def initialise(self, rng):
        return rng.standard_normal((3, self.width))

    def features(self, theta, x):
        return jnp.sin(x @ theta) / np.sqrt(self.width)

    def measure(self, theta, beta):
        return {"largest_frequency": np.linalg.norm(theta, axis=0).max()}
