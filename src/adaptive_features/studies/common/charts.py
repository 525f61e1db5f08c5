"""A user's own chart: the runs in pieces, each with a value for every name that it asks for."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.settings import hashable
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics import estimates
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.studies.common.estimators import over_seeds
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import Label, equation, is_number, join, value_text
from adaptive_features.studies.common.runs import IS_BOUND, RUN, counted, dimensions, final, parts
from adaptive_features.studies.study import Experiments

ALONG_TRAINING = ("time", "time_ratio", "step")
_OPTIONAL = ("coefficients", "frozen_risk")


def check_names(
    experiments: list[Outline],
    dimensions: Mapping[str, str],
    others: Mapping[str, str],
    where: Mapping[str, Any],
) -> None:
    """Refuse unknown names in a figure's options.

    A user's own numbers are known only after a run.
    """
    names = [name for name in (*dimensions.values(), *others.values()) if name]
    if len(set(names)) < len(names):
        raise UserError(f"{' and '.join([*dimensions, *others])} must all differ")
    for experiment in experiments:
        model = experiment.models[0]
        places = ["experiment", *experiment.grid, *experiment.following, "time", "step", "seed"]
        absent = {"status", "stop_reason", *_OPTIONAL} - set(experiment.save)
        absent |= set() if model.records_own_numbers else {IS_BOUND}
        quantities = (RECORDED | model.variables).values()
        variables = [
            q.name for q in quantities if q.name not in absent and q.name != "coefficients"
        ]
        places += {axis: None for q in quantities if q.name in variables for axis in q.dims[1:]}
        if "probes" in experiment.save:
            places.append("probe_n")
        if not any(cell.time.points for cell in experiment.cells) and "time" in names:
            raise UserError(f"the loop of {experiment.name!r} has no time: choose another `x`")
        known = [*places, *type(model).model_fields]
        may_record = model.records_own_numbers
        for key, name in (*dimensions.items(), *(("where", name) for name in where)):
            is_own = may_record and (name == "layer" or name.endswith("_index"))
            if name and name not in known and not is_own:
                problem = unknown("dimension", name, dict.fromkeys(places))
                raise UserError(f"`{key}`, for {experiment.name!r}: {problem}")
        for key, name in others.items():
            if name not in (*known, *variables) and not may_record:
                problem = unknown("name", name, dict.fromkeys([*variables, *places]))
                raise UserError(f"`{key}`, for {experiment.name!r}: {problem}")
    for name, wanted in where.items():
        if all(name in experiment.grid for experiment in experiments):
            choices = [hashable(v) for experiment in experiments for v in experiment.grid[name]]
            for value in (v for v in _listed(wanted, choices) if not _matches(choices, v).any()):
                problem = unknown(name, value_text(value), map(value_text, choices))
                raise UserError(f"`where`: {problem}")


class Chart:
    """`pieces` are cut along every dimension but `seed` and the one that a curve runs `along`."""

    def __init__(
        self,
        experiments: Experiments,
        names: Sequence[str],
        where: Mapping[str, Any],
        along: str = "",
    ) -> None:
        self.names = [name for name in names if name]
        self.follows_time = not set(ALONG_TRAINING).isdisjoint([*self.names, along])
        self.pieces: list[xr.Dataset] = []
        self.remarks: list[str] = []
        free: dict[str, None] = {"experiment": None}
        for experiment in experiments.values():
            runs = _with_names(experiment, [*self.names, *where])
            split = self._split(runs, along)
            free |= dict.fromkeys(axis for axis in split if axis not in self._assigned(runs))
            for part in parts(runs, split):
                if (piece := _restricted(part, where)) is not None:
                    self.pieces.append(piece if self.follows_time else final(piece))
        if not self.pieces:
            raise UserError("`where` leaves no runs")
        # These are never averaged over in silence: each value gets its own line or panel.
        order = {"experiment": 0, "loss": 1, "n": 2, "n_ratio": 2}
        self.unassigned = [
            name
            for name in sorted(free, key=lambda name: order.get(name, 3))
            if name not in self.names and len({self.label(p, name) for p in self.pieces}) > 1
        ]
        if not self.follows_time and any(runs.sizes["step"] > 1 for runs in experiments.values()):
            times = [float(f"{piece.time.item():.4g}") for piece in self.pieces]
            ends = " to ".join(dict.fromkeys(f"{end:,.10g}" for end in (min(times), max(times))))
            which = "chosen" if where.keys() & ALONG_TRAINING else "last"
            self.remarks.append(f"At the {which} time (t = {ends}).")

    def _split(self, runs: xr.Dataset, along: str) -> list[str]:
        own = {str(axis): None for name in self.names for axis in runs[name].dims}
        grid = [axis for axis in dimensions(runs) if axis in runs.status.dims]
        whole = {"step" if along in ALONG_TRAINING or not self.follows_time else "", along}
        if "seed" not in self.names:
            whole.add("seed")
        return [axis for axis in dict.fromkeys([*grid, *own]) if axis not in whole]

    def _assigned(self, runs: xr.Dataset) -> set[str]:
        """The dimensions whose value an asked name tells."""
        found = {"step", *self.names, *(f"{name}_ratio" for name in self.names)}
        for values in (runs[name] for name in self.names if name in runs.coords):
            if values.ndim == 1 and len(set(values.values.tolist())) == values.size:
                found.add(str(values.dims[0]))
        return found

    def label(self, piece: xr.Dataset, *names: str) -> Label:
        found: list[Any] = []
        for name in (name for name in names if name in piece.variables):
            value = piece.variables[name].values.tolist()
            value = float(f"{value:.6g}") if name in ("time", "time_ratio") else value
            found.append(
                value
                if name in ("experiment", "loss", "trainer") and isinstance(value, str)
                else equation(name, value)
            )
        return join(*found)

    def places(self, name: str) -> dict[Any, tuple[float, str]]:
        """Each value's position on an axis, and its tick label if the values are no numbers."""
        values = dict.fromkeys(piece[name].values.tolist() for piece in self.pieces)
        if all(map(is_number, values)):
            return {value: (float(value), "") for value in values}
        return {value: (float(i), value_text(value)) for i, value in enumerate(values)}


def estimate_recorded(
    findings: Findings,
    piece: xr.Dataset,
    name: str,
    statistic: str = "mean",
    band: str = "interval",
) -> tuple[Estimate, Array]:
    """The estimate over the runs at each point, and whether any run recorded `name` there."""
    values = piece[name]
    if values.dtype.kind not in "fiub":
        raise UserError(f"{name} is text, so it has no mean")
    is_boolean = values.dtype == bool or values.attrs.get("is_boolean")
    if is_boolean and statistic == "mean" and np.isin(values.fillna(0), (0, 1)).all():
        statistic = "share"
    if "seed" not in piece.dims:  # one run was picked
        carried = [tag for tag in ("status", "stuck", RUN, IS_BOUND) if tag in piece.coords]
        piece = piece.reset_coords(carried).expand_dims("seed").set_coords(carried)
    values = piece[name].astype(float)
    if values.dims[: piece.stop_time.ndim] != piece.stop_time.dims:  # such as a parameter
        values = values.broadcast_like(piece.stop_time).assign_coords(piece.status.coords)
    values = values.transpose(..., "seed")
    # After its failure a run's number is unknown. Before, a NaN was simply not recorded.
    has_failed = (piece.status == "failed").variable
    if "time" in values.coords:
        has_failed = has_failed & (values.time.variable >= piece.stop_time.variable)
    is_gap = (values.variable.isnull() & ~has_failed).transpose(*values.dims).values
    is_gap &= counted(piece)
    is_recorded = ~(is_gap | ~counted(piece)).all(axis=-1) | ~counted(piece).any()
    if (is_gap.any(axis=-1) & is_recorded).any():
        findings.remarks.append(f"Where {name} is NaN in some runs, it has no estimate.")
    return over_seeds(partial(_estimate, statistic, band), values), is_recorded


def mark_stops(panel: Panel, piece: xr.Dataset, x: str, heights: Estimate, colour: str) -> None:
    """Mark a curve along training where its first run stops, since later points repeat that run."""
    if "step" not in piece.dims or piece[x].dims != ("step",):
        return
    has_stopped = (piece.time.variable > piece.stop_time.variable) & (piece.status.variable == "ok")
    is_repeated = has_stopped.any([axis for axis in has_stopped.dims if axis != "step"]).values
    if is_repeated.any() and (step := int(is_repeated.argmax())):
        place = piece[x].values[step - 1], heights.value.values[step - 1]
        panel.add(*place, colour, "the first run stops", mark="stop")
        panel.findings.remarks.append(
            "A run that has stopped counts with its last numbers from then on."
        )


def _estimate(statistic: str, band: str, runs: Array) -> Estimate:
    estimators = {"mean": estimates.mean, "median": estimates.median, "share": estimates.share}
    found = estimators[statistic](runs)
    if band == "interval":
        return found
    has_deviation = band == "sd" and runs.shape[-1] > 1
    return estimates.with_deviation(
        found.value, runs.std(axis=-1, ddof=1) if has_deviation else np.nan
    )


def _with_names(runs: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """With a coordinate for each of `names` that is an index or a parameter, and nothing else."""
    for name in names:
        if name in runs.variables:
            continue
        if name in runs.dims:
            runs = runs.assign_coords({name: np.arange(runs.sizes[name])})
        elif name in (parameters := json.loads(runs.attrs["parameters"])):
            value = np.empty((), object)
            value[()] = hashable(parameters[name])
            runs = runs.assign_coords(
                {name: value.astype(float) if is_number(value.item()) else value}
            )
        else:
            known = (key for key in (*runs.variables, *runs.dims) if " " not in str(key))
            choices = dict.fromkeys(
                str(key) for key in known if key not in ("status", "stop_reason")
            )
            raise UserError(f"for {runs.experiment.item()!r}, {unknown('name', name, choices)}")
    runs = runs.drop_vars([name for name in runs.data_vars if name not in (*names, "stop_time")])
    unlabelled = (axis for axis in runs.dims if axis not in runs.coords and axis != "step")
    return runs.assign_coords({axis: np.arange(runs.sizes[axis]) for axis in unlabelled})


def _listed(wanted: Any, choices: list[Any]) -> Sequence[Any]:
    """A list stands for several values, unless it is the value of a tuple."""
    wanted = hashable(wanted)
    return wanted if isinstance(wanted, tuple) and wanted not in choices else [wanted]


def _matches(values: list[Any], wanted: Any) -> Array:
    if is_number(wanted):  # a time is known only to its printed digits
        return np.array([is_number(v) and abs(v - wanted) <= 1e-6 * abs(wanted) for v in values])
    return np.array([value == wanted for value in values])


def _restricted(piece: xr.Dataset, where: Mapping[str, Any]) -> xr.Dataset | None:
    for name, wanted in where.items():
        values = piece[name].values.ravel().tolist()
        asked = _listed(wanted, values)
        if name == "layer":  # whose names are stored as text
            asked = [str(each) for each in asked] if isinstance(values[0], str) else asked
        if name == "step" and piece[name].ndim:  # negative ones count from the end
            asked = [each + len(values) if is_number(each) and each < 0 else each for each in asked]
        is_wanted = np.any([_matches(values, each) for each in asked], axis=0)
        if not is_wanted.any():
            return None
        if piece[name].ndim:
            piece = piece.isel({piece[name].dims[0]: is_wanted})
    return piece
