"""Load a figure's experiments, and run its study on them."""

import json
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.quantities import by_name
from adaptive_features.store.files import Store
from adaptive_features.store.index import Record
from adaptive_features.store.reading import read_runs
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import SHARED
from adaptive_features.studies.common.runs import IS_BOUND, RUN, TRAINED_BY, dimensions
from adaptive_features.studies.study import Study


def analyse(
    store: Store,
    kind: str,
    roles: dict[str, list[str]],
    options: dict[str, Any],
    records: dict[str, Record],
    titles: dict[str, str],
    controls: dict[str, Record],
) -> Findings:
    count = 0

    def opened(name: str, title: str, record: Record) -> xr.Dataset:
        nonlocal count
        runs = tagged(read_runs(store, record), name, first_id=count)
        count += runs.status.size
        return runs.assign_attrs(
            title=title,
            ancestor=record.ancestor,
            own_methods=record.own_methods,
            stored=(store, record),
        )

    experiments = {name: opened(name, titles[name], record) for name, record in records.items()}
    cast = {role: {name: experiments[name] for name in names} for role, names in roles.items()}
    if controls:
        cast["controls"] = {
            name: opened(f"{name} (control)", name, record) for name, record in controls.items()
        }
    study, findings = Study(kind), Findings()
    findings.own_methods = {k: v.own_methods for k, v in records.items() if v.own_methods}
    is_general = study.look.is_one_chart  # it draws whatever the runs record
    for name, runs in experiments.items():
        if "fem" not in runs and not is_general:
            raise UserError(f"{kind} needs FEM, and the loop of {name!r} yields no `features`")
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN becomes "inconclusive"
        study.module.analyse(findings, **cast, **options)
    if not is_general:
        for name, methods in findings.own_methods.items():
            findings.remarks.append(f"{name} has its own {' and '.join(methods)}.")
        known = SHARED | by_name(*study.look.axes)
        for axis in {row[side] for row in findings.rows for side in ("x_name", "y_name")}:
            if axis not in known and not any(axis in runs for runs in experiments.values()):
                raise UserError(f"{kind}: {unknown('axis', axis, known)} Or add it to `LOOK.axes`.")
    return findings


def tagged(runs: xr.Dataset, name: str, first_id: int = 0) -> xr.Dataset:
    """The runs, with coordinates that stay attached to each variable and say which runs an estimate
    rests on.
    """
    if "experiment" in runs.variables:
        runs = runs.rename(experiment="parameter_experiment")
    method = json.loads(runs.attrs["training"]).get("method")
    ids = first_id + np.arange(runs.status.size).reshape(runs.status.shape)
    tags = {
        "experiment": name,
        RUN: (runs.status.dims, ids),
        TRAINED_BY: method or ("trainer", runs.trainer.values),
    }
    swept = [axis for axis in dimensions(runs) if axis not in ("loss", "n", "n_ratio")]
    carried = [name for name in ("status", "stuck", IS_BOUND) if name in runs]
    return runs.set_coords(carried).assign_coords(tags).assign_attrs(swept=swept)
