"""A user's data set, and how each seed splits it into a training set and a reference."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from adaptive_features.core import groups as grouping
from adaptive_features.core.arrays import Array, real_array
from adaptive_features.core.errors import UserError, describe_failure
from adaptive_features.core.labels import class_codes
from adaptive_features.core.model import Model
from adaptive_features.core.streams import Streams
from adaptive_features.models.own.base import Examples, OwnModel
from adaptive_features.models.own.generators import alike_in_every_job


class DataSet(NamedTuple):
    x: Array
    y: Array
    classes: list[Any]  # if y holds places among these
    groups: Array
    is_test: Array  # for each row, whether `dataset` gave it as one of its own test rows


class _Kept(NamedTuple):
    kind: type
    parameters: dict[str, Any]  # those that `dataset` and `groups` have read
    data: DataSet


_KEPT: list[_Kept] = []  # the latest, which serves a whole sweep over the other parameters
forget = _KEPT.clear


def keep(model: OwnModel, data: DataSet) -> None:
    """Give this model a data set that another process has loaded."""
    _KEPT[:] = [_Kept(type(model), {}, data)]


def parameters_behind(model: OwnModel) -> list[str]:
    """Those on which its data set depends."""
    load(model)
    return list(_KEPT[0].parameters)


def load(model: OwnModel) -> DataSet:
    for kind, parameters, data in _KEPT:
        if kind is type(model) and all(getattr(model, k) == v for k, v in parameters.items()):
            return data
    forget()  # first, or two data sets would be in memory at once
    # A data set is one set, whatever the root seed.
    alike = alike_in_every_job(Streams(0, "", 0, 0).shared("dataset"), model)
    with alike, parameters_read(model) as read:
        try:
            parts = _parts(model.dataset())
            names = model.groups() if model.has_groups() else None  # type: ignore[attr-defined]
        except SystemExit as error:
            file = model.dataset.__code__.co_filename
            raise UserError(describe_failure(error, file)) from error
    data = _checked(model, parts, names)
    _KEPT.append(_Kept(type(model), {name: getattr(model, name) for name in read}, data))
    return data


def _checked(model: OwnModel, parts: list[Any], names: Any) -> DataSet:
    inputs = [real_array(x, "the inputs of `dataset`") for x, _ in parts]
    classes, labels = _labels(model, [y for _, y in parts])
    for x, y in zip(inputs, labels, strict=True):
        if y.ndim not in (1, 2) or not y.size or x.shape[:1] != y.shape[:1]:
            raise UserError(
                "`dataset` must return inputs and labels of the same length, with a row for each "
                f"example, but returned the shapes {x.shape} and {y.shape}"
            )
    x, y = _joined(inputs, "inputs"), _joined(labels, "labels")
    # A loop gets whole numbers as such, since they may be classes and serve as indices.
    y = y.astype(np.int64 if model.has_own_loop and y.dtype.kind != "f" else float)
    is_test = np.arange(len(y)) >= len(labels[0])
    groups = None if names is None else _given_groups(names, is_test)
    if model.has_classes and np.any(y < 0):
        x, is_test, groups = x[y >= 0], is_test[y >= 0], None if groups is None else groups[y >= 0]
        y = y[y >= 0]
        if len(parts) == 2 and len(set(is_test)) < 2:
            raise UserError("the training rows or the test rows of `dataset` have no class at all")
    groups = _groups_of_copies(x, y) if groups is None else grouping.renumbered(groups)
    return DataSet(x, y, classes, groups, is_test)


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def _parts(returned: Any) -> list[Any]:
    """The inputs and labels of all rows, or of the training rows and then of the test rows."""
    if not _is_pair(returned):
        raise UserError(
            "`dataset` must return the inputs and the labels: `return x, y`. With test rows of its "
            "own: `return (x_train, y_train), (x_test, y_test)`"
        )
    return list(returned) if all(map(_is_pair, returned)) else [returned]


def _labels(model: OwnModel, given: list[Any]) -> tuple[list[Any], list[Array]]:
    """The classes, if it has any, and each part's labels. A row without a class has -1."""
    if not model.has_classes:
        return [], [real_array(y, "the labels of `dataset`") for y in given]
    classes, *codes = class_codes(*given)
    return classes.tolist(), codes


def _joined(parts: list[Array], what: str) -> Array:
    if parts[0].shape[1:] != parts[-1].shape[1:]:
        raise UserError(
            f"the training and test {what} of `dataset` differ in more than their length: they "
            f"have the shapes {parts[0].shape} and {parts[-1].shape}"
        )
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _given_groups(names: Any, is_test: Array) -> Array:
    """The groups that the user names.

    With separate test rows they may be a pair, as the data set is.
    """
    parts = names if is_test.any() and _is_pair(names) else [names]
    groups = grouping.given_groups(len(is_test), *parts)
    if len(shared := np.intersect1d(groups[is_test], groups[~is_test])):
        raise UserError(
            f"{len(shared)} of the `groups` have both training rows and test rows, such as that of "
            f"row {np.argmax(groups == shared[0])}. Move each group to one side"
        )
    return groups


def _groups_of_copies(x: Array, y: Array) -> Array:
    grouping.require_few_frequent_rows(identical := grouping.identical_rows(x, y))
    groups = grouping.copies_among(identical)
    if (copies := len(y) - groups.max() - 1) > grouping.NOTABLE_SHARE * len(y):
        warnings.warn(
            f"{copies} of the {len(y)} rows of `dataset` repeat another, and are taken for copies, "
            "which a split keeps on one side. Define `groups` to say which rows belong together, "
            "and let it return `range(len(y))` if all are independent.",
            stacklevel=2,
        )
    return groups


def reference_size(model: OwnModel) -> int:
    """N, or the data set's own test rows if they are fewer."""
    return min(model.held_out, int(load(model).is_test.sum()) or model.held_out)


def check_sizes(model: OwnModel, n: int, save: Collection[str]) -> None:
    if "coefficients" in save:
        raise UserError(
            "`save: [coefficients]` has no meaning on a data set: each seed holds out its own "
            "reference, so their predictors cannot be compared. Compare on='risk' or 'fem'"
        )
    data, held_out = load(model), reference_size(model)
    if held_out < 4:
        raise UserError(f"N={held_out} is too small: the reference of a data set needs 4 rows")
    count = int(np.sum(~data.is_test))
    if data.is_test.any():
        if n > count:
            raise UserError(f"n={n} is too large: the data set has {count} training examples")
        return
    too_large = f"n={n} is too large: the data set has {count} examples, and the parameter"
    if count <= held_out:
        raise UserError(
            f"{too_large} N={held_out} holds them all out. Set a smaller N, such as {count // 3}."
        )
    unused = grouping.most_unused(data.groups, held_out)
    if n > (left := max(count - held_out - unused, 0)):
        whole = " in whole `groups`" if unused else ""
        raise UserError(
            f"{too_large} N={held_out} holds some out{whole}, which leaves {left}. Lower n or N."
        )


def split(model: OwnModel, n: int, streams: Streams) -> tuple[Examples, Examples]:
    """One run's training examples, and its seed's reference. Both are copies.

    With one reference for all seeds, their spread would leave out the error of the reference.
    """
    x, y, _, groups, is_test = load(model)
    if is_test.any():
        held_out = streams.reference().permutation(np.flatnonzero(is_test))[: model.held_out]
        rest = np.flatnonzero(~is_test)
    else:
        held_out, rest = grouping.hold_out(groups, model.held_out, streams.reference())
        if not grouping.are_singletons(groups):  # or the first rows would be those of few groups
            held_out = streams.reference().permutation(held_out)
    chosen = streams.data("inputs").choice(rest, n, replace=False)
    reference = Examples(x[held_out], y[held_out], grouping.renumbered(groups[held_out]))
    return Examples(x[chosen], y[chosen]), reference


@contextmanager
def parameters_read(model: Model) -> Iterator[set[str]]:
    """Yield a set that collects the names which the block reads.

    Reading `__dict__` counts as reading all.
    """
    kind, read = type(model), set[str]()
    fields, plain = set(kind.model_fields), kind.__getattribute__
    own = vars(kind).get("__getattribute__")

    def noting(self: Any, name: str) -> Any:
        read.update(fields if name == "__dict__" else fields & {name})
        return plain(self, name)

    kind.__getattribute__ = noting  # type: ignore[method-assign]
    try:
        yield read
    finally:
        del kind.__getattribute__
        if own:
            kind.__getattribute__ = own  # type: ignore[method-assign]
