"""A two-layer ReLU network on 1,797 handwritten digits, by gradient descent on one-hot labels.

The data ship with scikit-learn. They are the test set of E. Alpaydin and C. Kaynak, *Optical
Recognition of Handwritten Digits* (1998), UCI Machine Learning Repository, under CC BY 4.0.
"""

import numpy as np

from adaptive_features import LoopModel


class Digits(LoopModel):
    width: int = 64
    frozen: bool = False  # then only the output layer trains
    rate: float = 0.5  # the step size

    def dataset(self):
        try:
            from sklearn.datasets import load_digits
        except ModuleNotFoundError as missing:
            raise ImportError("the digits need `pip install scikit-learn`") from missing
        pixels, digit = load_digits(return_X_y=True)
        inputs = np.column_stack([pixels / 8 - 1, np.ones(len(digit))])  # with a bias
        return inputs / np.sqrt(inputs.shape[1]), np.eye(10)[digit]

    def train(self, x, y, reference, rng, times):
        weights, beta = rng.standard_normal((x.shape[1], self.width)), np.zeros((self.width, 10))

        def features(inputs):
            return np.maximum(inputs @ weights, 0) / np.sqrt(self.width)

        hidden = features(x)
        for steps in np.diff(np.rint(times / self.rate), prepend=0).astype(int):
            for _ in range(steps):
                descent = self.rate * (y - hidden @ beta) / len(x)
                change = hidden.T @ descent
                if not self.frozen:
                    weights += x.T @ (descent @ beta.T * (hidden > 0)) / np.sqrt(self.width)
                    hidden = features(x)
                beta += change
            held_out = features(reference)
            yield {"features": held_out, "predictions": held_out @ beta}
