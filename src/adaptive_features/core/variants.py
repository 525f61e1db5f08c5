"""What the papers' models share: a variant may replace a few methods, and nothing else.

A variant is a user's subclass of a built-in model.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.model import Model
from adaptive_features.core.streams import Streams

MATHEMATICS = ("truth", "weights", "basis", "noise", "teacher")
_FREE = ("model_config", "model_post_init", "_abc_impl", "tolerance")  # to set in any subclass
TRIAL_DRAWS = 400_000
COMPARED = 256  # functions, whose inner products with each other are checked
# A wavelet or a polynomial of high degree has its norm on few rows, and a sample may miss those.
MOST_KURTOSIS = 10


class BuiltIn(Model):
    replaceable: ClassVar[tuple[str, ...]] = ("noise",)

    def noise(self, rng: np.random.Generator, count: int) -> Array:
        """Independent label noise of mean 0 and variance 1, which `sigma` scales."""
        return rng.standard_normal(count)

    @classmethod
    @cache
    def own_methods(cls) -> tuple[str, ...]:
        ours = [base for base in cls.__mro__ if base.__module__.startswith("adaptive_features.")]
        theirs = [base for base in cls.__mro__ if base not in ours[0].__mro__]
        names = {*cls.model_fields, *(name for base in theirs for name in vars(base))}
        taken = {*MATHEMATICS, *(name for base in ours for name in vars(base))}
        return tuple(sorted(k for k in names & taken if not k.startswith("__") and k not in _FREE))

    @classmethod
    def check_class(cls) -> None:
        for name in cls.own_methods():
            if name in cls.model_fields:
                raise UserError(f"rename the parameter `{name}`, which is the name of a method")
            if name not in cls.replaceable:
                raise UserError(
                    f"{cls.__name__} replaces `{name}`, and the model would heed that only in "
                    f"part. It may replace {', '.join(f'`{each}`' for each in cls.replaceable)}. "
                    "For other dynamics, write a FeatureMapModel or a LoopModel"
                )

    def check_mathematics(self, n: int) -> None:
        if "noise" not in self.own_methods():
            return
        draws = self._drawn_noise(np.random.default_rng(0), TRIAL_DRAWS)
        # Under heavy tails a sample's variance is erratic, and mostly too low.
        squares = draws**2
        leeway = 0.1 + 5 * squares.std() / TRIAL_DRAWS**0.5
        typical = np.median(squares.reshape(10, -1).mean(axis=1))
        if abs(draws.mean()) > 0.03 or abs(squares.mean() - 1) > leeway or not 0.3 < typical < 1.5:
            raise UserError(
                f"`noise` must have mean 0 and variance 1, since `sigma` scales it. A trial draw "
                f"has mean {draws.mean():.2g} and variance {draws.var():.3g}"
            )

    def _drawn_noise(self, rng: np.random.Generator, count: int) -> Array:
        return checked("noise", self.noise(rng, count), (count,))

    def label_noise(self, streams: Streams, n: int) -> Array:
        """A variant's draws take the order of the Gaussian ones, which a coupled run follows.

        The order of independent draws says nothing of their values, so both laws stay exact.
        """
        gaussian = streams.data("noise").standard_normal(n)
        if "noise" not in self.own_methods():
            return self.sigma * gaussian
        noise = np.empty(n)
        noise[np.argsort(gaussian)] = np.sort(self._drawn_noise(streams.data("own noise"), n))
        return self.sigma * noise


def checked(method: str, returned: Any, shape: tuple[int, ...]) -> Array:
    values = np.asarray(returned)
    if values.shape != shape or values.dtype.kind not in "fiub":
        got = f"{values.dtype} of the shape {values.shape}" if values.ndim else repr(returned)
        raise UserError(f"`{method}` must return real numbers of the shape {shape}, not {got}")
    if not np.isfinite(values).all():
        raise UserError(f"`{method}` returned a number that is not finite")
    return np.ascontiguousarray(values, dtype=float)


def at_indices(name: str, method: Callable[[Array], Any], size: int) -> Array:
    """A method's values at j = 1 … size.

    Integers overflow in j**8 and refuse j**-2, so only a method that needs them gets them.
    """
    try:
        values = method(np.arange(1.0, size + 1))
    except (IndexError, TypeError):
        values = method(np.arange(1, size + 1))
    return checked(name, values, (size,))


def trial_rows(size: int) -> int:
    return int(np.clip(4_000_000 // size, 1000, 8000))


def check_orthonormal(values: Array) -> None:
    """`values` has a row for each input, and a column for each function."""
    rows, size = values.shape
    squares = values**2
    norms, fourth = squares.mean(axis=0), np.vecdot(squares.T, squares.T) / rows
    is_telling = fourth < MOST_KURTOSIS * norms**2
    is_off = np.abs(norms - 1) > 0.1 + 6 * np.sqrt(np.maximum(fourth - norms**2, 0) / rows)
    for j in np.flatnonzero(is_off & (is_telling | (norms > 1)))[:1]:
        raise UserError(
            f"`basis` must be orthonormal, but function {j + 1} has the mean square {norms[j]:.3g}"
        )

    chosen = np.unique(np.geomspace(1, size, 4 * COMPARED).round().astype(int) - 1)
    chosen = np.append(chosen[: COMPARED // 2], chosen[COMPARED // 2 :: 4])
    chosen = chosen[is_telling[chosen]]
    products = values[:, chosen].T @ values[:, chosen] / rows
    errors = np.sqrt(squares[:, chosen].T @ squares[:, chosen]) / rows
    for j, k in np.argwhere(np.triu(np.abs(products) > 0.05 + 6 * errors, 1))[:1]:
        raise UserError(
            f"`basis` must be orthonormal, but functions {chosen[j] + 1} and {chosen[k] + 1} have "
            f"the inner product {products[j, k]:.2g}"
        )
