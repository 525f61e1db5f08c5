"""Theorem 5: rates by depth. Theorem 12: the staircase under the empirical loss."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join, with_slope
from adaptive_features.core.study import Role, Study
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import RATE_TOLERANCE, at_most
from adaptive_features.store.experiments import Experiment, Runs, Series, all_series
from adaptive_features.studies.common import controls, curves, diagonal_theory
from adaptive_features.studies.common.findings import Findings, setting

STUDY = Study(
    "Theorems 5 and 12: rates by depth, and FEM along training under the empirical loss. "
    "Look for depth to steepen the slope only where γ is small. Bounds have unknown constants, "
    "so they are scaled to the measurement.",
    main={"depth_helps": "Depth steepens the rate", "staircase": "FEM stays under a staircase"},
    roles={
        "rates": Role(
            "final FEM against n", models=("diagonal",), takes=lambda each, _: each.sweeps_n
        ),
        "paths": Role(
            "FEM along training", models=("diagonal",), takes=lambda each, _: each.resolves_time
        ),
    },
)


def analyse(findings: Findings, rates: list[Experiment], paths: list[Experiment]) -> None:
    for series in all_series(rates, "sequence", "empirical"):
        _add_rate(findings, series)
    for series in all_series(paths, "sequence", "empirical"):
        _add_path(findings, series)


def _title(series: Series) -> str:
    truth = (equation(key, getattr(series.model, key)) for key in ("p", "q", "gamma"))
    return join(f"{series.loss} loss", *truth, series.label("depth", "p", "q", "gamma"))


def _add_rate(findings: Findings, series: Series) -> None:
    model, final = series.model, series.stack("fem", -1)
    panel, label = findings.panel(_title(series), "n", "final_fem"), equation("depth", model.depth)
    slope = curves.add_rate(panel, series, final, label)
    bound = diagonal_theory.final_bound(model, series.n)
    curves.add_bound(panel, series.n, bound, final[0], with_slope(label, slope), "bound")
    diagonal_theory.claim_rates(findings, series)


def _staircase(runs: Runs, *, halvings: bool = False) -> Array:
    """The bound (32) as a function of t: signals of size δ are learned by log n/(δ b0^D).

    The theorem halves δ from step to step. Without `halvings`, this is the curve through the
    lower corners of those steps, which is the stricter bound.
    """
    model, n = runs.series.model, np.array(float(runs.n))
    unlearned = np.log(n) / (runs.time * model.initial_b(runs.n) ** model.depth)
    if halvings:
        unlearned = unlearned[-1] * 2 ** np.ceil(np.log2(unlearned / unlearned[-1]))
    floor = diagonal_theory.misalignment_term(model, n) + n ** (-model.p / (model.p + 1))
    return np.minimum(unlearned, 1) ** (2 * model.p / (model.p + 1)) + floor


def _add_path(findings: Findings, series: Series) -> None:
    runs, label = series.runs[-1], equation("depth", series.model.depth)
    panel = findings.panel(join(_title(series), runs.label), "time", "fem")
    curves.add_mean(panel, runs, "fem", label, "mean")
    panel.add(runs.time, runs["fem"][0], label, "seed 0", origin=runs)
    if series.loss == "sequence":
        diagonal_theory.claim_monotone(findings, runs)
        return
    # The least constant with which each run stays under the bound at all times.
    stairs = np.array([_staircase(each) for each in series.runs])[:, None]
    fem = series.stack("fem")
    constants = (fem / stairs).max(axis=-1)
    bound = constants[-1].mean() * _staircase(runs, halvings=True)
    shown = bound < 3 * runs["fem"][:, 0].mean()
    panel.add(runs.time[shown], bound[shown], label, "staircase (32)")
    findings.claim(
        "staircase",
        "Theorem 12",
        "FEM stays under the staircase (32) with a constant that does not grow with n: slope of "
        "the least such constant",
        lambda v: at_most(
            estimates.exponent(series.n, (v / stairs).max(axis=-1)), 0, RATE_TOLERANCE
        ),
        fem,
        {controls.UNTRAINED: fem[..., :1]},
        setting(series),
        met=diagonal_theory.meets_hypotheses(series),
    )
