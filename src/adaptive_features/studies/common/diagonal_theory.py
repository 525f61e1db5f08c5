"""What Theorems 4, 5 and 12 say of the diagonal model, and the claims that test it."""

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.models.diagonal.diagonal_model import Diagonal
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import never_rises
from adaptive_features.statistics.verdicts import RATE_TOLERANCE, at_most, below, equals, usually
from adaptive_features.store.experiments import Series
from adaptive_features.studies.common import curves
from adaptive_features.studies.common.findings import Findings, setting


def theorem(model: Diagonal) -> str:
    return "Theorem 5" if model.depth else "Theorem 4"


def meets_hypotheses(series: Series, *, rates: bool = False) -> bool:
    """Assumption 1, the theorem's b0, ε² ≍ 1/n, and training that ends at t*."""
    model = series.model
    ends = all(np.isclose(runs.time[-1], model.default_time(runs.n)[1]) for runs in series.runs)
    fast_decay = model.gamma > (1 + model.p / model.q) / (model.depth + 2)
    as_stated = model.q > 1 and not model.cut_truth and model.b0 is None and model.eps2 is None
    return ends and as_stated and (fast_decay or not rates)


def initial_rate(model: Diagonal, n: Array) -> Array:
    return n ** (-model.p / (model.p + model.q))


def misalignment_term(model: Diagonal, n: Array) -> Array:
    return n ** (1 / ((model.depth + 2) * model.gamma) - 1)


def final_bound(model: Diagonal, n: Array) -> Array:
    """With the power 3p/(p+1) of log n that the proof gives; 2p/(p+1) is printed."""
    minimax = (np.log(n) ** 3 / n) ** (model.p / (model.p + 1))
    return curves.slowest(n, misalignment_term(model, n), minimax)


def claim_monotone(findings: Findings, series: Series) -> None:
    if curves.resolves_time(series):
        runs = series.runs[-1]
        findings.claim(
            "monotone",
            theorem(series.model),
            "FEM never rises up to t*: share of runs",
            usually(never_rises(runs["fem"]), runs.finished),
            setting(series, runs),
            met=meets_hypotheses(series),
        )


def claim_rates(findings: Findings, series: Series) -> None:
    model, n = series.model, series.n
    initial, final = series.stack("fem", 0), series.stack("fem", -1)
    initial_exponent = curves.slope_of(n, initial_rate(model, n))
    bound = curves.slope_of(n, final_bound(model, n))
    rows = {
        "initial_rate": (
            "Initial FEM ≍ n^(−p/(p+q)): slope",
            equals(estimates.exponent(n, initial), initial_exponent, RATE_TOLERANCE),
        ),
        "final_rate": (
            "FEM at t* falls at least as fast as the bound, logarithms included: slope",
            at_most(estimates.exponent(n, final), bound, RATE_TOLERANCE),
        ),
        "improves": (
            "FEM at t* is of smaller order than at the start: slope of their ratio",
            below(estimates.exponent(n, final / initial), 0),
        ),
    }
    source, met = theorem(model), meets_hypotheses(series, rates=True)
    if series.loss == "empirical":
        # Its n^s, for every s > 0, allows any power of log n. We allow that of Theorem 4.
        source = "Theorem 12"
        del rows["initial_rate"]
    for key, (text, judgement) in rows.items():
        findings.claim(key, source, text, judgement, setting(series), met=met)
