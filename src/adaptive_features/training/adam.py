"""Adam, with the defaults of optax."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.training.stepping import Stepping

SECOND_DECAY, EPSILON = 0.999, 1e-8


class Adam(Stepping):
    """Adam, with β₂ = 0.999 and ε = 1e-8."""

    method: ClassVar[str] = "adam"
    momentum: float = Field(0.9, ge=0, lt=1, description="β₁, the decay of the mean gradient")
    batch: int | None = Field(None, ge=1, description="samples for each step; unset: all")

    def batch_size(self) -> int | None:
        return self.batch

    def direction(self, gradient: Array, memory: Array, count: int) -> Array:
        mean, square = memory
        mean += (1 - self.momentum) * (gradient - mean)
        square += (1 - SECOND_DECAY) * (gradient * gradient - square)
        size = np.sqrt(square / (1 - SECOND_DECAY**count)) + EPSILON
        return mean / (1 - self.momentum**count) / size

    def in_optax(self, optax: Any) -> Any:
        return optax.adam(self.step, self.momentum, SECOND_DECAY, EPSILON)


TRAINER = Adam
