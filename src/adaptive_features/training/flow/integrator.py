"""The integrator: SciPy's LSODA, which turns implicit when the flow turns stiff.

A coupled flow too large for any Jacobian matrix gets a Chebyshev method, behind the same call.
"""

import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # its parts load on first use. Each that is loaded slows every fork of a loop

from adaptive_features.core.arrays import Array
from adaptive_features.core.problem import Solution
from adaptive_features.training.flow.chebyshev import Chebyshev

MAX_STEPS = 200_000  # between two recorded times
Head = Callable[[Array], tuple[int, float]]


class _Exhausted(Exception):
    """Carries the state at which the evaluations ran out."""


def integrate(
    velocity: Callable[[Array], Array],
    start: Array,
    times: Array,
    *,
    rtol: float,
    atol: Array | float,
    jacobian: Callable[[Array], Array] | None = None,
    diagonal: bool = False,
    matrix_free: bool = False,
    stop: Callable[[Array], str | None] | None = None,
    max_evaluations: int | None = None,
    head: Head | None = None,
) -> Solution:
    """Solve state′ = velocity(state) from `start` at times[0] = 0.

    `jacobian` may be approximate, since it only steers Newton's iteration. With `diagonal` it
    returns the diagonal alone. Without it, LSODA takes finite differences. With `matrix_free` no
    Jacobian is ever formed. `stop` sees the state at t = 1, 2, 4, … and ends the run by returning
    a reason. A run that needs more than `max_evaluations` of the velocity fails.
    `head` fills the first rows of the states, as `runge_kutta` does, and LSODA goes on from there.
    """
    states = np.full((len(times), len(start)), np.nan)
    states[0] = start
    step, began = head(states) if head else (1, 0.0)
    if step == len(times):
        return Solution(states)
    if max_evaluations is not None:
        velocity = _limited(velocity, max_evaluations)
    solver: scipy.integrate.ode | Chebyshev
    if matrix_free:
        solver = Chebyshev(velocity, start, rtol, atol)
    else:
        band = {"lband": 0, "uband": 0} if diagonal else {}
        solver = scipy.integrate.ode(
            lambda _, state: velocity(state),
            None if jacobian is None else lambda _, state: np.atleast_2d(jacobian(state)),
        )
        solver.set_integrator("lsoda", rtol=rtol, atol=atol, nsteps=MAX_STEPS, **band)
        solver.set_initial_value(states[step] if head else start, began)

    checks = set() if stop is None else set(2.0 ** np.arange(np.log2(max(times[-1], 1))))
    checks = {time for time in checks if time > began}
    # LSODA only warns when it fails, and a rejected trial step may overflow harmlessly.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", message="lsoda")
        for time in sorted(checks.union(times[step:].tolist())):
            try:
                state = solver.integrate(time)
            except _Exhausted as exhausted:
                return _failure(states[:step], *exhausted.args)
            if head and not solver.successful():
                # Handed a flow that is already at rest, LSODA may never notice that it is stiff.
                settings: dict[str, Any] = {
                    "jacobian": jacobian,
                    "diagonal": diagonal,
                    "stop": stop,
                }
                return integrate(velocity, start, times, rtol=rtol, atol=atol, **settings)
            if not solver.successful():
                return _failure(states[:step], state)
            if time == times[step]:
                states[step] = state
                step += 1
            if stop is not None and time in checks and (reason := stop(state)):
                states[step:] = state
                return _unless_diverged(Solution(states, "ok", reason, time))
    return _unless_diverged(Solution(states))


def _limited(velocity: Callable[[Array], Array], limit: int) -> Callable[[Array], Array]:
    evaluations = itertools.count(1)

    def limited(state: Array) -> Array:
        if next(evaluations) > limit:
            raise _Exhausted(state.copy())
        return velocity(state)

    return limited


def _failure(states: Array, last: Array) -> Solution:
    return Solution(states, "failed", "stalled" if np.isfinite(last).all() else "diverged")


def _unless_diverged(path: Solution) -> Solution:
    return path if np.isfinite(path.states).all() else Solution(path.states, "failed", "diverged")
