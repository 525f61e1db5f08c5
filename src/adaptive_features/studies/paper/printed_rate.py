"""Theorems 4, 5 and 12: FEM at the stopping time t* = c·n^((D+1)/(D+2))/√log n, over the printed
bound. A curve is the prediction without sampling, which is an upper bound on the mean FEM, and a
point is the mean of sampled runs. If the printed rate held, the solid curve would level off. The
one called longer trains on to 2·n^((D+1)/(D+2)), which is 2√n at D = 0. Last panel: the
prediction's gap to the runs closes as n grows.
"""

from functools import cache
from typing import Annotated

import numpy as np
import xarray as xr

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import Quantity
from adaptive_features.models.diagonal.diagonal_model import Diagonal
from adaptive_features.models.diagonal.prediction import ACCURACY, predict_fem
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import Judgement, at_most, best, between
from adaptive_features.studies.common import diagonal_theory, rates
from adaptive_features.studies.common.claims import UNTRAINED
from adaptive_features.studies.common.estimators import bootstrap, mean
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import each, final, loss_label, model_of, trainer_of
from adaptive_features.studies.study import BOTH, Experiments, Look, Role

LOOK = Look(
    columns=3,
    axes=(
        Quantity("over_printed", label="FEM / printed bound"),
        Quantity("digits", label=r"$\log_{10} n$"),
        Quantity("over_predicted", label="sampled / predicted FEM", scale="linear"),
    ),
)
DRAWN = 10.0 ** np.array([3, 4, 6, 8, 12, 16, 20, 30, 40])
JUDGED = 1e20, 1e40
CONSTANTS = (1, 2, 4, 8, 16)  # the theorems leave c open
MOST_GROWTH = 1.1  # between the judged n. One more power of log n gives 2^(p/(p+1))
CLOSE = 1.15  # a factor between the empirical runs and the prediction
NOT_CLOSING = "the runs do not show that their gap to the prediction closes"
LONGER = "training on to 2·n^((D+1)/(D+2))"


def analyse(
    findings: Findings, experiments: Annotated[Experiments, Role(models=("diagonal",))]
) -> None:
    drawn = set()
    for runs in each(experiments, keep="n", loss=BOTH):
        model, n = model_of(runs), rates.sizes(runs)
        depth, name = equation("depth", model.depth), equation("c", model.c)
        panel = findings.panel(
            join(depth, diagonal_theory.truth_label(runs, "depth", "c")), "digits", "over_printed"
        )
        fem = final(runs.fem)
        panel.add(
            np.log10(runs.n),
            mean(fem / xr.DataArray(_printed(model, n), dims="n")),
            loss_label(runs),
            mark="dots",
        )
        # The prediction is for the built-in truth and weights, under the plain flow.
        if {"truth", "weights"} & {*runs.attrs["own_methods"]} or trainer_of(runs) != "flow":
            continue
        model = model.model_copy(update={} if model.cut_truth else {"J": None, "tail": "auto"})
        if model not in drawn:
            drawn.add(model)
            panel.add(np.log10(DRAWN), _over_printed(model, DRAWN), "", f"t* for {name}")
            panel.add(np.log10(DRAWN), _over_printed(model, DRAWN, is_longer=True), "", "longer")
        times = np.broadcast_to(final(runs.time), n.shape)
        ratios = fem / xr.DataArray([*map(_predicted, [model] * len(n), n, times)], dims="n")
        gaps = findings.panel("the gap", "n", "over_predicted", tier=1)
        gaps.add(runs.n, mean(ratios), loss_label(runs), depth, mark="points")
        judge = _judge_rate if runs.loss.item() == "sequence" else _judge_empirical
        judge(findings, runs, model, ratios)


@cache
def _predicted(model: Diagonal, n: float, time: float) -> float:
    try:
        return float(predict_fem(model, n, time))
    except UserError:  # it is not accurate there, and a claim that needs it is inconclusive
        return np.nan


def _printed(model: Diagonal, n: Array) -> Array:
    return diagonal_theory.misalignment_term(model, n) + diagonal_theory.minimax_term(model, n, 2)


def _over_printed(model: Diagonal, sizes: Array, *, is_longer: bool = False) -> Array:
    longer = 2 * sizes ** ((model.depth + 1) / (model.depth + 2))
    times = longer if is_longer else [model.default_time(n)[1] for n in sizes]
    return np.array([*map(_predicted, [model] * len(sizes), sizes, times)]) / _printed(model, sizes)


def _judge_rate(
    findings: Findings, runs: xr.Dataset, model: Diagonal, ratios: xr.DataArray
) -> None:
    """The mean FEM at the judged n is taken to be as near the prediction as at the last sampled
    n. That counts only if the gap has been closing.
    """
    last = mean(ratios.isel(n=-1))
    closing = bootstrap(
        lambda a, b: b.mean(axis=-1) - a.mean(axis=-1), ratios.isel(n=0), ratios.isel(n=-1)
    )
    leeway = (1 + ACCURACY) / np.clip(float(last.low), 1e-9, 1)
    is_closing = last.decisive and bool(closing.low > 0)

    def is_bounded(c: float, *, is_longer: bool = False) -> Judgement:
        at_c = model.model_copy(update={"c": c})
        before, after = _over_printed(at_c, np.array(JUDGED), is_longer=is_longer)
        growth = after / before
        found = at_most(Estimate(growth, growth / leeway, growth * leeway, is_closing), MOST_GROWTH)
        return found._replace(reason="" if is_closing else NOT_CLOSING)

    at_t_star, longer = best(map(is_bounded, CONSTANTS)), is_bounded(model.c, is_longer=True)
    measure = "the growth of FEM over the printed bound, from n = 10²⁰ to 10⁴⁰"
    met = diagonal_theory.meets_hypotheses(runs, of_rates=True)
    findings.claim(
        "printed_rate",
        diagonal_theory.theorem(runs),
        f"FEM at t* has the printed rate, at the best c from 1 to 16: {measure}",
        at_t_star,
        runs,
        met=met,
    )
    findings.claim(
        "longer",
        "Ours",
        f"The printed rate holds after {LONGER}: {measure}",
        longer,
        runs,
        rival_theories={"stopping at t*": at_t_star}
        if model.gamma >= (model.p + 1) / (model.depth + 2)
        else {},
        met=met,
    )


def _judge_empirical(
    findings: Findings, runs: xr.Dataset, model: Diagonal, ratios: xr.DataArray
) -> None:
    cell = runs.isel(n=-1)
    untrained = final(cell.fem) / _predicted(model, cell.n.item(), 0)
    findings.claim(
        "follows",
        "Theorem 12",
        "Under the empirical loss, FEM at t* lies on the sequence model's curve: sampled over "
        "predicted",
        between(mean(ratios.isel(n=-1)), 1 / CLOSE, CLOSE),
        cell,
        rival_theories={UNTRAINED: between(mean(untrained), 1 / CLOSE, CLOSE)},
        met=diagonal_theory.meets_hypotheses(runs),
        weaker=True,
    )
