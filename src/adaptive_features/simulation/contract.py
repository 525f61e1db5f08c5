"""The checks that every model must pass, built-in or not."""

import pickle
from dataclasses import replace

import numpy as np
from scipy.integrate import odeint

from adaptive_features.core.arrays import Array
from adaptive_features.core.model import Model, start_afresh
from adaptive_features.core.problem import Problem, Run, Solution
from adaptive_features.models.own.base import OwnModel
from adaptive_features.models.own.generators import seeded
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.loops.progress import Paused, Progress, pickled
from adaptive_features.simulation.own_runs import simulate_block
from adaptive_features.simulation.plain_cell import TIMELESS, Times

_STEP = 1e-5  # of the finite differences
_TIGHT = 1e-10


def check_model(model: Model, *, n: int = 200, loss: str | None = None, stop: float = 3) -> None:
    """Raise an `AssertionError` that names the first broken promise, under each loss in turn.

    The velocity is minus the gradient of the literal loss, the model's solver follows that
    velocity, the loss falls, invariants hold, FEM and L2 distances are consistent, and a seed
    gives the same numbers in any block. The gradient is taken by finite differences, two
    evaluations of the loss for each parameter, so choose a small model. Training ends at `stop`.
    A `LoopModel` has no gradient to check. It must run through, repeat itself from a seed, and give
    the same numbers when it resumes from any `state` that it yields.
    """
    start_afresh(model)
    for name in model.offered_losses() if loss is None else (loss,):
        times = Times(stop / 10, stop, 4) if model.has_time() else TIMELESS
        cell = Cell(model, name, n if model.has_data() else 0, times, model.tolerance)
        cell.check()
        try:
            _check_seeds(cell)
            if model.has_own_loop:
                _check_loop(cell)
                continue
            with seeded(cell.streams(0).global_generators(), model, is_run=True):
                _check_run(cell)
        except AssertionError as broken:
            raise AssertionError(f"{type(model).__name__}, {name} loss: {broken}") from None


def _check_run(cell: Cell) -> None:
    run = cell.new_run(0)
    path = run.solve(cell.times, _TIGHT)
    _require(path.status == "ok", f"training ended as {path.status!r}: {path.stop_reason}")
    if isinstance(run, Problem):
        _check_training(cell, run, path)
    _check_measures(cell, run, path.states)


class _Remembered(Progress):
    is_kept = True

    def __init__(self, resumed: bytes | None = None) -> None:
        self.resumed, self.pauses = resumed, list[bytes]()

    def saved(self) -> Paused | None:
        return pickle.loads(self.resumed) if self.resumed else None

    def save(self, paused: Paused) -> None:
        self.pauses.append(pickled(paused))


def _check_loop(cell: Cell) -> None:
    unbroken = simulate_block(cell, [0], progress := _Remembered())
    status, reason = unbroken["status"].item(), unbroken["stop_reason"].item()
    _require(status == "ok", f"training ended as {status!r}: {reason}")
    for pause in progress.pauses:
        resumed = simulate_block(cell, [0], _Remembered(pause))
        _require(resumed["status"].item() == "ok", f"on resuming: {resumed['stop_reason'].item()}")
        for name, values in unbroken.items():
            complaint = (
                f"{name} differs after resuming: `state` must hold all that training changes"
            )
            _require(_is_same(values, resumed[name]), complaint)


def _is_same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")


def _require(holds: bool | np.bool_, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def _agree(actual: Array | float, expected: Array | float, tolerance: float = 1e-4) -> np.bool_:
    scale = np.linalg.norm(expected)
    return np.linalg.norm(np.subtract(actual, expected)) <= tolerance * scale + 1e-9


def _check_training(cell: Cell, flow: Problem, path: Solution) -> None:
    for state in path.states[[1, -1]]:
        _check_gradient(flow, state)

    reached = cell.times <= (path.stop_time or np.inf)
    settings = {"rtol": _TIGHT, "atol": _TIGHT, "mxstep": 200_000}
    plain = odeint(
        lambda state, _: flow.velocity(state), flow.start, cell.times[reached], **settings
    )
    _require(_agree(path.states[reached], plain), "`solve` does not follow the velocity")

    parameters = [flow.to_parameters(state) for state in path.states]
    losses = np.array([flow.loss(point) for point in parameters])
    _require(np.all(np.diff(losses) <= 1e-9) and losses[-1] < losses[0], "the loss does not fall")
    first, last = flow.invariants(parameters[0]), flow.invariants(parameters[-1])
    _require(_agree(last, first, 1e-7), "an invariant drifts")


def _check_gradient(flow: Problem, state: Array) -> None:
    point = flow.to_parameters(state)
    gradient = np.zeros(len(point))
    for i in range(len(point)):
        nudge = np.zeros(len(point))
        nudge[i] = _STEP
        gradient[i] = (flow.loss(point + nudge) - flow.loss(point - nudge)) / (2 * _STEP)

    _require(_agree(flow.gradient(point), gradient), "`gradient` is not that of the loss")
    velocity = flow.velocity(state)
    ahead, behind = point - _STEP * gradient, point + _STEP * gradient
    literal = (flow.to_state(ahead) - flow.to_state(behind)) / (2 * _STEP)
    _require(_agree(velocity, literal), "the velocity is not minus the gradient of the loss")
    drift = (flow.invariants(ahead) - flow.invariants(behind)) / (2 * _STEP)
    _require(np.all(np.abs(drift) < 1e-6), "the gradient flow does not conserve an invariant")

    # Parameters that the state only implies must descend too: dL/dt = −‖∇L‖².
    later, earlier = (flow.to_parameters(state + s * _STEP * velocity) for s in (1, -1))
    rate = (flow.loss(later) - flow.loss(earlier)) / (2 * _STEP)
    _require(_agree(rate, -gradient @ gradient), "the loss does not fall at the rate ‖∇L‖²")


def _check_measures(cell: Cell, flow: Run, states: Array) -> None:
    eps2 = cell.model.noise_level(cell.n)
    error = cell.feature_error(flow, states)
    parts = (error.projection, error.variance, error.bias)
    _require(all(np.all(part > -1e-12) for part in parts), "a part of FEM is negative")
    measured = flow.measure(states, error, eps2)
    if isinstance(
        cell.model, OwnModel
    ):  # its risk, FEM and distances are taken on different inputs
        return
    _require(np.all(measured["risk"] >= error.projection - 1e-9), "risk < projection error")
    products = cell.model.inner_products(flow.coefficients(states))
    _require(np.linalg.eigvalsh(products)[0] > -1e-9, "the L2 inner product is indefinite")
    travelled = np.sqrt(np.maximum(products.diagonal() + products[0, 0] - 2 * products[0], 0))
    to_truth = np.sqrt(measured["risk"])
    triangle = np.abs(to_truth - to_truth[0]) <= travelled + 1e-6
    _require(np.all(triangle), "the risk and L2 distances break the triangle inequality")


def _check_seeds(cell: Cell) -> None:
    if not cell.model.has_own_loop:
        cell = replace(cell, save=("coefficients",))  # only to see them: `check` may refuse this
    together, alone = simulate_block(cell, range(2)), simulate_block(cell, range(1, 2))
    for name, values in alone.items():
        # Vectors are padded to the longest in their block.
        same = _is_same(values, together[name][1:][*map(slice, values.shape)])
        _require(same, f"{name} differs between blocks: draw only from the generator you are given")
