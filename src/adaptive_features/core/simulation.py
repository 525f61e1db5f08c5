"""Train a block of runs and record what they measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adaptive_features.core import generators
from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.fem import FeatureError
from adaptive_features.core.model import Model
from adaptive_features.core.problem import Run
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.streams import Streams
from adaptive_features.core.trainer import GradientFlow, Trainer

OPTIONAL_VARIABLES = ("coefficients", "frozen_risk")
# A run that fails for one of these reasons is a result. Any other is an error in a loop.
NUMERICAL_FAILURES = ("diverged", "stalled", "indefinite")
ERRORS = ("fem", "excess_fem", "risk", "frozen_risk")  # for which infinity is the worst value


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
    coupled: bool = False
    trainer: Trainer = field(default_factory=GradientFlow)

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", self.model.until(self.flow_time))

    @property
    def flow_time(self) -> float:
        return self.trainer.flow_time(self.time[1])

    @property
    def times(self) -> Array:
        start, stop, points = self.time
        asked = np.append(0.0, np.geomspace(start, stop, points) if points > 1 else stop)
        return self.trainer.reachable(asked)

    def check(self) -> None:
        if self.loss not in self.model.offered_losses():
            raise UserError(
                f"no loss {self.loss!r}: choose from {', '.join(self.model.offered_losses())}"
            )
        if not set(self.save) <= set(OPTIONAL_VARIABLES):
            raise UserError(f"`save` is a list from {', '.join(OPTIONAL_VARIABLES)}")
        if self.coupled and not (self.model.can_couple and self.loss != "corrected"):
            raise UserError(
                "`coupled` is built for the fixed, diagonal and single-index models, under the "
                "empirical, sequence and population losses"
            )
        self.trainer.check(self.model, self.loss, self.n, self.times)
        self.model.check_time(self.loss, self.n, self.flow_time)
        self.model.check(self.loss, self.n, self.save)

    def streams(self, run: int) -> Streams:
        return Streams(self.seed, self.loss, self.n, run, self.replicate, self.coupled)

    def flow(self, run: int) -> Run:
        return self.model.flow(self.loss, self.n, self.streams(run))

    def feature_error(self, run: Run, states: Array) -> FeatureError:
        eps2 = self.model.noise_level(self.n)
        if np.isnan(eps2):
            return run.spectrum(states).error_from_samples(self.n)
        return run.feature_error(states, eps2)


def resolve_time(
    model: Model, n: int, given: Mapping[str, Any], trainer: Trainer | None = None
) -> tuple[float, float, int]:
    """Complete a user's start, stop and points with the model's defaults."""
    if unknown := set(given) - {"start", "stop", "points"}:
        raise UserError(f"the times have a start, a stop and points, but no {unknown.pop()!r}")
    start, stop, points = (trainer or GradientFlow()).default_time(model, n)
    stop = given.get("stop", stop)
    start = given.get("start", start if start < stop else stop / 100)
    points = given.get("points", points)
    if not (points >= 1 and points % 1 == 0):
        raise UserError(f"the times need a whole number of points, but got {points}")
    if not (0 < start <= stop < np.inf and (start < stop or points == 1)):
        raise UserError(f"the times need 0 < start < stop, but run from {start:g} to {stop:g}")
    # Twelve digits, so that a machine whose logarithm rounds differently finds the same results.
    return float(f"{start:.12g}"), float(f"{stop:.12g}"), int(points)


def simulate_block(
    cell: Cell, runs: Sequence[int], before_each: Callable[[], None] = lambda: None
) -> dict[str, Array]:
    """Each variable, with the runs along its first axis. A run does not depend on its block."""
    times = cell.times
    if type(cell.model).__module__.startswith("adaptive_features."):
        records = [_record(cell, run, times) for run in runs]
    else:
        cell.model.load_data()
        records = []
        for run in runs:
            before_each()
            with generators.for_one_run(cell.streams(run).global_generators(), cell.model):
                records.append(_record(cell, run, times))
    # A loop that failed at once never named its own numbers.
    names, blank = {name: None for each in records for name in each}, np.full(len(times), np.nan)
    return {name: np.stack([record.get(name, blank) for record in records]) for name in names}


def _record(cell: Cell, run: int, times: Array) -> dict[str, Any]:
    batches = cell.streams(run).batches()
    flow, path = cell.trainer.train(cell.flow(run), times, cell.tolerance, batches)
    status, reason, reached = path.status, path.stop_reason, path.reached
    # The start stands in for what a failed run never reached, only to give the shapes.
    states = path.states
    if status != "ok":
        states = np.vstack([states[:reached], np.tile(flow.start, (len(times) - reached, 1))])
    numbers = _measure(cell, flow, states)
    numbers["stop_time"] = np.asarray(float(path.stop_time or times[-1]))

    is_finite = np.isfinite(numbers["risk"])
    if status == "ok" and is_finite.all():
        return numbers | {"status": status, "stuck": flow.is_stuck(path), "stop_reason": reason}
    if status == "ok":
        status, reason = "failed", "diverged"
    reached = min(reached, len(times) - 1, int(np.logical_and.accumulate(is_finite).sum()))
    numbers = _cut_off(numbers, cell.model, reached, was_trained=status == "failed")
    numbers["stop_time"] = np.asarray(times[reached] if status == "failed" else np.nan)
    return numbers | {"status": status, "stuck": False, "stop_reason": reason}


def _measure(cell: Cell, flow: Run, states: Array) -> dict[str, Array]:
    error = cell.feature_error(flow, states)
    eps2 = cell.model.noise_level(cell.n)
    over_time = {
        "fem": error.total,
        "fem_projection": error.projection,
        "fem_variance": error.variance,
        "fem_bias": error.bias,
        "fem_threshold": error.threshold,
    }
    if "frozen_risk" in cell.save:
        spectrum = flow.spectrum(states)
        derived = np.atleast_1d(error.total)[:, None] / (spectrum.outputs * cell.n)
        over_time["frozen_risk"] = spectrum.best_frozen_risk(derived if np.isnan(eps2) else eps2)
    numbers = {name: values + np.zeros(len(states)) for name, values in over_time.items()}
    # Copies, since a view would keep the whole path in memory.
    numbers |= {name: np.array(v) for name, v in flow.measure(states, error, eps2).items()}
    if "coefficients" in cell.save:
        numbers["coefficients"] = flow.coefficients(states).astype(np.float32)
    return numbers


def _cut_off(
    numbers: dict[str, Array], model: Model, reached: int, *, was_trained: bool
) -> dict[str, Array]:
    """From its failure on, a run is worse than any other: leaving it out would flatter the rest."""
    described, cut = RECORDED | model.variables, {}
    for name, values in numbers.items():
        filler = np.inf if name in ERRORS and was_trained else np.nan
        cut[name] = np.full_like(values, filler, np.result_type(values, "f"))
        if name not in described or described[name].dims[:1] == ("step",):
            cut[name][:reached] = values[:reached]
    return cut
