"""What the iterative methods share, and the loop and minibatches of those with a step size."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import JAX_MISSING, UserError
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.problem import BLOWN_UP, Problem, Run, Solution
from adaptive_features.core.trainer import Trainer

MAX_ITERATIONS = 10**9
WINDOW = 10  # iterations over which the loss must fall by more than the tolerance
BLOCK = 256  # minibatches drawn at once, so that the recorded times do not change them
Advance = Callable[[Array | None, int, int], Array]


class Iterative(Trainer):
    """Moves the parameters in discrete steps."""

    def iterations(self, times: Array) -> Array:
        return np.rint(times)

    def reachable(self, times: Array) -> Array:
        return self.iterations(times)

    def batch_size(self) -> int | None:
        return None

    def check(self, model: Model, loss: str, n: int, times: Array) -> None:
        batch, last = self.batch_size(), self.iterations(times)[-1]
        if batch and loss != "empirical":
            raise UserError(
                f"`training.batch` of {self.method} needs samples, and the {loss} loss has none: "
                "set `losses: [empirical]`, or another `training.method`"
            )
        model.check_steps(loss, n)
        if batch and batch > n:
            raise UserError(f"`training.batch` is {batch}, which exceeds n={n}")
        if not 1 <= min(last, model.most_gradients()) <= MAX_ITERATIONS:
            raise UserError(
                f"`time.stop` and `training.step` give {last:,.0f} iterations, and a run may have "
                f"from 1 to {MAX_ITERATIONS:,}. Time is the step × the iterations"
            )

    def cost(self, model: Model, loss: str, n: int, times: Array) -> Cost:
        one, whole = (
            model.gradient_cost(loss, n, self.batch_size()),
            super().cost(model, loss, n, times),
        )
        count = min(self.iterations(times)[-1], 2 * model.most_gradients())
        seconds = 0.01 + count * (one.seconds + 1e-5 + 5e-9 * one.coefficients)
        memory = whole.memory + one.memory + 8 * (40 + 2 * len(times)) * one.coefficients
        return Cost(seconds, memory, whole.coefficients)

    def train(
        self, run: Run, times: Array, tolerance: float, batches: np.random.Generator
    ) -> tuple[Run, Solution]:
        assert isinstance(run, Problem)
        problem = run.unreduced()
        problem.weight_decay = getattr(self, "weight_decay", 0.0)
        with np.errstate(all="ignore"):  # a run that diverges gets a status
            return problem, self.descend(problem, times, tolerance, batches)

    @abstractmethod
    def descend(
        self, problem: Problem, times: Array, tolerance: float, batches: np.random.Generator
    ) -> Solution: ...


class Converging(Iterative):
    """Iterates until the loss stops falling. Time counts iterations."""

    typical_iterations: ClassVar[int]  # by when it has usually converged

    def default_time(self, model: Model, n: int) -> tuple[float, float, int]:
        return 1, 2048, 12

    def cost(self, model: Model, loss: str, n: int, times: Array) -> Cost:
        return super().cost(model, loss, n, np.minimum(times, self.typical_iterations))


class Penalised(Iterative):
    """Moves the literal parameters down the loss + ½·weight_decay·‖parameters‖²."""

    weight_decay: float = Field(0, ge=0, description="the penalty's factor")


def has_levelled_off(losses: list[float], tolerance: float, fitted: float) -> bool:
    """Whether the loss has stopped falling, or is below the share `fitted` of its first value."""
    # The fall is also compared with the progress so far. Otherwise the slow start at a saddle would
    # pass for the end.
    size = min(abs(losses[-1]), losses[0] - losses[-1])
    slow = len(losses) > WINDOW and losses[-1 - WINDOW] - losses[-1] < tolerance * size
    return slow or 0 <= losses[-1] < fitted * losses[0]


class Stepping(Penalised):
    """Time is step × iterations, so that a path lies beside the flow's."""

    step: float = Field(gt=0, description="the step size")

    @abstractmethod
    def direction(self, gradient: Array, memory: Array, count: int) -> Array:
        """What step number `count` moves against. It may use the two rows of `memory`."""

    def in_optax(self, optax: Any) -> Any:
        """The same method, for a model that is written in JAX. Without one, NumPy steps."""

    def iterations(self, times: Array) -> Array:
        return np.rint(times / self.step)

    def reachable(self, times: Array) -> Array:
        return self.step * self.iterations(times)

    def descend(
        self, problem: Problem, times: Array, tolerance: float, batches: np.random.Generator
    ) -> Solution:
        start, wanted = problem.to_parameters(problem.start), self.iterations(times).astype(int)
        in_jax = problem.traceable() and type(self).in_optax is not Stepping.in_optax
        advance = (self._with_optax if in_jax else self._with_numpy)(problem, start)
        limit = BLOWN_UP * (1 + np.linalg.norm(problem.gradient(start)))
        checks = set(self.iterations(2.0 ** np.arange(np.log2(max(times[-1], 1)))).astype(int))
        states = np.tile(problem.start, (len(times), 1))
        for block, first, last, done in self._stretches(problem, {*wanted, *checks} - {0}, batches):
            parameters = advance(block, first, last)
            due = done in checks or done == wanted[-1] or not np.isfinite(parameters).all()
            if due and not np.linalg.norm(problem.gradient(parameters)) <= limit:
                return Solution(states[wanted < done], "failed", "diverged")
            states[wanted == done] = problem.to_state(parameters)
            if done in checks and (reason := problem.reason_to_stop(problem.to_state(parameters))):
                states[wanted > done] = problem.to_state(parameters)
                return Solution(states, "ok", reason, done * self.step)
        return Solution(states)

    def _stretches(
        self, problem: Problem, stops: set[int], rng: np.random.Generator
    ) -> Iterator[tuple[Array | None, int, int, int]]:
        """A block of minibatches, the part of it to use next, and the iterations done by then."""
        batch, block, done = self.batch_size(), None, 0
        for stop in sorted(stops):
            while done < stop:
                first = done % BLOCK if batch else 0
                if batch and not first:
                    block = rng.integers(problem.samples, size=(BLOCK, batch))
                count = min(stop - done, BLOCK - first) if batch else stop - done
                done += count
                yield block, first, first + count, done

    def _with_numpy(self, problem: Problem, parameters: Array) -> Advance:
        memory, count = np.zeros((2, len(parameters))), 0
        decay = self.weight_decay * problem.penalised

        def advance(block: Array | None, first: int, last: int) -> Array:
            nonlocal parameters, count
            for row in range(first, last):
                count += 1
                gradient = problem.gradient(parameters, None if block is None else block[row])
                if self.weight_decay:
                    gradient = gradient + decay * parameters
                direction = self.direction(gradient, memory, count)
                parameters = problem.retract(parameters - self.step * direction)
            return parameters

        return advance

    def _with_optax(self, problem: Problem, parameters: Array) -> Advance:
        import jax

        traced = problem.traceable()
        assert traced
        initialise, steps = _compiled(self, traced.loss)
        parts = np.split(parameters, [traced.beta_size])  # or each step would cut and join them
        with jax.enable_x64():
            carried = jax.device_put((parts, initialise(parts)))
            data = jax.device_put((traced.fixed, traced.x, traced.y))

        def advance(block: Array | None, first: int, last: int) -> Array:
            nonlocal carried
            with jax.enable_x64():
                carried = steps(carried, *data, block, first, last)
            return np.concatenate(carried[0])

        return advance


@lru_cache(maxsize=4)
def _compiled(trainer: Stepping, loss: Callable[..., Any]) -> tuple[Any, Any]:
    import jax

    try:
        import optax
    except ModuleNotFoundError as missing:
        raise UserError(JAX_MISSING) from missing
    method = trainer.in_optax(optax)
    if trainer.weight_decay:
        method = optax.chain(optax.add_decayed_weights(trainer.weight_decay), method)

    def steps(carried: Any, fixed: Any, x: Any, y: Any, block: Any, first: int, last: int) -> Any:
        def one(row: int, carried: Any) -> Any:
            parameters, memory = carried
            data = (x, y) if block is None else (x[block[row]], y[block[row]])
            updates, memory = method.update(
                jax.grad(loss)(parameters, fixed, *data), memory, parameters
            )
            return optax.apply_updates(parameters, updates), memory

        return jax.lax.fori_loop(first, last, one, carried)

    return jax.jit(method.init), jax.jit(steps)
