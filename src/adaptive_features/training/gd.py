"""Gradient descent, with the heavy ball."""

from typing import Any, ClassVar

from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.training.stepping import Stepping


class GradientDescent(Stepping):
    """Gradient descent on all samples, with the heavy ball."""

    method: ClassVar[str] = "gd"
    momentum: float = Field(0, ge=0, lt=1, description="share of the last direction that is kept")

    def flow_time(self, time: float) -> float:
        return time / (1 - self.momentum)

    def direction(self, gradient: Array, memory: Array, count: int) -> Array:
        if not self.momentum:
            return gradient
        memory[0] = gradient + self.momentum * memory[0]
        return memory[0]

    def in_optax(self, optax: Any) -> Any:
        return optax.sgd(self.step, self.momentum or None)


TRAINER = GradientDescent
