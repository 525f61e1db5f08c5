"""A cell as plain data, which a plan can hash and store without the model's class.

A job reads its plan before it sets NumPy's threads, so this file does not load NumPy.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Times(NamedTuple):
    """Log-spaced from `start` to `stop`, unless they are `listed`."""

    start: float
    stop: float
    points: int
    listed: tuple[float, ...] = ()

    @property
    def asked(self) -> list[float]:
        """With t = 0. A trainer may record at the nearest times that it reaches."""
        import numpy as np

        if self.listed or self.points <= 1:
            return [0.0, *(self.listed or [self.stop] * self.points)]
        return [0.0, *np.geomspace(self.start, self.stop, self.points)]


TIMELESS = Times(0, 0, 0)  # only t = 0 is recorded


@dataclass(frozen=True)
class PlainCell:
    """A `Cell`, with the settings of its model and its trainer in their place."""

    parameters: dict[str, Any]
    loss: str
    n: int
    time: Times
    tolerance: float
    seed: int
    replicate: int
    save: tuple[str, ...]
    coupled: bool
    training: dict[str, Any]
    at: dict[str, Any]
    following: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        """All but its place, so that two experiments share the cells that they have in common."""
        return {key: value for key, value in vars(self).items() if key not in ("at", "following")}
