"""SciPy's L-BFGS. Time counts iterations."""

from typing import ClassVar

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from adaptive_features.core.arrays import Array
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.problem import Path, Problem
from adaptive_features.training.stepping import Penalised, has_levelled_off

TYPICAL_ITERATIONS = 4000  # by when it has usually converged


class LimitedMemoryBFGS(Penalised):
    """L-BFGS, until the loss stops falling. Time counts iterations."""

    method: ClassVar[str] = "lbfgs"

    def default_time(self, model: Model, n: int) -> tuple[float, float, int]:
        return 1, 2048, 12

    def cost(self, model: Model, loss: str, n: int, times: Array) -> Cost:
        return super().cost(model, loss, n, np.minimum(times, TYPICAL_ITERATIONS))

    def descend(
        self, problem: Problem, times: Array, tolerance: float, batches: np.random.Generator
    ) -> Path:
        start, decay = problem.to_parameters(problem.start), self.weight_decay * problem.penalised
        states = np.tile(problem.start, (len(times), 1))

        def objective(parameters: Array) -> tuple[float, Array]:
            loss, gradient = problem.loss_and_gradient(parameters)
            pull = decay * parameters
            total = float(loss + 0.5 * pull @ parameters)
            # SciPy backs away from a trial point with NaN, but stops at one with infinity.
            return total if np.isfinite(total) else np.nan, gradient + pull

        losses = [objective(start)[0]]

        def record(intermediate_result: OptimizeResult) -> None:
            states[times == len(losses)] = problem.to_state(intermediate_result.x)
            losses.append(intermediate_result.fun)
            if has_levelled_off(losses, tolerance, problem.fitted):
                raise StopIteration

        # SciPy's own tests are absolute, so they would depend on the units of the labels.
        options = {"maxiter": int(times[-1]), "maxfun": 2**31 - 1, "ftol": 0, "gtol": 0}
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", callback=record, options=options
        )
        done = len(losses) - 1
        states[times > done] = problem.to_state(found.x)
        if not (np.isfinite(states).all() and np.isfinite(found.fun)):
            return Path(states[times <= done], "failed", "diverged")
        if done == 0 and np.any(found.jac):  # the first line search failed
            return Path(states[times <= done], "failed", "stalled")
        return Path(states) if done >= times[-1] else Path(states, "ok", "converged", done)


TRAINER = LimitedMemoryBFGS
