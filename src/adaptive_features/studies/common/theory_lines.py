"""A user's formula beside a measured curve, on a dense grid between its points."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.settings import hashable
from adaptive_features.simulation.outline import Outline
from adaptive_features.studies.common.labels import is_number

DENSE_POINTS = 200


def check_axis(experiments: list[Outline], key: str, name: str) -> None:
    for experiment in experiments:
        values = experiment.grid.get(name, [dict(experiment.models[0]).get(name, 0)])
        if name in (*RECORDED, "experiment", "seed") or not all(map(is_number, values)):
            raise UserError(
                f"a theory needs an `{key}` that is n, time or a number that is swept, not {name}"
            )


def theory_line(
    theory: Callable[..., Any], pieces: list[xr.Dataset], x: str
) -> tuple[Array, Array]:
    """Its arguments are those of the measured points, and interpolated between them."""
    known = json.loads(pieces[0].attrs["parameters"])
    measured = np.concatenate([np.atleast_1d(piece[x]) for piece in pieces]).astype(float)
    measured, firsts = np.unique(measured, return_index=True)
    columns = {}
    for name in inspect.signature(theory).parameters:
        if name in pieces[0].coords:
            spread = (
                np.broadcast_to(piece[name], np.atleast_1d(piece[x]).shape) for piece in pieces
            )
            columns[name] = np.concatenate(list(spread))[firsts]
        elif name in known:
            columns[name] = np.fromiter([hashable(known[name])] * len(measured), object)

    dense = _dense(measured)
    if x != "n" and pieces[0][x].dtype.kind == "i":  # such as a dimension, or an index
        dense = np.unique(np.rint(dense))
    arguments = {name: _between(values, measured, dense, name) for name, values in columns.items()}
    found = (theory(**{name: arguments[name][i] for name in arguments}) for i in range(len(dense)))
    return dense, np.array([_one_number(theory, value) for value in found])


def _dense(measured: Array) -> Array:
    """Even on a linear and on a logarithmic axis, and with the measured points."""
    grids, positive = (
        [measured, np.linspace(measured[0], measured[-1], DENSE_POINTS)],
        measured[measured > 0],
    )
    if len(positive):
        grids.append(np.geomspace(positive[0], positive[-1], DENSE_POINTS))
    return np.unique(np.char.mod("%.12g", np.concatenate(grids)).astype(float))


def _between(values: Array, measured: Array, dense: Array, name: str) -> list[Any]:
    """A number that follows another does so by a power, which is a straight line in logarithms."""
    listed, is_constant = values.tolist(), len(set(values.tolist())) == 1
    if is_constant or not all(map(is_number, listed)):
        found = [listed[i] for i in np.searchsorted(measured, dense).clip(max=len(listed) - 1)]
    else:
        numbers = values.astype(float)
        if (numbers > 0).all() and measured[0] > 0:
            between = np.exp(np.interp(np.log(dense), np.log(measured), np.log(numbers)))
        else:
            between = np.interp(dense, measured, numbers)
        found = np.char.mod("%.12g", between).astype(float).tolist()
        if type(listed[0]) is int:
            found = [int(value) if value.is_integer() else value for value in found]
    # NumPy's floats, so that a pole is infinite and raises no error.
    return [np.float64(v) if name == "n" or isinstance(v, float) else v for v in found]


def _one_number(theory: Callable[..., Any], value: Any) -> float:
    number = np.asarray(np.nan if value is None else value)
    if number.size != 1 or number.dtype.kind not in "fiub":
        name = getattr(theory, "__name__", theory)
        raise UserError(
            f"the theory `{name}` must return one real number, but returned {value!r:.60}"
        )
    return float(number.item())
