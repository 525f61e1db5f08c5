"""The times at which a run is recorded, after t = 0."""

from typing import NamedTuple


class Times(NamedTuple):
    """Log-spaced from `start` to `stop`, unless they are `listed`."""

    start: float
    stop: float
    points: int
    listed: tuple[float, ...] = ()

    @property
    def asked(self) -> list[float]:
        """With t = 0. A trainer may record at the nearest times that it reaches."""
        import numpy as np  # a job reads its plan before it sets NumPy's threads

        if self.listed or self.points <= 1:
            return [0.0, *(self.listed or [self.stop] * self.points)]
        return [0.0, *np.geomspace(self.start, self.stop, self.points)]


TIMELESS = Times(0, 0, 0)  # only t = 0 is recorded
