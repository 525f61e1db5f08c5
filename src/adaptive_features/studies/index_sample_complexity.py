"""Theorem 7 and Corollary 8: the samples that a single index needs, and the FEM that it reaches."""

from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join, with_slope
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import Generator, critical_n
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import DIMENSION_TOLERANCE, at_most
from adaptive_features.store.experiments import Experiment, Series, all_series, sweeps_over
from adaptive_features.studies.common import curves, index_theory
from adaptive_features.studies.common.findings import Findings, stacked

SUCCESS_RATE = 0.9


STUDY = Study(
    "Theorem 7 and Corollary 8: how often the direction is recovered (ρ² ≥ ½ at the end), the"
    " n from which 90% of runs recover it, and final FEM for smooth and rough links. Look for "
    "the critical n to grow far more slowly than the sufficient d^(2r₀).",
    main={
        "final_fem": "Final FEM has the predicted rate",
        "critical_n": "d^(2r₀) samples are enough",
    },
    untested=(
        "Corollary 8: the transition at n = d^(1+max(α,1/α)). It says which term of an upper bound "
        "is the larger, and their constants and logarithms are unknown.",
    ),
    roles={
        "critical": Role(
            "the critical n",
            models=("single_index",),
            losses=("sequence",),
            sweeps=("d",),
            takes=lambda each, _: "d" in each.swept,
        ),
        "smoothness": Role(
            "final FEM against n",
            models=("single_index",),
            losses=("sequence",),
            takes=lambda each, _: "d" not in each.swept,
        ),
    },
    columns=3,
    axes=(
        Quantity("critical_n", label="critical $n$"),
        Quantity("final_excess_fem", label="final excess FEM"),
    ),
)


def analyse(findings: Findings, critical: list[Experiment], smoothness: list[Experiment]) -> None:
    lower_row = Findings()
    for sweep in sweeps_over(all_series(critical, "sequence"), "d"):
        _add_recovery(findings, lower_row, sweep)
    findings.extend(lower_row)
    for series in all_series(smoothness, "sequence"):
        _add_final_fem(findings, series)


def _add_recovery(findings: Findings, lower_row: Findings, sweep: list[Series]) -> None:
    first = sweep[0]
    r0, d = first.model.information_exponent, np.array([s.model.d for s in sweep], dtype=float)
    name = join(equation("r0", r0), first.label("d", "r0"))
    successes = [(s.stack("status") == "ok") & ~s.stack("stuck") for s in sweep]
    panel = findings.panel(name, "n", "recovery")
    for series, recovered in zip(sweep, successes, strict=True):
        shares, label = estimates.share(recovered), equation("d", series.model.d)
        panel.add(series.n, shares, label, mark="points", origin=series.runs)
    panel.level(SUCCESS_RATE, "", "90%")

    critical = stacked(
        estimates.bootstrap(
            partial(critical_n, series.n, rate=SUCCESS_RATE), each, crossing=True
        ).on_grid(series.n)
        for series, each in zip(sweep, successes, strict=True)
    )

    def slope_against_d(*resampled: Array, rng: Generator = None) -> Array:
        each = [
            critical_n(s.n, r, SUCCESS_RATE, rng) for s, r in zip(sweep, resampled, strict=True)
        ]
        return estimates.fit_line(np.log(d), np.log(np.stack(each, axis=-1)))[0]

    slope = estimates.bootstrap(slope_against_d, *successes, crossing=True)
    slope = estimates.widen_for_fit(slope, d, critical.value)
    bracketed = np.isfinite(np.log(critical.value)).all()
    slope = slope.only_if(bracketed and all(series.all_finished for series in sweep))
    label, panel = with_slope(name, slope), lower_row.panel("critical n", "d", "critical_n")
    origins = [tuple(series.runs) for series in sweep]
    panel.add(d, critical, label, mark="points", origin=origins)
    curves.add_bound(panel, d, d ** (2 * r0), critical.value[0], label, "sufficient: d^(2r₀)")
    findings.claim(
        "critical_n",
        "Theorem 7",
        "n ≳ d^(2r₀) is enough: exponent of the n from which 90% of runs find the direction",
        lambda exponent: at_most(exponent, 2 * r0, DIMENSION_TOLERANCE),
        slope,
        {
            "a learner that needs d^(2r₀) times as many samples": Estimate(
                *np.add(slope[:3], 2 * r0)
            )._replace(decisive=slope.decisive)
        },
        join(first.experiment.name, name, f"d = {d[0]:g}…{d[-1]:g}"),
        met=first.model.start == "independent" and first.method == "flow",
    )


def _add_final_fem(findings: Findings, series: Series) -> None:
    model, n, alpha = series.model, series.n, index_theory.smoothness(series.model)
    alignment = (model.d / n) ** min(alpha, 1)
    link = n ** (1 / (alpha + 1) - 1)
    rates = {
        "fem": ("Corollary 8", curves.slowest(n, alignment, link)),
        "excess_fem": ("Theorem 7", alignment),
    }
    for name, (source, bound) in rates.items():
        values = series.stack(name, -1)
        panel = findings.panel(equation("d", model.d), "n", f"final_{name}")
        slope = curves.add_rate(panel, series, values, series.label(), robust=True)
        curves.add_bound(panel, n, bound, values[0], with_slope(series.label(), slope), source)
    index_theory.claim_final_excess(findings, series)
    text = "Final FEM ≲ (d/n)^min(α,1) log n + n^(−α/(α+1)): slope of the median"
    bound = curves.slowest(n, alignment * np.log(n), link)
    fem, wrong = series.stack("fem", -1), index_theory.at_half_the_rate(series, "fem", bound)
    index_theory.claim_rate(findings, series, "final_fem", "Corollary 8", text, fem, bound, wrong)
