"""Does FEM say how good a representation is? The first panels show FEM by layer along training,
beside the network's own score. With `save: [probes]`, the others judge each layer at each recorded
time by the held-out risk of a ridge probe on n samples. Look for FEM to pass through the probe's
risk, and at how closely and in what order it and its rivals give that risk.
"""

from typing import Annotated

import numpy as np
import xarray as xr
from scipy.stats import kendalltau

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import Quantity
from adaptive_features.simulation.outline import Outline
from adaptive_features.statistics import estimates
from adaptive_features.statistics.verdicts import Judgement, above, at_most, below
from adaptive_features.studies.common.charts import estimate_recorded
from adaptive_features.studies.common.estimators import mean, seeds_last
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.runs import each, label, model_of, n_label
from adaptive_features.studies.study import Experiments, Look, Role

TRACKING = 1.5  # the factor within which a score counts as giving the probe's risk
SHOWN_SETS = 4
PREDICTIONS = {"probe_fem": "FEM", "eigenlearning": "eigenlearning"}
SCORES = {"logme": "LogME", "kernel_alignment": "kernel alignment"}  # for which higher is better

LOOK = Look(
    columns=3,
    axes=(
        Quantity("score_ratio", label="score / probe's risk", scale="linear"),
        Quantity("kendall", label="Kendall's $\\tau$ with the risk", scale="linear"),
    ),
)


def check(experiments: list[Outline]) -> None:
    if len({experiment.runs for experiment in experiments if "probes" in experiment.save}) > 1:
        raise UserError(
            "the scores are compared seed by seed, so give all experiments the same `runs`"
        )


def analyse(
    findings: Findings, experiments: Annotated[Experiments, Role(losses=("empirical",))]
) -> None:
    sets: list[xr.Dataset] = []  # of features: one layer of one setting, at one time
    finals: dict[str, xr.Dataset] = {}
    networks: set[tuple[str, str]] = set()
    for runs in each(experiments, keep="n", loss="empirical"):
        cell = runs.isel(n=-1)
        steps = np.flatnonzero(np.isfinite(cell.fem).any("seed"))
        if len(steps) > 1:
            network = cell.experiment.item(), label(cell, "layer")
            _add_training(findings, cell, is_first_layer=network not in networks)
            networks.add(network)
        if "probe_risk" in cell and len(steps):
            cell = cell.dropna("probe_n", how="all", subset=["probe_risk"])
            sets += [cell.isel(step=step) for step in steps]
            finals[_name(cell, with_experiment=len(experiments) > 1)] = sets[-1]
    if sets and sets[0].sizes["probe_n"]:
        _add_learning_curves(findings, finals)
        _judge(findings, sets, join(*experiments))


def _name(cell: xr.Dataset, *, with_experiment: bool = False) -> str:
    layer = cell.layer.item() if "layer" in cell.coords else ""
    return join(cell.attrs["title"] if with_experiment else "", label(cell, "layer"), layer)


def _add_training(findings: Findings, cell: xr.Dataset, *, is_first_layer: bool) -> None:
    heading, score = (
        join(cell.attrs["title"], n_label(cell)),
        "accuracy" if "accuracy" in cell else "risk",
    )
    fem, shown = estimate_recorded(findings, cell, "fem")
    findings.panel(heading, "time", "fem").add(cell.time, fem, _name(cell), shown=shown)
    if is_first_layer:
        findings.panel(heading, "time", score).add(
            cell.time, mean(cell[score]), label(cell, "layer")
        )
    if not getattr(model_of(cell), "frozen", False):
        first, last = np.flatnonzero(shown)[[0, -1]]
        gain = mean(cell.fem.isel(step=last) / cell.fem.isel(step=first))
        statement = "Training lowers the FEM of the features: mean of final over initial"
        findings.claim("fem_falls", "Ours", statement, below(gain, 1), cell)


def _add_learning_curves(findings: Findings, finals: dict[str, xr.Dataset]) -> None:
    """Draw the risk against n for the best and the worst trained features, and for some between
    them.
    """
    ranked = sorted(finals, key=lambda name: finals[name].probe_risk.values.mean())
    panel = findings.panel("after training", "probe_n", "error", tier=1)
    shown = {ranked[round(index)] for index in np.linspace(0, len(ranked) - 1, SHOWN_SETS)}
    for name, one in finals.items():
        if name in shown:
            panel.add(one.probe_n, mean(one.probe_fem), name, "FEM")
            panel.add(one.probe_n, mean(one.probe_risk), name, "ridge probe", mark="dots")


def _judge(findings: Findings, sets: list[xr.Dataset], where: str) -> None:
    sizes = sets[0].probe_n
    for one in sets:
        sizes = sizes[np.isin(sizes, one.probe_n)]

    def gathered(name: str) -> Array:
        """One variable of all sets of features, in the shape (n, sets, runs)."""
        values = (
            one[name].broadcast_like(one.probe_risk).sel(probe_n=sizes.values) for one in sets
        )
        return np.stack([seeds_last(each) for each in values], axis=1)

    risk, where = gathered("probe_risk"), join(where, f"{len(sets)} sets of features")
    heading, sizes = f"all {len(sets)} sets of features", sizes.reset_coords(drop=True)
    scatter = findings.panel(heading, "probe_risk", "probe_fem", tier=1)
    for index, n in enumerate(sizes.values):
        x, y = estimates.mean(risk[index]), estimates.mean(gathered("probe_fem")[index])
        scatter.add(
            x.value, y, equation("n", n), mark="dots", runs=sets, x_low=x.low, x_high=x.high
        )
    ends = [risk.mean(axis=-1).min(), risk.mean(axis=-1).max()]
    scatter.add(ends, ends, "", "equal")

    ratios, gaps = findings.panel(heading, "probe_n", "score_ratio", tier=1), {}
    for name, colour in PREDICTIONS.items():
        logarithms = np.log(gathered(name) / risk)
        ratios.add(
            sizes, estimates.mean(np.exp(logarithms.mean(axis=1))), colour, mark="points", runs=sets
        )
        gaps[colour] = np.abs(logarithms).mean(axis=(0, 1))
    ratios.level(1, "", "equal")

    order, taus = findings.panel(heading, "probe_n", "kendall", tier=1), {}
    for name, colour in (PREDICTIONS | SCORES).items() if len(sets) > 2 else ():
        score = -gathered(name) if name in SCORES else gathered(name)
        taus[colour] = kendalltau(score, risk, axis=1).statistic
        order.add(sizes, estimates.mean(taus[colour]), colour, mark="points", runs=sets)

    def tracks(score: Array) -> Judgement:
        def log_ratios(top: Array, bottom: Array) -> Array:
            return np.log(top.mean(axis=-1) / bottom.mean(axis=-1))

        return at_most(
            estimates.worst_factor(log_ratios, np.vstack(list(score)), np.vstack(list(risk))),
            TRACKING,
        )

    statement = (
        "FEM gives the ridge probe's risk, for all features and n: largest factor between their "
        "means"
    )
    findings.claim(
        "tracks",
        "Ours",
        statement,
        tracks(gathered("probe_fem")),
        where,
    )
    statement = (
        "FEM is closer to the probe's risk than eigenlearning: difference of mean |log ratio|"
    )
    findings.claim(
        "closer",
        "Ours",
        statement,
        below(estimates.mean(gaps["FEM"] - gaps["eigenlearning"]), 0),
        where,
    )
    for rival in (name for name in taus if name != "FEM"):
        gain = estimates.mean((taus["FEM"] - taus[rival]).mean(axis=0))
        statement = f"FEM ranks the features better than {rival}: mean difference of Kendall's τ"
        findings.claim(
            f"ranks_beside_{rival.replace(' ', '_')}", "Ours", statement, above(gain, 0), where
        )
