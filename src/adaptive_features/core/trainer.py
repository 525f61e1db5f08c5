"""What a trainer provides. Its fields are the keys of `training`."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.problem import Run, Solution
from adaptive_features.core.settings import Settings


class Trainer(Settings):
    method: ClassVar[str]

    def settings(self) -> dict[str, Any]:
        """As results store them."""
        return self.model_dump()

    def default_time(self, model: Model, n: int) -> tuple[float, float, int]:
        return model.default_time(n)

    def reachable(self, times: Array) -> Array:
        """The nearest times at which there are parameters to record."""
        return times

    def flow_time(self, time: float) -> float:
        """How long gradient flow would take to get as far. Infinite, if no such time exists."""
        return math.inf

    def check(self, model: Model, loss: str, n: int, times: Array) -> None:
        """Raise a `UserError` that names the key, if this combination has no meaning."""

    def cost(self, model: Model, loss: str, n: int, times: Array) -> Cost:
        return model.cost(loss, n, len(times))

    @abstractmethod
    def train(
        self, run: Run, times: Array, tolerance: float, batches: np.random.Generator
    ) -> tuple[Run, Solution]:
        """The path, and the form of `run` whose states it holds."""
