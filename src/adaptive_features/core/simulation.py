"""Train a block of runs and record what they measure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.problem import Problem
from adaptive_features.core.streams import Streams

OPTIONAL_VARIABLES = ("coefficients", "frozen_risk")


@dataclass(frozen=True)
class Cell:
    """Everything that determines a run, apart from its index."""

    model: Model
    loss: str
    n: int
    time: tuple[float, float, int]
    tolerance: float
    seed: int = 0
    replicate: int = 0
    save: tuple[str, ...] = ()

    @property
    def times(self) -> Array:
        start, stop, points = self.time
        return np.append(0.0, np.geomspace(start, stop, points) if points > 1 else stop)

    def check(self) -> None:
        if self.loss not in self.model.losses:
            raise UserError(f"no loss {self.loss!r}: choose from {', '.join(self.model.losses)}")
        if not set(self.save) <= set(OPTIONAL_VARIABLES):
            raise UserError(f"`save` is a list from {', '.join(OPTIONAL_VARIABLES)}")
        self.model.check(self.loss, self.n, self.save)

    def flow(self, run: int) -> Problem:
        streams = Streams(self.seed, self.loss, self.n, run, self.replicate)
        return self.model.flow(self.loss, self.n, streams)


def resolve_time(model: Model, n: int, given: Mapping[str, Any]) -> tuple[float, float, int]:
    """Complete a user's start, stop and points with the model's defaults."""
    if unknown := set(given) - {"start", "stop", "points"}:
        raise UserError(f"the times have a start, a stop and points, but no {unknown.pop()!r}")
    start, stop, points = model.default_time(n)
    stop = given.get("stop", stop)
    start = given.get("start", start if start < stop else stop / 100)
    points = given.get("points", points)
    if not (points >= 1 and 0 < start <= stop and (start < stop or points == 1)):
        raise UserError(f"the times need 0 < start < stop, but run from {start:g} to {stop:g}")
    # Twelve digits, so that a machine whose logarithm rounds differently finds the same results.
    return float(f"{start:.12g}"), float(f"{stop:.12g}"), int(points)


def simulate_block(cell: Cell, runs: range) -> dict[str, Array]:
    """Each variable, with the runs along its first axis. A run does not depend on its block."""
    times, eps2 = cell.times, cell.model.noise_level(cell.n)
    records = [_record(cell.flow(run), cell, times, eps2) for run in runs]
    return {name: np.stack([record[name] for record in records]) for name in records[0]}


def _record(flow: Problem, cell: Cell, times: Array, eps2: float) -> dict[str, Any]:
    path = flow.solve(times, cell.tolerance)
    status, reason = path.status, path.stop_reason
    # A failed run is measured at its start, only to learn the shapes to fill with NaN.
    states = path.states if status == "ok" else np.tile(flow.start, (len(times), 1))
    error = flow.feature_error(states, eps2)
    over_time = {
        "fem": error.total,
        "fem_projection": error.projection,
        "fem_variance": error.variance,
        "fem_bias": error.bias,
        "fem_threshold": error.threshold,
    }
    if "frozen_risk" in cell.save:
        over_time["frozen_risk"] = flow.spectrum(states).best_frozen_risk(eps2)
    numbers = {name: values + np.zeros(len(times)) for name, values in over_time.items()}
    # Copies, since a view would keep the whole path in memory.
    numbers |= {name: np.array(v) for name, v in flow.measure(states, error, eps2).items()}
    numbers["stop_time"] = np.asarray(path.stop_time or times[-1])
    if "coefficients" in cell.save:
        numbers["coefficients"] = flow.coefficients(states).astype(np.float32)

    if status == "ok" and not np.isfinite(numbers["risk"]).all():
        status, reason = "failed", "diverged"
    if status != "ok":
        blank = {name: np.full_like(values, np.nan) for name, values in numbers.items()}
        return blank | {"status": status, "stuck": False, "stop_reason": reason}
    return numbers | {"status": status, "stuck": flow.is_stuck(path), "stop_reason": reason}
