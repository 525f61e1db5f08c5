"""The risk of a loop's predictions, and a classifier's accuracy and cross-entropy."""

import numpy as np
import scipy

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.records import Numbers

# Rows of probabilities add up to 1 this closely, even in bfloat16.
_ROUNDED_SUM = 0.02


def risk(predictions: Array, truth: Array) -> Array:
    return np.sum((predictions - truth) ** 2) / len(truth)


def shaped(predictions: Array, shape: tuple[int, ...], *, has_classes: bool) -> Array:
    """The predictions in the shape of the truth.

    With two classes, a single column is the second's.
    """
    count, columns = shape[0], int(np.prod(shape[1:]))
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
