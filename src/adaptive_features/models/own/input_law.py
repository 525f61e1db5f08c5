"""A user's input law, with its target and each seed's teacher.

N reference inputs, which each seed draws for itself, stand in for the law. The population loss has
them without noise, and the sequence loss with noise of standard deviation σ√(N/n).
"""

import inspect
import math
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from adaptive_features.core.arrays import Array, as_array
from adaptive_features.core.errors import UserError
from adaptive_features.core.streams import Streams
from adaptive_features.models.own.base import REFERENCE, Examples, OwnModel
from adaptive_features.models.own.generator_search import top_level_generators
from adaptive_features.models.own.generators import alike_in_every_job, seeded, states_of

MOST_COMPARED = 2**14  # the n up to which the population loss shares the default reference
_TRIAL = Streams(0, "", 0, 0)


def call(method: Callable[..., Any], *arguments: Any, **offered: Any) -> Any:
    """Call a user's method.

    After its usual arguments, it gets those of the `offered` ones that it names.
    """
    later = list(inspect.signature(method).parameters)[len(arguments) :]
    return method(*arguments, **{name: offered[name] for name in later if name in offered})


def teacher_of(model: OwnModel, streams: Streams) -> Any:
    """A seed's teacher, which is the same at every n and loss."""
    if not model.has_teacher():
        return None
    with seeded(streams.teacher("global generators"), model):
        return model.teacher(streams.teacher("own"))


def least_reference(loss: str, n: int) -> int:
    """The default N, of which few of n draws repeat.

    The population loss draws nothing, and follows n only to stay comparable with the others.
    """
    return max(REFERENCE, 4 * (min(n, MOST_COMPARED) if loss == "population" else n))


def reference(model: OwnModel, streams: Streams, count: int, teacher: Any, *batch: str) -> Examples:
    """A seed's held-out inputs and their targets, which are the same at every n and loss.

    With one reference for all seeds, their spread would leave out the error of the reference. A
    `batch` names further inputs.
    """
    with seeded(streams.reference("global generators", *batch), model):
        return draw(model, streams.reference(*batch), count, teacher)


def shared_inputs(model: OwnModel, streams: Streams, count: int, teacher: Any) -> Examples:
    """The inputs on which `coefficients` are taken.

    All seeds share them, so that predictors compare in L2.
    """
    with alike_in_every_job(streams.shared("reference"), model):
        return draw(model, streams.truth(), count, teacher)


def draw(model: OwnModel, rng: np.random.Generator, count: int, teacher: Any) -> Examples:
    x = _inputs(model, rng, count, teacher)
    return Examples(x, _target(model, x, teacher))


def _inputs(model: OwnModel, rng: np.random.Generator, count: int, teacher: Any) -> Array:
    x = as_array(call(model.inputs, rng, count, teacher=teacher))
    require("inputs", x.shape[:1] == (count,), f"{count} rows", x)
    return np.asarray(x)


def _target(model: OwnModel, x: Array, teacher: Any) -> Array:
    truth = as_array(call(model.target, x, teacher=teacher))
    has_outputs = model.has_own_loop and truth.ndim == 2 and len(truth) == len(x)
    require(
        "target",
        has_outputs or truth.shape == (len(x),),
        f"a number for each input, ({len(x)},)",
        truth,
    )
    return np.asarray(truth, dtype=float)


def with_noise(model: OwnModel, truth: Array, n: int, streams: Streams) -> Array:
    """Labels that tell as much as n samples do."""
    assert model.sigma is not None
    deviation = model.sigma * math.sqrt(len(truth) / n)
    return truth + deviation * streams.data("noise").standard_normal(truth.shape)


def trial(model: OwnModel) -> dict[str, Array]:
    """What the two methods return for a few inputs. Only `target` meets the caller's generators."""
    teacher = trial_teacher(model)
    with seeded(np.random.default_rng(0), model):
        x = _inputs(model, _TRIAL.truth(), 7, teacher)
    before = states_of(top_level_generators(model))
    truth = _target(model, x, teacher)
    after = states_of(top_level_generators(model))
    # A draw that is cached gives the same numbers on each call, but others in each run.
    for name in before.keys() - {"numba"}:
        if _plain(before[name]) != _plain(after[name]):
            raise UserError(
                f"`target` draws from a generator ({name.rpartition('/')[2]}). Draw a teacher at "
                "the top of the file, or in the method `teacher`; `sigma` adds the noise"
            )
    return {"inputs": x, "target": truth}


def _plain(state: Any) -> bytes:
    return pickle.dumps(as_array(state) if hasattr(state, "detach") else state)


def trial_teacher(model: OwnModel) -> Any:
    return teacher_of(model, _TRIAL)


def require_repeatable(
    model: OwnModel, attempt: Callable[[], dict[str, Array]]
) -> dict[str, Array]:
    """Refuse a method that draws random numbers, as `target` and `features` must not.

    It is called under two seeds.
    """
    found = []
    for seed in (1, 2):
        with seeded(np.random.default_rng(seed), model):
            found.append(attempt())
    for method, values in found[0].items():
        if not np.array_equal(values, found[1][method]):
            raise UserError(
                f"`{method}` gives other numbers on a second call. Draw only from the `rng` that "
                "a method is given; `sigma` adds the noise"
            )
    return found[0]


def require_random_inputs(model: OwnModel) -> None:
    """Refuse a seed that is fixed inside `inputs`, with which every draw repeats the last.

    A grid has no seed, and stays allowed. Its first points change with its size.
    """
    teacher, drawn = trial_teacher(model), []
    for seed, count in ((1, 16), (2, 16), (3, 7)):
        with seeded(np.random.default_rng(seed), model):
            drawn.append(draw(model, np.random.default_rng(seed), count, teacher).x)
    first, again, fewer = drawn
    is_enumeration = np.all(first == np.round(first))  # such as all bit strings, in turn
    if np.array_equal(first, again) and np.array_equal(first[:7], fewer) and not is_enumeration:
        raise UserError(
            "`inputs` returns the same rows for every `rng`, so all seeds would share them, and "
            "training inputs would repeat in the reference. Draw from the `rng` that it is given"
        )


def require(method: str, has_shape: bool, shape: str, returned: Array) -> None:
    if returned.dtype == object:
        raise UserError(f"`{method}` must return an array, but returned {returned.tolist()!r:.60}")
    if not has_shape:
        raise UserError(f"`{method}` must return {shape}, but returned the shape {returned.shape}")
    if np.ma.is_masked(returned) or not (np.isrealobj(returned) and np.isfinite(returned).all()):
        raise UserError(
            f"`{method}` must return real, finite numbers, but some are not, or are masked"
        )
