"""Reduce what a loop yields to numbers at once, so that memory does not grow with time."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from adaptive_features.core.arrays import (
    Array,
    as_array,
    real_array,
    stated_precision,
    without_unit_axes,
)
from adaptive_features.core.errors import UserError, brief
from adaptive_features.core.probes import PROBES, probes
from adaptive_features.core.problem import BLOWN_UP
from adaptive_features.core.records import Numbers
from adaptive_features.core.sampled_fem import MOST_LEAK, leak_share, nested_fits, precision_of
from adaptive_features.models.own.base import own_numbers
from adaptive_features.models.own.loop import LoopData
from adaptive_features.simulation.cell import Cell

_NO_NUMBERS = ("features", "predictions", "state", "stop")
# Rows of probabilities add up to 1 this closely, even in bfloat16.
_ROUNDED_SUM = 0.02


class Diverged(Exception):
    """The loop's numbers have blown up."""


class Measurement(NamedTuple):
    """The numbers that are measured at one yield."""

    numbers: Numbers
    largest: float = 0  # of the predictions
    if_probability: Numbers | None = None  # the scores of one column in [0, 1], if it is no logit
    stops: bool = False
    may_be_a_fit: bool = False  # of one column to the labels 0 and 1


@contextmanager
def own_settings() -> Iterator[None]:
    """A loop may turn warnings and underflows into errors. That must not reach our measuring."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def require_one_reading(measured: Sequence[Measurement]) -> None:
    """Call at the end of a run. Early on, logits may pass through any range."""
    if measured[-1].may_be_a_fit and not all(each.if_probability for each in measured):
        raise UserError(
            "the one column of `predictions` leaves [0, 1], as a logit does, but lies near 0 and 1 "
            "in the two classes, as a fit to the labels does. Yield a column for each class: 0 "
            "and z for a logit z, or 1 − p and p for a fit p that is clipped to [0, 1]"
        )


def settled(measured: Sequence[Measurement]) -> list[Numbers]:
    """Decide whether a single column for two classes holds probabilities or logits.

    It holds probabilities if it lies in [0, 1] at all times.

    Only the end of the run tells. A column that is always zero is the logit of a coin.
    """
    if all(each.if_probability for each in measured) and any(each.largest for each in measured):
        return [each.numbers | (each.if_probability or {}) for each in measured]
    return [each.numbers for each in measured]


class Measurer:
    def __init__(self, cell: Cell, data: LoopData) -> None:
        self.cell, self.model = cell, cell.model
        # Any rows after the first `count` are the inputs that all seeds share.
        self.given, self.count = len(data.reference.y), data.held_out
        self.labels = self.truth = data.reference.y[: self.count]
        self.groups = data.reference.groups
        if data.classes:
            self.truth = np.eye(data.classes)[self.labels]

    @own_settings()
    def measure(self, yielded: dict[str, Any], first: Measurement | None) -> Measurement:
        own = {k: v for k, v in yielded.items() if k not in _NO_NUMBERS}
        if self.model.has_data():
            measurement = self._with_data(yielded, own, first)
        else:
            measurement = self._without_data(yielded, own)
        stop = as_array(yielded.get("stop"))
        if stop.size != 1 or stop.dtype.kind in "USc":
            raise UserError(f"`stop` must be true or false, but is {brief(yielded['stop'])}")
        return measurement._replace(stops=bool(stop.item()))

    def _without_data(self, yielded: dict[str, Any], own: dict[str, Any]) -> Measurement:
        for name in sorted(yielded.keys() & {"predictions", "features"}):
            raise UserError(f"to yield `{name}`, define `dataset`, or `inputs` and `target`")
        numbers = own_numbers(self.model, own)
        for name in numbers.keys() & {"risk", "loss"}:
            if numbers[name].ndim:
                raise UserError(f"{name!r} must be one number")
            _require_finite(numbers[name])
        return Measurement({**numbers})  # type: ignore[dict-item]

    def _with_data(
        self, yielded: dict[str, Any], own: dict[str, Any], first: Measurement | None
    ) -> Measurement:
        if "predictions" not in yielded:
            raise UserError("the loop must yield a dict with `predictions`")
        measurement = self._of_predictions(as_array(yielded["predictions"]))
        scale = 1 + max((first or measurement).largest, np.abs(self.truth).max())
        if measurement.largest > BLOWN_UP * scale:
            raise Diverged
        found, features = measurement.numbers, yielded.get("features")
        if isinstance(features, Mapping):
            if "layer" in type(self.model).model_fields:
                raise UserError("rename the parameter 'layer': that is the dimension of `features`")
            for layer, values in features.items():
                numbers = self._of_features(values, f"the layer {layer!r} of `features`")
                found |= {(name, str(layer)): value for name, value in numbers.items()}
        elif features is not None:
            found.update(self._of_features(features, "`features`"))
        taken = {str(name) for name in found} | set(PROBES if "probes" in self.cell.save else ())
        if isinstance(features, Mapping):
            taken.add("layer")
        return measurement._replace(numbers=found | own_numbers(self.model, own, taken))

    def _of_predictions(self, given: Array) -> Measurement:
        has_classes = self.truth is not self.labels
        given = shaped(given, (self.given, *self.truth.shape[1:]), has_classes=has_classes)
        if has_classes:
            return self._of_classes(real_array(given, "`predictions`", finite=False).astype(float))
        _require_finite(given)
        predictions = real_array(given, "`predictions`").astype(float)
        with np.errstate(over="ignore"):
            found: Numbers = {"risk": risk(predictions[: self.count], self.truth)}
        if "coefficients" in self.cell.save:
            shared = predictions[self.count :]
            found["coefficients"] = (shared.ravel() / math.sqrt(len(shared))).astype(np.float32)
        return Measurement(found, np.abs(predictions).max())

    def _of_classes(self, predictions: Array) -> Measurement:
        logits = as_logits(predictions) if self.truth.shape[1] > 1 else predictions
        # A logit of −∞ is a class that is ruled out, so only the best of each row must be sound.
        _require_finite(best := logits.max(axis=1))
        scores = class_scores(logits, self.labels)
        if logits.shape == predictions.shape:
            return Measurement(scores, np.abs(best).max())
        largest = np.abs(predictions[np.isfinite(predictions)]).max(initial=0)
        may_be_a_fit = looks_like_least_squares(predictions[:, 0], self.labels)
        if not 0 <= predictions.min() <= predictions.max() <= 1:
            return Measurement(scores, largest, may_be_a_fit=may_be_a_fit)
        both = as_logits(np.column_stack([1 - predictions, predictions]))
        return Measurement(
            scores, largest, class_scores(both, self.labels), may_be_a_fit=may_be_a_fit
        )

    def _of_features(self, given: Any, what: str) -> dict[str, Array]:
        features = without_unit_axes(as_array(given))
        if features.ndim != 2 or len(features) != self.given or not features.size:
            raise UserError(
                f"{what} must have the shape ({self.given}, k), a row for each reference input, "
                f"but has the shape {features.shape}"
            )
        _require_finite(features)
        features = real_array(features, what)[: self.count]
        precision, intercept = (
            precision_of(features, stated_precision(given)),
            self.model.derives_noise,
        )
        sample = features, self.truth, precision
        spectrum = nested_fits(*sample, intercept=intercept, groups=self.groups).spectrum
        if not intercept and self.groups is None:  # under an input law
            is_blurred = (
                leak_share(spectrum, self.count, self.model.noise_level(self.cell.n)) > MOST_LEAK
            )
            spectrum = replace(spectrum, is_blurred=is_blurred)
        found = self.cell.fem_variables(self.cell.error_of(spectrum), lambda: spectrum)
        if "probes" in self.cell.save:
            if not intercept:
                spectrum = nested_fits(*sample, intercept=True, groups=self.groups).spectrum
            groups = np.arange(self.count) if self.groups is None else self.groups
            found |= probes(features, self.truth, spectrum, groups)
        return {name: np.squeeze(values) for name, values in found.items()}


def _require_finite(values: Array) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise Diverged


def risk(predictions: Array, truth: Array) -> Array:
    return np.sum((predictions - truth) ** 2) / len(truth)


def shaped(predictions: Array, shape: tuple[int, ...], *, has_classes: bool) -> Array:
    """The predictions in the shape of the truth.

    With two classes, a single column is the second's.
    """
    count, columns = shape[0], math.prod(shape[1:])
    if predictions.shape in ((count,), (count, 1)) and has_classes and columns == 2:
        return predictions.reshape(count, 1)
    if predictions.shape == (count, columns) or (predictions.shape == (count,) and columns == 1):
        return predictions.reshape(shape)
    each = ", a logit or a probability for each class" if has_classes else ""
    raise UserError(f"`predictions` must have the shape {shape}{each}, but has {predictions.shape}")


def as_logits(predictions: Array) -> Array:
    """A column for each class. Rows that are distributions are probabilities, and not logits."""
    if predictions.shape[1] == 1:
        return np.column_stack([np.minimum(-predictions, 0), np.minimum(predictions, 0)])
    if predictions.min() >= 0 and np.allclose(predictions.sum(axis=1), 1, rtol=_ROUNDED_SUM):
        with np.errstate(divide="ignore"):
            return np.log(predictions)
    return predictions


def looks_like_least_squares(column: Array, classes: Array) -> bool:
    """Whether a column may be a fit to the labels 0 and 1, and no logit."""
    if classes.min() == classes.max() or not np.isfinite(column).all():
        return False
    of_first, of_second = (column[classes == each].mean() for each in (0, 1))
    as_fit, as_logit = (
        abs(p.mean() - classes.mean()) for p in (column, scipy.special.expit(column))
    )
    return bool(-0.25 < of_first < of_second < 1.25 and as_fit < max(as_logit, 0.05))


def class_scores(logits: Array, classes: Array) -> Numbers:
    truth, logarithms = np.eye(logits.shape[1])[classes], scipy.special.log_softmax(logits, axis=1)
    # Classes whose logits tie share the credit, so that their order does not matter.
    is_best = logits == logits.max(axis=1, keepdims=True)
    return {
        "accuracy": np.mean(np.vecdot(truth, is_best) / is_best.sum(axis=1)),
        "cross_entropy": 0 - np.mean(logarithms[np.arange(len(classes)), classes]),
        "risk": risk(np.exp(logarithms), truth),
    }
