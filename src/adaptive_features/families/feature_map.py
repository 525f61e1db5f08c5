"""The program (1) for any feature map: f(x) = ⟨Φ_θ(x), β⟩, with gradients from JAX.

The input law is replaced by N fixed reference inputs. The population loss uses them without
noise, the sequence loss with noise of standard deviation σ√(N/n), and the empirical loss draws n
of them, with replacement. Risk, FEM and L2 distances are computed on them.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import JAX_MISSING, UserError
from adaptive_features.core.fem import FeatureError, Spectrum, sampled_spectrum
from adaptive_features.core.flow import Flow
from adaptive_features.core.integrator import Path, integrate
from adaptive_features.core.model import Cost, Model
from adaptive_features.core.streams import Streams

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

    def flow(self, loss: str, n: int, streams: Streams) -> Flow:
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
        width, _ = _sizes(self)
        if 10 * width > self.N:
            raise UserError(f"N={self.N} is too small for {width} features: use N ≥ {10 * width}")

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        width, parameters = _sizes(self)
        entries = width * (n if loss == "empirical" else self.N)
        seconds = 0.05 + 4e-6 * entries + 2e-9 * steps * self.N * width**2
        memory = 4e8 + 200 * self.N * width + 24 * steps * (self.N + parameters)
        return Cost(seconds, memory, self.N)


@lru_cache(maxsize=4)
def _reference(model: FeatureMapModel, seed: int, count: int | None = None) -> tuple[Array, Array]:
    count = count or model.N
    with _jax().enable_x64():
        x = np.asarray(model.inputs(Streams(seed, "", 0, 0).truth(), count))
        if x.shape[:1] != (count,):
            raise UserError(f"`inputs` must return {count} rows, but returned the shape {x.shape}")
        truth = np.asarray(model.target(x), dtype=float)
    if truth.shape != (count,) or not np.isfinite(truth).all():
        raise UserError(
            f"`target` must return one finite number for each input, the shape ({count},), but "
            f"returned the shape {truth.shape}"
        )
    return x, truth


@lru_cache(maxsize=256)
def _sizes(model: FeatureMapModel) -> tuple[int, int]:
    """The numbers of features and of parameters, found by tracing the user's functions."""
    jax = _jax()
    x, _ = _reference(model, 0, 7)
    with jax.enable_x64():
        theta = _as_floats(model.initialise(np.random.default_rng(0)))
        try:
            shape = jax.eval_shape(model.features, theta, x).shape
        except jax.errors.JAXTypeError as error:
            raise UserError(
                "JAX cannot trace `features`: use jax.numpy in place of numpy, and no `if` on "
                f"the values of θ or x ({str(error).splitlines()[0]})"
            ) from error
    if len(shape) != 2 or shape[0] != len(x):
        raise UserError(
            f"`features` must return a row for each input, the shape ({len(x)}, k) for "
            f"{len(x)} inputs, but returned the shape {shape}"
        )
    return shape[1], shape[1] + sum(leaf.size for leaf in jax.tree.leaves(theta))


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


class FeatureMapFlow(Flow):
    """The state is β, followed by θ unless that is frozen. It trains on `x` and `y`."""

    def __init__(self, model: FeatureMapModel, theta: Any, reference: Array, truth: Array) -> None:
        self.jax, self.frozen, self.width = _jax(), model.frozen, _sizes(model)[0]
        self.reference, self.truth = reference, truth
        self.x, self.y = reference, truth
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
            velocity, self.start, times, rtol=tolerance, atol=tolerance, matrix_free=large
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
