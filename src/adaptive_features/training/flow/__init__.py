"""Gradient flow, and the solvers that models follow it with."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.problem import Problem, Run, Solution
from adaptive_features.core.trainer import Trainer
from adaptive_features.training.flow.integrator import integrate


class GradientFlow(Trainer):
    """The limit of small steps, for which the theorems are proved."""

    method: ClassVar[str] = "flow"

    weight_decay: float = Field(0, ge=0, description="the penalty's factor")

    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def flow_time(self, time: float) -> float:
        return time

    def check(self, model: Model, loss: str, n: int, times: Array) -> None:
        if self.weight_decay:
            model.check_steps(loss, n)

    def cost(self, model: Model, loss: str, n: int, times: Array) -> Cost:
        whole = super().cost(model, loss, n, times)
        if not self.weight_decay:
            return whole
        one = model.gradient_cost(loss, n, None)
        seconds = 5000 * (one.seconds + 2e-5 + 1e-8 * one.coefficients)
        memory = 8 * (40 + 2 * len(times)) * one.coefficients
        return Cost(whole.seconds + seconds, whole.memory + memory, whole.coefficients)

    def train(
        self, run: Run, times: Array, tolerance: float, batches: np.random.Generator
    ) -> tuple[Run, Solution]:
        if not self.weight_decay:
            return run, run.solve(times, tolerance)
        # Decay conserves nothing, so the literal parameters are integrated.
        assert isinstance(run, Problem)
        problem = run.unreduced()
        problem.weight_decay = self.weight_decay
        decay = self.weight_decay * problem.penalised
        path = integrate(
            lambda parameters: -problem.gradient(parameters) - decay * parameters,
            problem.to_parameters(problem.start),
            times,
            stop=lambda parameters: problem.reason_to_stop(problem.to_state(parameters)),
            **problem.solver_settings(times, tolerance),
        )
        return problem, replace(path, states=np.array([*map(problem.to_state, path.states)]))


TRAINER = GradientFlow
