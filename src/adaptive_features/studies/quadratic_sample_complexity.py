"""The poster's (3) and its first two findings: risk against n, by rank and correlation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, at_least, at_most
from adaptive_features.store.experiments import Experiment, Series, all_series, sweeps_over
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.quadratic_risks import (
    across_correlations,
    has_plateau,
    relative_excess,
    relative_plateau,
    relative_risk,
)

WINDOW = (0.22, 0.88)  # of n_c, over which (3) is fitted
SHOWN = 2.1  # the linear axis ends at this many n_c

STUDY = Study(
    "The poster's (3), fitted over 0.22 to 0.88 n_c with the plateau of (2). On the left, look "
    "for the points to follow the fit, before n_c and after it. On the right, the excess over the "
    "plateau ends on a 1/n tail, which is predicted without a fit.",
    roles={"experiments": Role(models=("quadratic",), losses=("empirical",))},
    main={
        "exponential": "The risk falls exponentially below n_c",
        "exponential_tail": "The same law holds beyond n_c",
    },
    axes=(
        Quantity("relative_excess", label=r"excess / $\mathrm{Var}\,f^*$"),
        Quantity("n_linear", label="samples $n$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for sweep in sweeps_over(all_series(experiments, "empirical"), "phi"):
        for series in sweep:
            _draw(findings, series)
        # A ragged grid would leave the correlations without common n.
        if all(np.array_equal(series.n, sweep[0].n) for series in sweep):
            _claims(findings, sweep)


def _window(series: Series) -> Array:
    low, high = (series.model.hard_threshold * bound for bound in WINDOW)
    return (series.n >= np.floor(low)) & (series.n <= high)


def fit_exponential(x: Array, risk: Array, plateau: Array) -> tuple[Array, Array]:
    """α and log A of A·exp(−αx) + plateau, by least squares on the log risk along its last axis.

    Gauss–Newton steps start from the line through the log excess.
    """
    slope, level = estimates.fit_line(x, np.log(risk - plateau[..., None]))
    for _ in range(12):
        log_excess = slope[..., None] * x + level[..., None]
        fitted = np.exp(log_excess) + plateau[..., None]
        share = np.maximum(np.exp(log_excess) / fitted, 1e-6)
        # Half a step, since a whole one can overshoot where the model fits badly.
        target, weights = log_excess + np.log(risk / fitted) / share / 2, share**2
        weights /= weights.sum(axis=-1, keepdims=True)
        centred = x - (weights @ x)[..., None]
        slope = np.vecdot(weights * centred, target) / np.vecdot(weights, centred**2)
        level = np.vecdot(weights, target) - slope * (weights @ x)
    return -slope, level


def _fitted(series: Series, risk: Array, plateau: Array, n: Array) -> Array:
    """(3) at these n, from runs of the shapes (…, n, runs) and (…, runs)."""
    inside, floor = _window(series), plateau.mean(axis=-1)
    rate, level = fit_exponential(series.n[inside], risk.mean(axis=-1)[..., inside], floor)
    return np.exp(level[..., None] - rate[..., None] * n) + floor[..., None]


def _draw(findings: Findings, series: Series) -> None:
    model, n, label = series.model, series.n, equation("phi", series.model.phi)
    title = join(equation("d", model.d), equation("r", model.r), series.label("phi", "r", "d"))
    risk, plateau = relative_risk(series), relative_plateau(series)
    whole = findings.panel(title, "n_linear", "relative_risk")
    for runs, values in zip(series.runs, risk, strict=True):
        if runs.n <= max(SHOWN * model.hard_threshold, n[0]):
            whole.add(runs.n, estimates.mean(values), label, mark="dots", origin=runs)
    if (inside := _window(series)).sum() > 1:
        dense = np.linspace(n[inside][0], n[n <= SHOWN * model.hard_threshold][-1], 40)
        fitted = _fitted(series, risk, plateau, dense)
        visible = fitted > np.nanmin(risk) / 10
        whole.add(dense[visible], fitted[visible], label, "fit of (3)")
    if has_plateau(series):
        whole.level(plateau.mean(), label, "plateau of (2)")

    above, last = findings.panel(title, "n", "relative_excess"), series.runs[-1]
    above.against_n(series, relative_excess(series), estimates.mean, label, "mean", "points")
    tail = (last["tail_constant"] / last["teacher_variance"]).mean()
    if tail > 0:
        beyond = n[n >= model.hard_threshold]
        above.add(beyond, tail / beyond, label, "predicted 1/n tail")
    for panel in (whole, above):
        panel.add(model.hard_threshold, np.nan, "", "n_c of (1)", mark="threshold")


def _claims(findings: Findings, sweep: list[Series]) -> None:
    """The data of each rule are the excess risks, of the shape (φ, n, runs)."""
    first = sweep[0]
    model, n, inside = first.model, first.n, _window(first)
    excess = np.array([relative_excess(series) for series in sweep])
    plateau = np.array([relative_plateau(series) for series in sweep])
    beyond = n > model.hard_threshold
    claim = partial(findings.claim, setting=across_correlations(sweep), met=model.is_low_rank)

    def follows_fit(floor: Array, where: Array) -> Callable[[Array], Judgement]:
        def misfits(values: Array, floor: Array) -> Array:
            risk = values + floor[..., None, :]
            misfit = np.log(risk.mean(axis=-1) / _fitted(first, risk, floor, n))
            return misfit[..., where].reshape(*misfit.shape[:-2], -1)

        def rule(values: Array) -> Judgement:
            factor = estimates.worst_factor(misfits, values, floor)
            return at_most(factor.only_if(inside.sum() >= estimates.MIN_POINTS), 2)

        return rule

    def rate_ratio(values: Array) -> Array:
        rates = estimates.fit_line(n[inside], np.log(values.mean(axis=-1))[..., inside])[0]
        return rates[..., -1] / rates[..., 0]

    def shallowest_tail(values: Array) -> Array:
        means = values[..., beyond, :].mean(axis=-1)
        return estimates.fit_line(np.log(n[beyond]), np.log(means))[0].max(axis=-1)

    def estimate(
        statistic: Callable[[Array], Array], values: Array, points: Array
    ) -> estimates.Estimate:
        return estimates.bootstrap(statistic, values).only_if(points.sum() >= estimates.MIN_POINTS)

    readings = (
        ("", "Poster, (3)", "The risk is A·exp(−αn) + plateau", plateau),
        ("excess_", "Ours", "The excess over the plateau is A·exp(−αn)", 0 * plateau),
    )
    for prefix, source, law, floor in readings if inside.sum() > 1 else ():
        start, end = np.flatnonzero(inside)[[0, -1]]
        step = excess[:, np.where(np.arange(len(n)) < end, start, -1)]
        claim(
            f"{prefix}exponential",
            source,
            f"{law} over 0.22 to 0.88 n_c: worst factor off the fit",
            follows_fit(floor, inside),
            excess,
            {"a hard threshold: no gain, and then all of it at once": step},
        )
        if beyond.any():
            claim(
                f"{prefix}exponential_tail",
                source,
                f"{law} beyond n_c too: worst factor off the same fit",
                follows_fit(floor, beyond),
                excess,
                {"a risk that stops falling before n_c": excess[:, np.minimum(range(len(n)), end)]},
            )
    if inside.sum() > 1 and len(sweep) > 1:
        claim(
            "teacher_sets_rate",
            "Poster, finding 1",
            "The teacher determines the decay: α at the highest φ over α at the lowest",
            lambda values: at_least(estimate(rate_ratio, values, inside), 1.1),
            excess,
            {"correlation with no effect": excess[[0, 0]]},
        )
    if beyond.sum() > 1 and has_plateau(first):
        claim(
            "saturates",
            "Poster, finding 2",
            "The risk saturates at the rank's plateau: shallowest slope of the excess beyond n_c",
            lambda values: at_most(estimate(shallowest_tail, values, beyond), -0.5),
            excess,
            {"a higher plateau, by the excess just beyond n_c": excess + excess[:, beyond][:, :1]},
        )
