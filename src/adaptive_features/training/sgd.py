"""Stochastic gradient descent."""

from typing import ClassVar

from pydantic import Field

from adaptive_features.training.gd import GradientDescent


class StochasticGradientDescent(GradientDescent):
    """Gradient descent on minibatches."""

    method: ClassVar[str] = "sgd"
    batch: int = Field(ge=1, description="samples for each step, drawn with replacement")

    def batch_size(self) -> int:
        return self.batch


TRAINER = StochasticGradientDescent
