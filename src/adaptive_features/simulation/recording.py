"""Train one run, and record what it measures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import RECORDED, Quantity
from adaptive_features.core.records import Key, Numbers
from adaptive_features.simulation.cell import Cell

# A run that fails for one of these reasons is a result. Any other is an error in a loop.
NUMERICAL_FAILURES = ("diverged", "stalled", "indefinite")
# For these, infinity is the worst value.
ERRORS = ("fem", "excess_fem", "risk", "frozen_risk", "cross_entropy", "loss")


class Ending(NamedTuple):
    status: str
    reason: str
    reached: int  # how many times came before any failure
    stop_time: float | None = None
    stuck: bool = False


def trained_run(cell: Cell, seed: int) -> Numbers:
    times = cell.times
    batches = cell.streams(seed).batches()
    run, solution = cell.trainer.train(cell.new_run(seed), times, cell.tolerance, batches)
    states, reached, is_ok = solution.states, solution.reached, solution.status == "ok"
    if not is_ok:  # the start stands in for what was never reached, only to give the shapes
        states = np.vstack([states[:reached], np.tile(run.start, (len(times) - reached, 1))])
    error = cell.feature_error(run, states)
    parts = cell.fem_variables(error, lambda: run.spectrum(states))
    numbers: Numbers = {name: values + np.zeros(len(states)) for name, values in parts.items()}
    # Copies, since a view would keep the whole path in memory.
    measured = run.measure(states, error, cell.model.noise_level(cell.n))
    numbers |= {name: np.array(values) for name, values in measured.items()}
    if "coefficients" in cell.save:
        numbers["coefficients"] = run.coefficients(states).astype(np.float32)
    stuck = is_ok and run.is_stuck(solution)
    ending = Ending(solution.status, solution.stop_reason, reached, solution.stop_time, stuck)
    return recorded(times, numbers, ending, cell.model.variables)


def recorded(
    times: Array,
    numbers: Numbers,
    ending: Ending,
    variables: Mapping[str, Quantity],
    *,
    has_data: bool = True,
) -> Numbers:
    status, reason, reached, stop_time, stuck = ending
    stop_time = times[-1] if stop_time is None else stop_time
    # A loop without data may record its own risk at some times only.
    is_finite = np.isfinite(numbers["risk"] if has_data else times)
    if status == "ok" and not is_finite.all():
        status, reason, stuck = "failed", "diverged", False
    if status != "ok":
        reached = min(reached, len(times) - 1, int(np.logical_and.accumulate(is_finite).sum()))
        numbers = _cut_off(numbers, variables, reached, was_trained=status == "failed")
        stop_time = times[reached] if status == "failed" else np.nan
    how: dict[Key, Any] = {"stop_time": float(stop_time), "status": status, "stuck": stuck}
    return numbers | how | {"stop_reason": np.array(reason)}


def name_of(key: Key) -> str:
    return key if isinstance(key, str) else key[0]


def _cut_off(
    numbers: Numbers, variables: Mapping[str, Quantity], reached: int, *, was_trained: bool
) -> Numbers:
    """Record a run as the worst from its failure on. Leaving it out would flatter the others."""
    described, cut = {**RECORDED, **variables}, {}
    for key, values in numbers.items():
        name = name_of(key)
        filler = np.inf if name in ERRORS and was_trained else np.nan
        cut[key] = np.full_like(values, filler, np.result_type(values, "f"))
        if name not in described or described[name].dims[:1] == ("step",):
            cut[key][:reached] = values[:reached]
    return cut
