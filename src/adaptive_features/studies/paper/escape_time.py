"""Theorems 6 and 9: the time at which the alignment reaches ½, against d. Look for points that run
parallel to their bound, drawn through the first point.
"""

from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.verdicts import DIMENSION_TOLERANCE, Judgement
from adaptive_features.studies.common import index_theory, rates
from adaptive_features.studies.common.estimators import exponent, median
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join, with_slope
from adaptive_features.studies.common.runs import each, label, model_of
from adaptive_features.studies.study import Experiments, Look, Role

LOOK = Look(
    is_diagnostic=True,
    axes=(Quantity("escape_time", label="escape time"),),
)
AgainstD = Annotated[Experiments, Role("", index_theory.MODELS, ("population",), sweeps=("d",))]


def analyse(findings: Findings, experiments: AgainstD) -> None:
    for experiment in experiments.values():
        sweeps = list(each(experiment, keep=("d", "n"), loss="population"))
        by_exponent = {model_of(sweep).information_exponent: sweep for sweep in sweeps}
        for sweep in sweeps:
            _draw(findings, sweep)
            harder = [k for k in by_exponent if k > model_of(sweep).information_exponent]
            _claim(findings, sweep, by_exponent[min(harder)] if harder else None)


def _escape_times(sweep: xr.Dataset) -> xr.DataArray:
    """A run that never escapes counts as infinitely late, which a median can bear."""
    cells = (runs.isel(n=-1) for runs in each(sweep, keep="n"))
    return xr.concat(map(index_theory.escape_times, cells), "d", coords="all")


def _bound(sweep: xr.Dataset, information_exponent: int) -> Array:
    d = sweep.d.values.astype(float)
    return rates.slowest(d, np.log(d), d ** (information_exponent - 1.0))


def _name(sweep: xr.Dataset) -> str:
    symbol = "r0" if index_theory.is_single(sweep) else "m0"
    return join(equation(symbol, model_of(sweep).information_exponent), label(sweep, symbol))


def _draw(findings: Findings, sweep: xr.Dataset) -> None:
    times, d = _escape_times(sweep), sweep.d.values.astype(float)
    colour, medians = with_slope(_name(sweep), exponent(times, "d", np.median)), median(times)
    panel = findings.panel(sweep.attrs["title"], "d", "escape_time")
    panel.add(times.d, medians, colour, "median", mark="points")
    for late in d[np.isposinf(medians.value)]:
        panel.add(late, np.nan, colour, "median beyond the last time", mark="beyond")
    bound = _bound(sweep, model_of(sweep).information_exponent)
    rates.add_bound(panel, d, bound, medians.value, colour, "bound")


def _claim(findings: Findings, sweep: xr.Dataset, harder: xr.Dataset | None) -> None:
    """The rival is the next harder link."""
    own = model_of(sweep).information_exponent

    def meets_bound(runs: xr.Dataset, information_exponent: int) -> Judgement:
        bound = _bound(runs, information_exponent)
        return rates.rate_at_most(_escape_times(runs), "d", bound, DIMENSION_TOLERANCE, np.median)

    models = {}
    if harder is not None:
        models[f"the link with {_name(harder)}"] = meets_bound(harder, own)
    findings.claim(
        "escape_time",
        index_theory.theorem(sweep),
        "The escape time is ≲ log d + d^(exponent−1): slope of the median against d",
        meets_bound(sweep, own),
        sweep,
        rival_models=models,
        met=index_theory.in_regime(next(each(sweep))),
    )
