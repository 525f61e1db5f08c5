"""One run of a user's feature map."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.fem import FeatureError, Spectrum
from adaptive_features.core.problem import (
    DENSE_JACOBIAN_LIMIT,
    Problem,
    Solution,
    Traceable,
    resolution,
)
from adaptive_features.core.records import gathered
from adaptive_features.core.sampled_fem import (
    MOST_LEAK,
    GrowingSample,
    exact_spectrum,
    leak_share,
    nested_fits,
    precision_of,
)
from adaptive_features.core.streams import Streams
from adaptive_features.models.own.base import Examples, own_numbers
from adaptive_features.models.own.input_law import call, reference, shared_inputs
from adaptive_features.training.flow.integrator import integrate
from adaptive_features.training.flow.jumps import has_jump

# At a kink, such as a ReLU's, the flow slides along a jump of the gradient. Every solver then
# zigzags across it, in steps that are proportional to its tolerance.
KINKED_TOLERANCE = 1e-2
_KINKED_GRADIENTS = 1000  # more for each unit of time, up to t = 3,000
# FEM under an input law takes at most this many times N inputs, and this many values of features.
MOST_REFERENCES, _MOST_ENTRIES = 64, 2**24


class Compiled(NamedTuple):
    jax: Any
    unflatten: Callable[..., Any]  # of (θ, masks)
    features: Callable[..., Any]  # of (θ, masks, x)
    loss: Callable[..., Any]  # of ((β, θ), (θ(0), masks), x, y)
    loss_and_gradient: Callable[..., Any]  # the same, with β and θ in one vector


class RunData(NamedTuple):
    training: Examples
    reference: Examples
    teacher: Any
    streams: Streams


class FeatureMapFlow(Problem):
    """The state is β, followed by θ unless that is frozen. It trains on `x` and `y`."""

    def __init__(
        self,
        model: Any,
        compiled: Compiled,
        initial: tuple[Array, list[Array]],
        width: int,
        data: RunData,
    ) -> None:
        self.model, self.compiled, self.initial = model, compiled, initial
        self.x, self.y, self.teacher = data.training.x, data.training.y, data.teacher
        (self.reference, self.truth, self.groups), self.streams = data.reference, data.streams
        self.shape, self.size = (width, *self.truth.shape[1:]), width * self.truth[0].size
        self.start = np.append(np.zeros(self.size), [] if model.frozen else initial[0])
        self._latest: tuple[Any, Any] = None, None  # states, and their spectrum

    @property
    def samples(self) -> int:  # type: ignore[override]
        return len(self.y)

    def _theta(self, state: Array) -> tuple[Array, list[Array]]:
        return self.initial if self.model.frozen else (state[self.size :], self.initial[1])

    def _beta(self, state: Array) -> Array:
        return state[: self.size].reshape(self.shape)

    def features(self, state: Array, x: Array) -> Array:
        with self.compiled.jax.enable_x64():
            return np.asarray(self.compiled.features(*self._theta(state), x))

    def loss(self, parameters: Array) -> float:
        residuals = self.y - self.features(parameters, self.x) @ self._beta(parameters)
        return 0.5 * np.sum(residuals**2) / len(self.y)

    def loss_and_gradient(
        self, parameters: Array, batch: Array | None = None
    ) -> tuple[float, Array]:
        examples = (self.x, self.y) if batch is None else (self.x[batch], self.y[batch])
        with self.compiled.jax.enable_x64():
            loss, gradient = self.compiled.loss_and_gradient(parameters, self.initial, *examples)
        return float(loss), np.asarray(gradient)

    def gradient(self, parameters: Array, batch: Array | None = None) -> Array:
        return self.loss_and_gradient(parameters, batch)[1]

    def traceable(self) -> Traceable:
        return Traceable(self.compiled.loss, self.size, self.initial, self.x, self.y)

    def velocity(self, state: Array) -> Array:
        return -self.gradient(state)

    def solve(self, times: Array, tolerance: float) -> Solution:
        velocity = self.velocity
        if self.model.frozen:  # then the flow is linear in β
            features = self.features(self.start, self.x)
            gram, correlations = (features.T @ each / len(self.y) for each in (features, self.y))

            def velocity(state: Array) -> Array:
                return (correlations - gram @ self._beta(state)).ravel()

        return integrate(velocity, self.start, times, **self.solver_settings(times, tolerance))

    def solver_settings(self, times: Array, tolerance: float) -> dict[str, Any]:
        gradients = 30_000 + 300 * (self.size + len(self.initial[0]))
        if is_kinked := not self.model.frozen and self._has_kinks():
            tolerance = KINKED_TOLERANCE if tolerance == self.model.tolerance else tolerance
            gradients += int(_KINKED_GRADIENTS * min(times[-1], 3000))
        return {
            "rtol": tolerance,
            "atol": tolerance * resolution(self._scales(self.features(self.start, self.x))),
            "matrix_free": is_kinked or len(self.start) > DENSE_JACOBIAN_LIMIT,
            "max_evaluations": self.model.max_gradients or gradients,
        }

    def _has_kinks(self) -> bool:
        """Look along a random line through θ(0), with β ≠ 0 so that θ has a gradient."""
        rng, theta = np.random.default_rng(0), self.start[self.size :]
        beta = rng.standard_normal(self.size) / self.size
        step = rng.standard_normal(len(theta)) * np.where(theta == 0, 1, np.abs(theta))
        return has_jump(lambda s: self.gradient(np.append(beta, theta + s * step)))

    def _scales(self, features: Array) -> Array:
        """The sizes by which the solver's errors are judged: that of θ(0), and for β its first
        speed or its final value.
        """
        strength, labels = np.sqrt(np.mean(features**2, axis=0)), np.sqrt(np.mean(self.y**2))
        beta = np.repeat(labels * np.minimum(strength, 1 / np.maximum(strength, 1)), self.y[0].size)
        sizes = np.append(beta, np.abs(self.start[self.size :]))
        # What starts at zero follows the weakest feature.
        return np.where(sizes > 0, sizes, np.min(beta[beta > 0], initial=1))

    def spectrum(self, states: Array) -> Spectrum:
        if self._latest[0] is not states:  # `frozen_risk` asks again
            moving = states[:1] if self.model.frozen else states
            is_law = not self.model.has_dataset()
            each = self._of_the_law(moving) if is_law else list(map(self._of_the_data_set, moving))
            self._latest = states, Spectrum.stack(each)
        return self._latest[1]

    def _finite_features(self, state: Array, x: Array) -> Array:
        # Features that are not finite also spoil the risk, which marks the run as failed.
        features = self.features(state, x)
        return (
            features if np.isfinite(features.sum()) else np.nan_to_num(features, posinf=0, neginf=0)
        )

    def _of_the_data_set(self, state: Array) -> Spectrum:
        features = self._finite_features(state, self.reference)
        options = {"intercept": self.model.derives_noise, "groups": self.groups}
        return nested_fits(features, self.truth, precision_of(features), **options).spectrum

    def _of_the_law(self, states: Array) -> list[Spectrum]:
        """On the reference. At a time when its inputs are too few, their number keeps doubling."""
        count, eps2 = len(self.truth), self.model.noise_level(self.streams.n)
        most = max(min(MOST_REFERENCES, _MOST_ENTRIES // (count * self.shape[0])), 1)
        found, doubtful = [], {}
        for step, state in enumerate(states):
            features = self._finite_features(state, self.reference)
            found.append(exact_spectrum(features, self.truth))
            if leak_share(found[step], count, eps2) > MOST_LEAK:
                doubtful[step] = GrowingSample(features, self.truth) if most > 1 else None
        for batch in range(1, max(most, 2)):
            if not doubtful:
                break
            with self.compiled.jax.enable_x64():
                more = reference(self.model, self.streams, count, self.teacher, str(batch))
            if np.array_equal(more.x, self.reference):  # a grid, which is the law itself
                return found
            for step, sample in [(step, sample) for step, sample in doubtful.items() if sample]:
                sample.add(self._finite_features(states[step], more.x), more.y)
                if batch + 1 == most or (batch + 1).bit_count() == 1:
                    found[step] = sample.spectrum()
                    if leak_share(found[step], sample.rows, eps2) <= MOST_LEAK:
                        del doubtful[step]
        return [replace(each, is_blurred=step in doubtful) for step, each in enumerate(found)]

    def _predictions(self, states: Array, x: Array) -> Array:
        values = [self.features(state, x) @ self._beta(state) for state in states]
        return np.reshape(values, (len(states), -1)) / math.sqrt(len(x))

    def coefficients(self, states: Array) -> Array:
        if self.model.has_dataset():
            return self._predictions(states, self.reference)
        with self.compiled.jax.enable_x64():
            shared = shared_inputs(self.model, self.streams, len(self.truth), self.teacher)
        return self._predictions(states, shared.x)

    def measure(self, states: Array, error: FeatureError, eps2: float) -> dict[str, Array]:
        truth = self.truth.ravel() / math.sqrt(len(self.truth))
        misfit = self._predictions(states, self.reference) - truth
        with self.compiled.jax.enable_x64():
            thetas = (self.compiled.unflatten(*self._theta(state)) for state in states)
            offered = {"teacher": self.teacher, "start": self.compiled.unflatten(*self.initial)}
            own = (
                call(self.model.measure, theta, self._beta(state).copy(), **offered)
                for theta, state in zip(thetas, states, strict=True)
            )
            numbers = gathered([own_numbers(self.model, each) for each in own])
        return {"risk": np.sum(misfit**2, axis=1)} | numbers
