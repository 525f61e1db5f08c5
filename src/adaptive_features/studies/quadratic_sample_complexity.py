"""The poster's (3) and its first two findings: risk against n, by rank and correlation."""

from collections.abc import Callable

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


STUDY = Study(
    "The poster's (3): risk against n, with the plateau of (2), the exponential fit over 0.22"
    " to 0.88 n_c, the 1/n tail predicted without a fit, and n_c of (1).",
    roles={"experiments": Role(models=("quadratic",), losses=("empirical",))},
    axes=(Quantity("relative_excess", label=r"excess / $\mathrm{Var}\,f^*$"),),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    for sweep in sweeps_over(all_series(experiments, "empirical"), "phi"):
        # A ragged grid would leave the correlations without common n.
        common = all(np.array_equal(series.n, sweep[0].n) for series in sweep)
        for series in sweep:
            _draw(findings, series)
        if common:
            _claims(findings, sweep)


def _window(series: Series) -> Array:
    low, high = (series.model.hard_threshold * bound for bound in WINDOW)
    return (series.n >= np.floor(low)) & (series.n <= high)


def _fit(series: Series, excess: Array) -> tuple[Array, Array]:
    """α, and A·exp(−αn) at every n, from the logarithm of the mean excess within the window."""
    inside = _window(series)
    slope, intercept = estimates.fit_line(
        series.n[inside], np.log(excess.mean(axis=-1))[..., inside]
    )
    return -slope, np.exp(np.multiply.outer(slope, series.n) + np.asarray(intercept)[..., None])


def _draw(findings: Findings, series: Series) -> None:
    model, n = series.model, series.n
    title, label = (
        join(equation("r", model.r), series.label("phi", "r")),
        equation("phi", model.phi),
    )
    excess, plateau = relative_excess(series), estimates.complete(relative_plateau(series)).mean()
    whole = findings.panel(title, "n", "relative_risk")
    above = findings.panel(title, "n", "relative_excess")
    whole.against_n(series, relative_risk(series), estimates.mean, label, "mean")
    above.against_n(series, excess, estimates.mean, label, "mean")

    inside, beyond = _window(series), n >= model.hard_threshold
    if inside.sum() > 1:
        fitted = _fit(series, estimates.complete(excess))[1][inside]
        whole.add(n[inside], fitted + plateau, label, "fit of (3)")
        above.add(n[inside], fitted, label, "fit of (3)")
    if has_plateau(series):
        whole.level(plateau, label, "plateau of (2)")
    tail = estimates.complete(
        series.runs[-1]["tail_constant"] / series.runs[-1]["teacher_variance"]
    ).mean()
    if tail > 0:
        above.add(n[beyond], tail / n[beyond], label, "predicted 1/n tail")
    for panel in (whole, above):
        panel.add(model.hard_threshold, np.nan, "", "n_c of (1)", mark="threshold")


def _claims(findings: Findings, sweep: list[Series]) -> None:
    first = sweep[0]
    model, n, inside = first.model, first.n, _window(first)
    excess, beyond = (
        np.array([relative_excess(series) for series in sweep]),
        n > model.hard_threshold,
    )

    def worst_factor(values: Array, where: Array) -> Array:
        misfit = np.log(values.mean(axis=-1) / _fit(first, values)[1])
        return np.exp(np.abs(misfit[..., where]).max(axis=(-2, -1)))

    def rate_ratio(values: Array) -> Array:
        rates = _fit(first, values)[0]
        return rates[..., -1] / rates[..., 0]

    def shallowest_tail(values: Array) -> Array:
        means = values[..., beyond, :].mean(axis=-1)
        return estimates.fit_line(np.log(n[beyond]), np.log(means))[0].max(axis=-1)

    def claim(key: str, source: str, text: str, judgement: Judgement) -> None:
        where = across_correlations(sweep)
        findings.claim(key, f"Poster, {source}", text, judgement, where, met=model.is_low_rank)

    def estimate(statistic: Callable[[Array], Array], points: Array) -> estimates.Estimate:
        return estimates.bootstrap(statistic, excess).only_if(points.sum() >= estimates.MIN_POINTS)

    if inside.sum() > 1:
        text = "The excess risk is A·exp(−αn) over 0.22 to 0.88 n_c: worst factor off the fit"
        claim(
            "exponential",
            "(3)",
            text,
            at_most(estimate(lambda v: worst_factor(v, inside), inside), 2),
        )
    if inside.sum() > 1 and beyond.any():
        text = "The same exponential holds beyond n_c: worst factor off the fit"
        claim(
            "exponential_tail",
            "(3)",
            text,
            at_most(estimate(lambda v: worst_factor(v, beyond), inside), 2),
        )
    if inside.sum() > 1 and len(sweep) > 1:
        text = "The teacher determines the decay: α at the highest φ over α at the lowest"
        claim("teacher_sets_rate", "finding 1", text, at_least(estimate(rate_ratio, inside), 1.1))
    if beyond.sum() > 1 and has_plateau(first):
        text = "The risk saturates at the rank's plateau: shallowest slope of the excess beyond n_c"
        claim("saturates", "finding 2", text, at_most(estimate(shallowest_tail, beyond), -0.5))
