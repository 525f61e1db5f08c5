"""What Theorems 4, 5 and 12 say of the diagonal model, and the claims that test it."""

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.models.diagonal.diagonal_model import Diagonal
from adaptive_features.statistics.verdicts import (
    BOUND_TOLERANCE,
    RATE_TOLERANCE,
    Judgement,
    at_one_constant,
    equals,
)
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.claims import UNTRAINED
from adaptive_features.studies.common.estimators import exponent
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import Label, equation, join
from adaptive_features.studies.common.runs import (
    final,
    initial,
    label,
    model_of,
    trainer_of,
)


def theorem(runs: xr.Dataset) -> str:
    if runs.loss.item() == "empirical":
        return "Theorem 12"
    return "Theorem 5" if model_of(runs).depth else "Theorem 4"


def truth_label(runs: xr.Dataset, *without: str) -> Label:
    truth = ("p", "q", "gamma")
    model = model_of(runs)
    return join(
        *(equation(key, getattr(model, key)) for key in truth), label(runs, *truth, *without)
    )


def meets_hypotheses(runs: xr.Dataset, *, of_rates: bool = False) -> bool:
    """Assumption 1, the theorem's b0, ε² ≍ 1/n, and a gradient flow that ends at t*."""
    model = model_of(runs)
    t_star = [model.default_time(n)[1] for n in np.atleast_1d(runs.n).tolist()]
    ends = np.allclose(final(runs.time), t_star)
    fast_decay = model.gamma > (1 + model.p / model.q) / (model.depth + 2)
    as_stated = model.q > 1 and not model.cut_truth and model.b0 is None and model.eps2 is None
    return ends and as_stated and trainer_of(runs) == "flow" and (fast_decay or not of_rates)


def initial_rate(model: Diagonal, n: Array) -> Array:
    return n ** (-model.p / (model.p + model.q))


def misalignment_term(model: Diagonal, n: Array) -> Array:
    return n ** (1 / ((model.depth + 2) * model.gamma) - 1)


def minimax_term(model: Diagonal, n: Array, logarithms: int) -> Array:
    """Its power of log n is `logarithms`·p/(p+1). The proof gives 3, and 2 is printed."""
    return (np.log(n) ** logarithms / n) ** (model.p / (model.p + 1))


def final_bound(model: Diagonal, n: Array, logarithms: int = 3) -> Array:
    return rates.slowest(n, misalignment_term(model, n), minimax_term(model, n, logarithms))


def meets_bound(runs: xr.Dataset, fem: xr.DataArray, logarithms: int = 3) -> Judgement:
    bound = final_bound(model_of(runs), rates.sizes(runs), logarithms)
    return rates.rate_at_most(fem, "n", bound, BOUND_TOLERANCE)


def has_initial_rate(runs: xr.Dataset) -> Judgement:
    n = rates.sizes(runs)
    predicted = rates.slope_of(n, initial_rate(model_of(runs), n))
    return equals(exponent(initial(runs.fem)), predicted, RATE_TOLERANCE)


def claim_final_rate(findings: Findings, runs: xr.Dataset, *, pooled: bool = False) -> None:
    judgement, met = meets_bound(runs, final(runs.fem)), meets_hypotheses(runs, of_rates=True)
    findings.claim(
        "final_rate",
        theorem(runs),
        "FEM at t* falls as fast as the bound with the proof's larger power of log n: slope",
        at_one_constant(judgement) if met else judgement,
        runs,
        rival_models={UNTRAINED: meets_bound(runs, initial(runs.fem))},
        met=met,
        pooled=pooled,
        weaker=True,
    )
