"""A user's own question: stored runs as one table, with a column for each name that it asks for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.labels import equation, join, number_text
from adaptive_features.core.quantities import RECORDED
from adaptive_features.core.simulation import OPTIONAL_VARIABLES
from adaptive_features.core.study import Outline
from adaptive_features.models.own.data import OwnModel
from adaptive_features.statistics import estimates
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.store.experiments import Experiment, Runs, all_series

WITHIN_A_CELL = ("time", "step", "seed")
CELL = "stored runs"  # the column that holds each row's `Runs`; no variable can have this name
_NOT_NUMBERS = ("status", "stop_reason")


def check_names(
    experiments: list[Outline], dimensions: Mapping[str, Any], others: Mapping[str, Any]
) -> None:
    """Each maps an option to the name in it. A user's own numbers are known only after a run."""
    names = [name for name in (*dimensions.values(), *others.values()) if name]
    if len(set(names)) < len(names):
        raise UserError(f"{' and '.join([*dimensions, *others])} must all differ")
    for each in experiments:
        model = each.cells[0][0]
        places = ["experiment", *each.grid, *WITHIN_A_CELL]
        scalars = (
            q.name for q in (RECORDED | model.variables).values() if q.dims in ((), ("step",))
        )
        absent = {*_NOT_NUMBERS, *OPTIONAL_VARIABLES} - set(each.save)
        variables = [name for name in scalars if name not in absent]
        known = [*places, *type(model).model_fields]
        for key, name in dimensions.items():
            if name and name not in known:
                raise UserError(f"`{key}`, for {each.name!r}: {unknown('dimension', name, places)}")
        for key, name in others.items():
            if name not in (*known, *variables) and not isinstance(model, OwnModel):
                problem = unknown("name", name, [*variables, *places])
                raise UserError(f"`{key}`, for {each.name!r}: {problem}")


class Question:
    """`rows` has one for each run, at each time if time is asked for and else at the last."""

    def __init__(self, experiments: list[Experiment], names: Sequence[str | None]) -> None:
        asked = [name for name in names if name]
        self.follows_time = bool({"time", "step"} & set(asked))
        cells = [runs for series in all_series(experiments) for runs in series.runs]
        self.variables = {
            n for n in asked if n != "time" and any(n in e.variables for e in experiments)
        }
        self.rows = pd.concat([self._rows(runs, asked) for runs in cells], ignore_index=True)
        swept = {
            key: None for runs in cells for key in ("experiment", "loss", "n", *runs.series.point)
        }
        # These are never averaged over in silence: each value gets its own line or panel.
        self.unassigned = [
            k for k in swept if k not in asked and self.rows[k].nunique(dropna=False) > 1
        ]

    def remarks(self) -> list[str]:
        """The time of the values, unless the figure shows it."""
        if self.follows_time:
            return []
        rounded = (float(f"{end:.4g}") for end in self.rows["time"].agg(["min", "max"]))
        ends = dict.fromkeys(f"{end:g}" for end in rounded)
        return [f"At the last time, t = {' to '.join(ends)}."]

    def _rows(self, runs: Runs, asked: list[str]) -> pd.DataFrame:
        series, count = runs.series, len(runs.finished)
        steps = np.arange(len(runs.time))[0 if self.follows_time else -1 :]
        seed, step = np.repeat(range(count), len(steps)), np.tile(steps, count)
        place = {"experiment": series.experiment.name, "loss": series.loss, "n": runs.n}
        columns = place | series.point | {"time": runs.time[step], "step": step, "seed": seed}
        for name in (name for name in asked if name not in columns):
            if (
                name in series.experiment.variables
                and runs[name].dtype.kind in "fiub"
                and runs[name].ndim < 3
            ):
                values = runs[name][seed, step] if runs[name].ndim == 2 else runs[name][seed]
                columns[name] = values.astype(float)
            elif isinstance(value := dict(series.model).get(name), int | float | str):
                columns[name] = value
            else:
                choices = [n for n in series.experiment.variables if n not in _NOT_NUMBERS]
                problem = unknown("name", name, dict.fromkeys([*choices, *columns]))
                raise UserError(f"for {series.experiment.name!r}, {problem}")
        return pd.DataFrame(columns).assign(**{CELL: pd.Series([runs] * len(seed), dtype=object)})


def groups(rows: pd.DataFrame, keys: Sequence[str | None]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each combination of these dimensions, with its label."""
    named = [key for key in keys if key]
    for values, part in rows.groupby(named, sort=False, dropna=False) if named else [((), rows)]:
        yield (
            join(*(_label(k, v) for k, v in zip(named, values, strict=True) if not pd.isna(v))),
            part,
        )


def _label(key: str, value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    value = float(f"{value:.6g}") if key == "time" else value
    return value if key in ("loss", "trainer") else equation(key, value)


def origin_of(rows: pd.DataFrame) -> tuple[Runs, ...]:
    return tuple(dict.fromkeys(rows[CELL]))


def mean_of(rows: pd.DataFrame, name: str) -> Estimate:
    """Over the runs. Several recorded times can round to one iteration: it counts once."""
    rows = rows.drop_duplicates([CELL, "seed"], keep="last")
    counted = [runs.counted[seed] for runs, seed in zip(rows[CELL], rows["seed"], strict=True)]
    if not pd.api.types.is_numeric_dtype(rows[name]):
        raise UserError(f"{name} is text, so it has no mean")
    return estimates.mean(rows[name].to_numpy(dtype=float)[counted])


def places(values: pd.Series) -> dict[Any, tuple[float, str]]:
    """Each value's position on an axis, and its tick label if it is no number."""
    distinct = list(values.unique())
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        return {value: (float(value), "") for value in sorted(distinct)}
    return {value: (float(i), number_text(value)) for i, value in enumerate(distinct)}
