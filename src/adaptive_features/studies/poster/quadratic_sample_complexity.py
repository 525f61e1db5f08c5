"""The poster's (3) beside two rivals: a power law with as many parameters, and our prediction,
which has none. Both laws are fitted below n_c. Each risk is over its own teacher's plateau of (2),
and a point is the geometric mean over teachers. Look at which curve the points follow, before n_c
and after it.
"""

from collections.abc import Callable

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics import estimates
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import Judgement, at_least, at_most, outdoes
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.estimators import bootstrap, geometric_mean, seeds_last
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.quadratic_risks import (
    Trained,
    add_hard_threshold,
    fit_exponential,
    has_plateau,
    predicted_risk,
    relative_plateau,
    relative_risk,
)
from adaptive_features.studies.common.runs import each, finished, label, model_of
from adaptive_features.studies.study import Look

WINDOW = (0.22, 0.88)  # of n_c: the poster's low-sample regime, as we read it
SHOWN = 2.1  # the axis ends at this many n_c

LOOK = Look(
    axes=(
        Quantity("risk_over_plateau", label="risk / plateau"),
        Quantity("n_linear", label="samples $n$", scale="linear"),
    ),
)


class Curve:
    """The final risks of one rank and one φ against n."""

    def __init__(self, runs: xr.Dataset) -> None:
        self.runs, self.model, self.n = runs, model_of(runs), rates.sizes(runs)
        # Plateaus differ by tens of percent between teachers, and would swamp the law.
        self.floor = 1.0 if has_plateau(runs) else 0.0
        self.unit = relative_plateau(runs) if has_plateau(runs) else xr.DataArray(1.0)
        self.risk = relative_risk(runs) / self.unit
        self.log_risk = np.log(seeds_last(self.risk))
        low, high = (self.model.hard_threshold * bound for bound in WINDOW)
        self.window = (self.n >= np.floor(low)) & (self.n <= high)

    def predicted(self, n: Array) -> tuple[Array, Array]:
        """The log risk of each teacher in a column, and the n at which it applies to all."""
        cell = self.runs.isel(n=-1)
        if not finished(cell).all():
            return np.full((len(n), cell.sizes["seed"]), np.nan), np.zeros(len(n), bool)
        risk, applies = predicted_risk(cell, n, for_a_mean=True)
        return np.log(risk.T / self.unit.values), np.asarray(applies.all(axis=0))

    def fitted(self, log_risk: Array, points: Array, n: Array, law: Callable[..., Array]) -> Array:
        """The log of A·exp(−α·law(n)) + plateau, fitted to the mean of `log_risk` at `points`."""
        risk = np.exp(log_risk.mean(axis=-1)[..., points])
        floor = np.full(risk.shape[:-1], self.floor)
        rate, level = fit_exponential(law(self.n[points]), risk, floor)
        return np.log(np.exp(level[..., None] - rate[..., None] * law(n)) + self.floor)

    def misfit(self, log_risk: Array, points: Array, law: Callable[..., Array]) -> Array:
        fitted = self.fitted(log_risk, points, self.n[points], law)
        return _root_mean_square(log_risk.mean(axis=-1)[..., points] - fitted)


LAWS: dict[str, Callable[..., Array]] = {"fit of (3)": np.asarray, "fit of a power law": np.log}


def analyse(findings: Findings, experiments: Trained) -> None:
    sweeps = list(each(experiments, keep=("phi", "n"), loss="empirical"))
    # A student that can represent its teacher has no plateau, and (3) is not about it.
    for sweep in list(filter(has_plateau, sweeps)) or sweeps:
        curves = [Curve(runs) for runs in each(sweep, keep="n")]
        for curve in curves:
            _draw(findings, curve)
            _claim_exponential(findings, curve)
            if has_plateau(sweep):
                _claim_prediction(findings, curve)
                _claim_saturates(findings, curve)
        if len(curves) > 1:
            _claim_teacher_sets_rate(findings, sweep, curves[0], curves[-1])


def _root_mean_square(values: Array) -> Array:
    return np.sqrt(np.mean(values**2, axis=-1))


def _draw(findings: Findings, curve: Curve) -> None:
    runs, model, n = curve.runs, curve.model, curve.n
    shown = {"d": model.d, "r": model.r, "phi": model.phi}
    heading = join(*(equation(*item) for item in shown.items()), label(runs, *shown))
    y_name = "risk_over_plateau" if curve.floor else "relative_risk"
    panel = findings.panel(heading, "n_linear", y_name)
    near = n <= max(SHOWN * model.hard_threshold, n[0])
    panel.add(runs.n[near], geometric_mean(curve.risk[near]), "trained", mark="dots")
    dense = np.linspace(n[curve.window.argmax()], n[near][-1], 80)
    for name, law in LAWS.items() if curve.window.sum() > 1 else ():
        fitted = np.exp(curve.fitted(curve.log_risk, curve.window, dense, law))
        panel.add(dense, fitted, name, shown=fitted > np.nanmin(curve.risk) / 10)
    if curve.floor:
        predicted, applies = curve.predicted(dense)
        panel.add(dense, np.exp(predicted.mean(axis=1)), "prediction", shown=applies)
        panel.level(1, "", "plateau of (2)")
    add_hard_threshold(panel, runs)


def _compare_misfits(
    misfits: Callable[..., tuple[Array, Array]], points: Array, *samples: Array
) -> tuple[Judgement, Judgement]:
    def with_difference(*resampled: Array) -> Array:
        own, rival = misfits(*resampled)
        return np.stack([own, rival, own - rival], axis=-1)

    found = estimates.bootstrap(with_difference, *samples)
    found = found.only_if(points.sum() >= estimates.MIN_POINTS)
    own, rival, difference = (
        Estimate(*ends, decisive=found.decisive) for ends in zip(*found[:3], strict=True)
    )
    return outdoes(own, rival, difference)


def _claim_exponential(findings: Findings, curve: Curve) -> None:
    if curve.window.sum() < 3:
        return

    def misfits(log_risk: Array) -> tuple[Array, Array]:
        exponential, power = (curve.misfit(log_risk, curve.window, law) for law in LAWS.values())
        return exponential, power

    own, rival = _compare_misfits(misfits, curve.window, curve.log_risk)
    findings.claim(
        "exponential",
        "Poster, (3)",
        "Below n_c, A·exp(−αn) + plateau fits better than a power law: r.m.s. misfit of log risk",
        own,
        curve.runs,
        rival_theories={"A·n^−α + plateau": rival},
        met=curve.model.is_low_rank,
    )


def _claim_prediction(findings: Findings, curve: Curve) -> None:
    """(3) is fitted anew to the very points at which the two are compared."""
    predicted, applies = curve.predicted(curve.n)
    if applies.sum() < 3:
        return

    def misfits(log_risk: Array, predicted: Array) -> tuple[Array, Array]:
        gaps = (log_risk - predicted).mean(axis=-1)[..., applies]
        return _root_mean_square(gaps), curve.misfit(log_risk, applies, np.asarray)

    own, rival = _compare_misfits(misfits, applies, curve.log_risk, predicted)
    findings.claim(
        "prediction",
        "Ours",
        "Where it applies, the prediction is closer than the best fit of (3): r.m.s. misfit of log "
        "risk",
        own,
        curve.runs,
        rival_theories={"the fit of (3)": rival},
    )


def _claim_saturates(findings: Findings, curve: Curve) -> None:
    """Over the last sizes beyond n_c, where a risk without a plateau would still fall."""
    places = np.flatnonzero(curve.n > curve.model.hard_threshold)[-estimates.MIN_POINTS :]
    if len(places) < 2:
        return
    last = curve.risk.isel(n=places)

    def slope(values: Array) -> Array:
        return estimates.log_slope(curve.n[places], np.exp(np.log(values).mean(axis=-1)))

    def vanishes(values: xr.DataArray) -> Judgement:
        return at_most(bootstrap(slope, values).only_if(len(places) == estimates.MIN_POINTS), -0.5)

    findings.claim(
        "saturates",
        "Poster, finding 2",
        "The risk levels off at the plateau of (2): slope of the excess, beyond n_c",
        vanishes(last - 1),
        curve.runs,
        rival_theories={"no plateau: the risk itself vanishes": vanishes(last)},
        met=curve.model.is_low_rank,
        pooled=True,
    )


def _claim_teacher_sets_rate(findings: Findings, sweep: xr.Dataset, *ends: Curve) -> None:
    if min(curve.window.sum() for curve in ends) < 2:
        return

    def rate_ratio(*log_risks: Array) -> Array:
        first, last = (
            fit_exponential(
                curve.n[curve.window],
                np.exp(log_risk.mean(axis=-1))[..., curve.window],
                np.full(log_risk.shape[:-2], curve.floor),
            )[0]
            for curve, log_risk in zip(ends, log_risks, strict=True)
        )
        return last / first

    ratio = estimates.bootstrap(rate_ratio, *(curve.log_risk for curve in ends))
    findings.claim(
        "teacher_sets_rate",
        "Poster, finding 1",
        "The teacher determines the decay: α at the highest φ over α at the lowest",
        at_least(ratio.only_if(ends[0].window.sum() >= estimates.MIN_POINTS), 1.1),
        sweep,
        met=ends[0].model.is_low_rank,
        pooled=True,
    )
