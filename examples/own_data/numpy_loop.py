"""A training loop of your own, in NumPy: gradient descent on a tanh network."""

from pathlib import Path

import numpy as np
import pandas as pd

from adaptive_features import LoopModel


class Network(LoopModel):
    width: int = 8
    rate: float = 0.2

    def dataset(self):
        table = pd.read_csv(Path(__file__).with_name("table.csv"))
        return table[["a", "b", "c"]], table["y"]

    def train(self, x, y, reference, rng, times):
        weights, beta, done = rng.standard_normal((3, self.width)), np.zeros(self.width), 0
        for t in times:
            while done * self.rate < t:
                hidden = np.tanh(x @ weights)
                descent = self.rate * (y - hidden @ beta) / len(y)
                weights += x.T @ (np.outer(descent, beta) * (1 - hidden**2))
                beta += descent @ hidden
                done += 1
            features = np.tanh(reference @ weights)
            yield {"features": features, "predictions": features @ beta, "output_norm": beta @ beta}
