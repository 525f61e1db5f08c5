"""What Theorems 6 to 10 say of the index models."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.models.directional.index import IndexModel
from adaptive_features.models.directional.index_flow import RECOVERED
from adaptive_features.statistics.crossings import first_drop
from adaptive_features.statistics.verdicts import RATE_TOLERANCE
from adaptive_features.store.experiments import Runs, Series
from adaptive_features.studies.common import controls, curves
from adaptive_features.studies.common.findings import Findings, setting


def theorem(series: Series) -> str:
    population = series.loss == "population"
    if series.experiment.model_name == "single_index":
        return "Theorem 6" if population else "Theorem 7"
    return "Theorem 9" if population else "Theorem 10"


def in_regime(series: Series) -> Array:
    """At each n: a uniform start and, with noise, n > d^(2r₀), or d^(2m₀+1) for several indices."""
    model = series.model
    power = 2 * model.information_exponent + (series.experiment.model_name == "multi_index")
    enough = (series.n > float(model.d) ** power) | (series.loss == "population")
    return enough & (model.start == "independent" and series.method == "flow")


def judged_sizes(series: Series) -> Array:
    """The n inside the theorem's regime, or all of them if there is none."""
    inside = in_regime(series)
    return inside if inside.any() else ~inside


def escape_bound(model: IndexModel, d: Array) -> Array:
    return curves.slowest(d, np.log(d), d ** (model.information_exponent - 1.0))


def escape_times(runs: Runs) -> Array:
    """When each run's alignment first reaches ½; infinite if it never does."""
    return np.exp(first_drop(np.log(runs.time[1:]), -runs["alignment"][:, 1:], -RECOVERED))


def noise_floor(model: IndexModel, n: float) -> float:
    """σ²/n for each of the p(d−p) directions in which the subspace can tilt."""
    return model.sigma**2 * model.directions * (model.d - model.directions) / n


def smoothness(model: IndexModel) -> float:
    """α of Assumptions 3 and 6. A link of finite degree meets them for every α."""
    return model.alpha if getattr(model, "infinite_link", False) else np.inf


def claim_rate(
    findings: Findings,
    series: Series,
    key: str,
    source: str,
    text: str,
    values: Array,
    bound: Array,
    wrong: dict[str, Array],
) -> None:
    """The median of `values` grows with n no faster than `bound`, inside the theorem's regime."""
    judged = judged_sizes(series)
    rule = curves.rate_at_most(series.n[judged], bound[judged], RATE_TOLERANCE, np.median)
    where, met = setting(series), in_regime(series).any()
    findings.claim(key, source, text, lambda v: rule(v[judged]), values, wrong, where, met=met)


def at_half_the_rate(series: Series, name: str, bound: Array) -> dict[str, Array]:
    slower = controls.with_slope(
        series.n, series.stack(name, -1), curves.slope_of(series.n, bound) / 2
    )
    return {"half the predicted rate": slower, controls.UNTRAINED: series.stack(name, 0)}


def claim_final_excess(findings: Findings, series: Series) -> None:
    bound = (series.model.d / series.n) ** min(smoothness(series.model), 1) * np.log(series.n)
    text = "Final excess FEM ≲ (d/n)^min(α,1), up to one logarithm: slope of the median"
    excess, wrong = series.stack("excess_fem", -1), at_half_the_rate(series, "excess_fem", bound)
    claim_rate(findings, series, "final_excess", theorem(series), text, excess, bound, wrong)
