"""The program (1) for any feature map: f(x) = ⟨Φ_θ(x), β⟩, with gradients from JAX.

Under an input law, the empirical loss draws n of the N reference inputs, with replacement. Risk
and FEM are computed on them. With a data set, the reference is held out of it, and there is only
the empirical loss.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import JAX_MISSING, UserError
from adaptive_features.core.model import Cost
from adaptive_features.core.problem import Problem
from adaptive_features.core.streams import Streams
from adaptive_features.models.own import data_set, input_law
from adaptive_features.models.own.base import Examples, OwnModel, check_definition, own_numbers
from adaptive_features.models.own.feature_flow import Compiled, FeatureMapFlow, RunData
from adaptive_features.models.own.generators import seeded

AMPLE_ROWS = 100  # for each feature


def _jax() -> Any:
    try:
        import jax
        import jax.flatten_util
    except ModuleNotFoundError as missing:
        raise UserError(JAX_MISSING) from missing
    return jax


class FeatureMapModel(OwnModel):
    """Write `initialise`, `features`, and either `dataset` or `inputs` and `target`."""

    frozen: bool = Field(False, description="train β alone, with θ as initialised")
    start: Literal["independent", "common"] = Field(
        "independent", description="θ drawn for each run, or once for all"
    )
    max_gradients: int | None = Field(
        None, ge=1, description="a run that needs more fails; unset: 30,000 + 300 for each weight"
    )

    def measure(self, theta: Any, beta: Array) -> dict[str, Any]:
        """Further numbers and vectors by name. It may also name `teacher`, and θ(0) as `start`."""
        return {}

    @abstractmethod
    def initialise(self, rng: np.random.Generator) -> Any:
        """θ at t = 0: an array, or a tuple or dict of arrays."""

    @abstractmethod
    def features(self, theta: Any, x: Any) -> Any:
        """Φ_θ with a row for each input, written with `jax.numpy`."""

    def reference_size(self, loss: str, n: int) -> int:
        """N.

        The default is large enough that chance explains only k/N ≤ 1% of the target, and few draws
        repeat.
        """
        if self.has_dataset():
            return data_set.reference_size(self)
        if self.N is not None:
            return self.N
        return max(input_law.least_reference(loss, n), AMPLE_ROWS * _sizes(self)[0])

    def new_run(self, loss: str, n: int, streams: Streams) -> Problem:
        with _jax().enable_x64():
            teacher = input_law.teacher_of(self, streams)
            start = streams.start(common=self.start == "common")
            flat, masks, _ = _flatten(input_law.call(self.initialise, start, teacher=teacher))
            if self.has_dataset():
                training, reference = data_set.split(self, n, streams)
            else:
                count = self.reference_size(loss, n)
                training = reference = input_law.reference(self, streams, count, teacher)
                if loss == "empirical":
                    chosen = streams.data("inputs").integers(count, size=n)
                    training = Examples(reference.x[chosen], reference.y[chosen])
                if loss != "population":
                    training = training._replace(
                        y=input_law.with_noise(self, training.y, n, streams)
                    )
            given = RunData(training, reference, teacher, streams)
            return FeatureMapFlow(self, _compiled(self), (flat, masks), _sizes(self)[0], given)

    def check(self, loss: str, n: int, save: Collection[str]) -> None:
        check_definition(self)
        if self.has_dataset():
            data_set.check_sizes(self, n, save)
        elif self.N and loss != "population" and n > self.N:
            raise UserError(f"n={n} exceeds N={self.N} reference inputs: raise N, to 4n or more")
        width, _ = _sizes(self)
        if self.N and 10 * width > self.N and not self.has_dataset():
            raise UserError(f"N={self.N} is too small for {width} features: use N ≥ {10 * width}")

    def gradient_cost(self, loss: str, n: int, batch: int | None) -> Cost:
        width, parameters = _sizes(self)
        rows = n if loss == "empirical" else self.reference_size(loss, n)
        return Cost(4e-9 * width * (batch or rows), 0, parameters)

    def cost(self, loss: str, n: int, steps: int) -> Cost:
        width, parameters = _sizes(self)
        count = self.reference_size(loss, n)
        entries = width * (n if loss == "empirical" else count)
        outputs = data_set.load(self).y[0].size if self.has_dataset() else 1
        seconds = 0.05 + 4e-6 * entries + 2e-9 * steps * count * width**2
        memory = 4e8 + 40 * count * width + 200 * entries + 24 * steps * (count + parameters)
        return Cost(seconds, memory, count * outputs)

    def load_data(self) -> None:
        if self.has_dataset():
            data_set.load(self)

    @classmethod
    def clear_caches(cls) -> None:
        super().clear_caches()
        data_set.forget()
        for cached in (_sizes, _compiled):
            cached.cache_clear()


def _some_start(model: FeatureMapModel) -> tuple[Array, list[Array], Callable[..., Any]]:
    """A flat θ(0) that takes no draw from any run."""
    with seeded(np.random.default_rng(0), model):
        teacher = input_law.trial_teacher(model)
        return _flatten(input_law.call(model.initialise, np.random.default_rng(0), teacher=teacher))


@lru_cache(maxsize=256)
def _sizes(model: FeatureMapModel) -> tuple[int, int]:
    """The numbers of features and of parameters, from a trial of the user's four methods."""
    first = input_law.require_repeatable(model, partial(_trial, model))
    if not model.has_dataset():
        input_law.require_random_inputs(model)
    width = first["features"].shape[1]
    return width, width + first["initialise"].size


def _trial(model: FeatureMapModel) -> dict[str, Array]:
    """What each method returns for a few inputs at t = 0."""
    jax = _jax()
    with jax.enable_x64():
        if model.has_dataset():
            x, truth = (values[:7] for values in data_set.load(model)[:2])
        else:
            x, truth = input_law.trial(model).values()
        flat, masks, unflatten = _some_start(model)
        theta = unflatten(flat, masks)
        try:
            jax.eval_shape(partial(model.features), theta, x)  # JAX keeps a known function's trace
        except jax.errors.JAXTypeError as error:
            raise UserError(
                "JAX cannot trace `features`: use jax.numpy in place of numpy, and no `if` on "
                f"the values of θ or x ({str(error).splitlines()[0]})"
            ) from error
        features = np.asarray(model.features(*jax.tree.map(jax.numpy.asarray, (theta, x))))
    rows = features.ndim == 2 and len(features) == len(x)
    input_law.require(
        "features", rows, f"a row for each input, ({len(x)}, k) for {len(x)} inputs", features
    )
    with jax.enable_x64():
        beta, teacher = (
            np.zeros((features.shape[1], *truth.shape[1:])),
            input_law.trial_teacher(model),
        )
        own_numbers(model, input_law.call(model.measure, theta, beta, teacher=teacher, start=theta))
    return {"inputs": x, "target": truth, "initialise": flat, "features": features}


def _flatten(theta: Any) -> tuple[Array, list[Array], Callable[..., Any]]:
    """The numbers that train, the boolean leaves that do not, and the way back to θ."""
    jax = _jax()
    leaves, tree = jax.tree.flatten(theta)
    leaves = [np.asarray(leaf) for leaf in leaves]
    for leaf in (leaf for leaf in leaves if leaf.dtype.kind not in "fb"):
        raise UserError(
            f"`initialise` returns a leaf of the type {leaf.dtype}, and only real floats train: "
            "make it a float, or keep it out of θ. A boolean mask may stay, and is held fixed"
        )
    fixed = [leaf.dtype == bool for leaf in leaves]
    trained = [leaf.astype(float) for leaf in leaves if leaf.dtype != bool]
    flat, unravel = jax.flatten_util.ravel_pytree(trained)

    def unflatten(flat: Any, masks: list[Any]) -> Any:
        sources = iter(unravel(flat)), iter(masks)
        return tree.unflatten([next(sources[is_mask]) for is_mask in fixed])

    return np.asarray(flat, dtype=float), [leaf for leaf in leaves if leaf.dtype == bool], unflatten


@lru_cache(maxsize=4)
def _compiled(model: FeatureMapModel) -> Compiled:
    """Functions of flat vectors, compiled once for all runs."""
    jax = _jax()
    unflatten, (width, _) = _some_start(model)[2], _sizes(model)

    def features(theta: Any, masks: Any, x: Any) -> Any:
        return model.features(unflatten(theta, masks), x)

    def loss(parameters: Any, fixed: Any, x: Any, y: Any) -> Any:
        (beta, theta), (initial, masks) = parameters, fixed
        matrix = features(initial if model.frozen else theta, masks, x)
        return 0.5 * ((y - matrix @ beta.reshape(width, *y.shape[1:])) ** 2).sum() / len(y)

    def flat_loss(parameters: Any, fixed: Any, x: Any, y: Any) -> Any:
        return loss(jax.numpy.split(parameters, [width * y[0].size]), fixed, x, y)

    return Compiled(jax, unflatten, jax.jit(features), loss, jax.jit(jax.value_and_grad(flat_loss)))
