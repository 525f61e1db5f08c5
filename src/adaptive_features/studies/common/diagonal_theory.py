"""What Theorems 4, 5 and 12 say of the diagonal model, and the claims that test it."""

from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.models.diagonal.diagonal_model import Diagonal
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import RATE_TOLERANCE, below, equals, usually
from adaptive_features.store.experiments import Runs, Series
from adaptive_features.studies.common import controls, curves
from adaptive_features.studies.common.findings import Findings, setting

NO_DEPTH = "depth with no effect"


def theorem(model: Diagonal) -> str:
    return "Theorem 5" if model.depth else "Theorem 4"


def meets_hypotheses(series: Series, *, rates: bool = False) -> bool:
    """Assumption 1, the theorem's b0, ε² ≍ 1/n, and a gradient flow that ends at t*."""
    model = series.model
    ends = all(np.isclose(runs.time[-1], model.default_time(runs.n)[1]) for runs in series.runs)
    fast_decay = model.gamma > (1 + model.p / model.q) / (model.depth + 2)
    as_stated = model.q > 1 and not model.cut_truth and model.b0 is None and model.eps2 is None
    return ends and as_stated and series.method == "flow" and (fast_decay or not rates)


def initial_rate(model: Diagonal, n: Array) -> Array:
    return n ** (-model.p / (model.p + model.q))


def misalignment_term(model: Diagonal, n: Array) -> Array:
    return n ** (1 / ((model.depth + 2) * model.gamma) - 1)


def final_bound(model: Diagonal, n: Array, logarithms: int = 3) -> Array:
    """Its power of log n is `logarithms`·p/(p+1). The proof gives 3, and 2 is printed."""
    minimax = (np.log(n) ** logarithms / n) ** (model.p / (model.p + 1))
    return curves.slowest(n, misalignment_term(model, n), minimax)


def claim_monotone(findings: Findings, runs: Runs, key: str = "monotone", note: str = "") -> None:
    if curves.resolves_time(runs.series):
        findings.claim(
            key,
            theorem(runs.series.model),
            f"FEM never rises up to t*{note}: share of runs",
            lambda fem: usually(never_rises(fem), runs.finished),
            runs["fem"],
            controls.with_a_rise(runs["fem"]),
            setting(runs.series, runs),
            met=meets_hypotheses(runs.series),
        )


def shallow_rival(series: Series) -> Series | None:
    """The same point at depth 0, where the theorems say that depth improves the rate."""
    model, shallow = series.model, series.point | {"depth": 0}
    if not model.depth or model.gamma >= (model.p + 1) / 2:
        return None
    rivals = series.experiment.series(series.loss)
    return next((e for e in rivals if e.point == shallow and np.array_equal(e.n, series.n)), None)


def claim_final_rate(findings: Findings, series: Series) -> None:
    """Once as the proof has it, and once as printed."""
    model, n, empirical = series.model, series.n, series.loss == "empirical"
    wrong = {controls.UNTRAINED: series.stack("fem", 0)}
    if rival := shallow_rival(series):
        wrong[NO_DEPTH] = rival.stack("fem", -1)
    # Theorem 12 prints n^s for every s > 0, with a constant that may hide any power of log n.
    printed = "no logarithm, and s = 0.05" if empirical else "the printed power 2p/(p+1) of log n"
    rows = {
        "final_rate": (3, "the power 3p/(p+1) of log n that the proof of Theorem 4 gives"),
        "final_rate_printed": (0 if empirical else 2, printed),
    }
    for key, (logarithms, reading) in rows.items():
        findings.claim(
            key,
            "Theorem 12" if empirical else theorem(model),
            f"FEM at t* falls at least as fast as the bound, with {reading}: slope",
            curves.rate_at_most(n, final_bound(model, n, logarithms), RATE_TOLERANCE),
            series.stack("fem", -1),
            wrong,
            setting(series),
            met=meets_hypotheses(series, rates=True),
        )


def claim_rates(findings: Findings, series: Series) -> None:
    model, n = series.model, series.n
    initial, final = series.stack("fem", 0), series.stack("fem", -1)
    source = "Theorem 12" if series.loss == "empirical" else theorem(model)
    claim = partial(
        findings.claim, setting=setting(series), met=meets_hypotheses(series, rates=True)
    )
    if series.loss != "empirical":
        predicted = curves.slope_of(n, initial_rate(model, n))
        claim(
            "initial_rate",
            source,
            "Initial FEM ≍ n^(−p/(p+q)): slope",
            lambda fem: equals(estimates.exponent(n, fem), predicted, RATE_TOLERANCE),
            initial,
            {
                "features aligned from the start (q = 1)": controls.with_slope(
                    n, initial, 1 / (model.p + 1) - 1
                )
            },
        )
    claim_final_rate(findings, series)
    logarithm = np.log(n)[:, None]
    claim(
        "improves",
        source,
        "Training gains more than a logarithm: slope of FEM(t*)·log n / FEM(0)",
        lambda fem: below(estimates.exponent(n, fem * logarithm / initial), 0),
        final,
        {"FEM(0)/log n": initial / logarithm, controls.UNTRAINED: initial},
    )
    if rival := shallow_rival(series):
        shallow = rival.stack("fem", -1)
        claim(
            "depth_helps",
            source,
            "Where the weights decay slowly, depth steepens the rate: slope of FEM(t*) over that "
            "at depth 0",
            lambda fem: below(estimates.exponent(n, fem / shallow), 0),
            final,
            {NO_DEPTH: shallow},
        )
