"""The program (1) for any feature map: f(x) = ⟨Φ_θ(x), β⟩, with gradients from JAX.

The input law is replaced by N fixed reference inputs. The population loss uses them without
noise, the sequence loss with noise of standard deviation σ√(N/n), and the empirical loss draws n
of them, with replacement. Risk, FEM and L2 distances are computed on them.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import JAX_MISSING, UserError
from adaptive_features.core.fem import FeatureError, Spectrum, sampled_spectrum
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.problem import Path, Problem
from adaptive_features.core.streams import Streams
from adaptive_features.training.flow.integrator import integrate

DENSE_JACOBIAN_LIMIT = 400  # parameters


def _jax() -> Any:
    try:
        import jax
        import jax.flatten_util
    except ModuleNotFoundError as missing:
        raise UserError(JAX_MISSING) from missing
    return jax


class FeatureMapModel(Model):
    """Write `inputs`, `target`, `initialise` and `features`. Add parameters as annotated fields."""

    N: int = Field(4096, ge=2, le=10_000_000, description="reference inputs; far more than n")
    frozen: bool = Field(False, description="train β alone, with θ as initialised")
    start: Literal["independent", "common"] = Field(
        "independent", description="θ drawn for each run, or once for all"
    )
    max_gradients: int | None = Field(
        None, ge=1, description="a run that needs more fails; unset: 30,000 + 300 for each weight"
    )

    @abstractmethod
    def inputs(self, rng: np.random.Generator, count: int) -> Array:
        """`count` draws from the input law, along the first axis."""

    @abstractmethod
    def target(self, x: Array) -> Array:
        """f* at each input."""

    @abstractmethod
    def initialise(self, rng: np.random.Generator) -> Any:
        """θ at t = 0: an array, or a tuple or dict of arrays."""

    @abstractmethod
    def features(self, theta: Any, x: Any) -> Any:
        """Φ_θ with a row for each input, written with `jax.numpy`."""

    def flow(self, loss: str, n: int, streams: Streams) -> Problem:
        x, truth = _reference(self, streams.seed)
        theta = self.initialise(streams.start(common=self.start == "common"))
        flow = FeatureMapFlow(self, theta, x, truth)
        noise = streams.data("noise")
        if loss == "sequence":
            flow.y = truth + self.sigma * math.sqrt(self.N / n) * noise.standard_normal(self.N)
        elif loss == "empirical":
            chosen = streams.data("inputs").integers(self.N, size=n)
            flow.x, flow.y = x[chosen], truth[chosen] + self.sigma * noise.standard_normal(n)
        return flow

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        if loss != "population" and n > self.N:
            raise UserError(f"n={n} exceeds N={self.N} reference inputs: raise N, to 4n or more")
        for name, value in self:
            if not isinstance(value, Hashable):
                raise UserError(
                    f"the parameter {name!r} must be a number, text or a tuple, as in "
                    "`widths: tuple[int, ...] = (3, 4)`"
                )
        width, _ = _sizes(self)
        if 10 * width > self.N:
            raise UserError(f"N={self.N} is too small for {width} features: use N ≥ {10 * width}")

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        width, parameters = _sizes(self)
        entries = width * (n if loss == "empirical" else self.N)
        seconds = 0.05 + 4e-6 * entries + 2e-9 * steps * self.N * width**2
        memory = 4e8 + 200 * self.N * width + 24 * steps * (self.N + parameters)
        return Cost(seconds, memory, self.N)

    @classmethod
    def clear_caches(cls) -> None:
        for cached in (_reference, _sizes, _compiled):
            cached.cache_clear()


@lru_cache(maxsize=4)
def _reference(model: FeatureMapModel, seed: int) -> tuple[Array, Array]:
    return _draw_inputs_and_truth(model, seed, model.N)


def _draw_inputs_and_truth(model: FeatureMapModel, seed: int, count: int) -> tuple[Array, Array]:
    with _jax().enable_x64():
        x = np.asarray(model.inputs(Streams(seed, "", 0, 0).truth(), count))
        _require("inputs", x.shape[:1] == (count,), f"{count} rows", x)
        truth = np.asarray(model.target(x))
    _require("target", truth.shape == (count,), f"a number for each input, ({count},)", truth)
    return x, truth.astype(float)


def _require(method: str, has_shape: bool, shape: str, returned: Array) -> None:
    if returned.dtype == object:
        raise UserError(f"`{method}` must return an array, but returned {returned.tolist()!r:.60}")
    if not has_shape:
        raise UserError(f"`{method}` must return {shape}, but returned the shape {returned.shape}")
    if not (np.isrealobj(returned) and np.isfinite(returned).all()):
        raise UserError(f"`{method}` must return real, finite numbers, but some are not")


@lru_cache(maxsize=256)
def _sizes(model: FeatureMapModel) -> tuple[int, int]:
    """The numbers of features and of parameters, from a trial of the user's four methods."""
    first, second = _trial(model), _trial(model)
    for method, values in first.items():
        if not np.array_equal(values, second[method]):
            raise UserError(
                f"`{method}` gives other numbers on a second call. Draw only from the `rng` that "
                "a method is given, or from a generator with a fixed seed; `sigma` adds the noise"
            )
    width = first["features"].shape[1]
    return width, width + first["initialise"].size


def _trial(model: FeatureMapModel) -> dict[str, Array]:
    """What each method returns for a few inputs at t = 0."""
    jax = _jax()
    x, truth = _draw_inputs_and_truth(model, seed=0, count=7)
    with jax.enable_x64():
        theta = _as_floats(model.initialise(np.random.default_rng(0)))
        flat = np.asarray(jax.flatten_util.ravel_pytree(theta)[0])
        try:
            jax.eval_shape(partial(model.features), theta, x)  # JAX keeps a known function's trace
        except jax.errors.JAXTypeError as error:
            raise UserError(
                "JAX cannot trace `features`: use jax.numpy in place of numpy, and no `if` on "
                f"the values of θ or x ({str(error).splitlines()[0]})"
            ) from error
        features = np.asarray(model.features(*jax.tree.map(jax.numpy.asarray, (theta, x))))
    rows = features.ndim == 2 and len(features) == len(x)
    _require("features", rows, f"a row for each input, ({len(x)}, k) for {len(x)} inputs", features)
    return {"inputs": x, "target": truth, "initialise": flat, "features": features}


def _as_floats(theta: Any) -> Any:
    return _jax().tree.map(lambda leaf: np.asarray(leaf, dtype=float), theta)


@lru_cache(maxsize=4)
def _compiled(model: FeatureMapModel) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The features and the velocity as functions of flat vectors, compiled once for all runs."""
    jax = _jax()
    example = _as_floats(model.initialise(np.random.default_rng(0)))
    _, unflatten = jax.flatten_util.ravel_pytree(example)
    width, _ = _sizes(model)

    def features(theta: Any, x: Any) -> Any:
        return model.features(unflatten(theta), x)

    def negative_loss(parameters: Any, x: Any, y: Any) -> Any:
        predictions = features(parameters[width:], x) @ parameters[:width]
        return -0.5 * ((y - predictions) ** 2).mean()

    return jax.jit(features), jax.jit(jax.grad(negative_loss))


class FeatureMapFlow(Problem):
    """The state is β, followed by θ unless that is frozen. It trains on `x` and `y`."""

    def __init__(self, model: FeatureMapModel, theta: Any, reference: Array, truth: Array) -> None:
        self.jax, self.frozen, self.width = _jax(), model.frozen, _sizes(model)[0]
        self.reference, self.truth = reference, truth
        self.x, self.y = reference, truth
        self.max_gradients = model.max_gradients or 30_000 + 300 * _sizes(model)[1]
        with self.jax.enable_x64():
            self._features, self._velocity = _compiled(model)
            self.theta = np.asarray(self.jax.flatten_util.ravel_pytree(_as_floats(theta))[0])
        self.start = np.append(np.zeros(self.width), [] if self.frozen else self.theta)

    def features(self, state: Array, x: Array) -> Array:
        with self.jax.enable_x64():
            return np.asarray(self._features(self.theta if self.frozen else state[self.width :], x))

    def velocity(self, state: Array) -> Array:
        parameters = np.append(state, self.theta) if self.frozen else state
        with self.jax.enable_x64():
            return np.array(self._velocity(parameters, self.x, self.y))[: len(state)]

    def solve(self, times: Array, tolerance: float) -> Path:
        velocity = self.velocity
        if self.frozen:  # then the flow is linear in β
            features = self.features(self.start, self.x)
            gram, correlations = (
                features.T @ features / len(self.y),
                self.y @ features / len(self.y),
            )

            def velocity(state: Array) -> Array:
                return correlations - gram @ state

        large = len(self.start) > DENSE_JACOBIAN_LIMIT
        return integrate(
            velocity,
            self.start,
            times,
            rtol=tolerance,
            atol=tolerance,
            matrix_free=large,
            max_evaluations=self.max_gradients,
        )

    def spectrum(self, states: Array) -> Spectrum:
        each = [
            self._spectrum_of(self.features(state, self.reference))
            for state in (states[:1] if self.frozen else states)
        ]
        return Spectrum(
            np.array([spectrum.weights for spectrum in each]),
            np.array([spectrum.energy for spectrum in each]),
            np.array([spectrum.projection for spectrum in each]),
        )

    def _spectrum_of(self, features: Array) -> Spectrum:
        # Features that are not finite also spoil the risk, which marks the run as failed.
        return sampled_spectrum(np.nan_to_num(features, posinf=0, neginf=0), self.truth)

    def _predictions(self, state: Array, x: Array) -> Array:
        return self.features(state, x) @ state[: self.width]

    def coefficients(self, states: Array) -> Array:
        values = [self._predictions(state, self.reference) for state in states]
        return np.array(values) / math.sqrt(len(self.truth))

    def measure(self, states: Array, error: FeatureError, eps2: float) -> dict[str, Array]:
        misfit = self.coefficients(states) - self.truth / math.sqrt(len(self.truth))
        return {"risk": np.sum(misfit**2, axis=1)}

    def loss(self, parameters: Array) -> float:
        return 0.5 * np.mean((self.y - self._predictions(parameters, self.x)) ** 2)
