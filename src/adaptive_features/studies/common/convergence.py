"""Whether the laws under the two losses converge, for the predictors or for FEM."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics.energy import Resampled, counts_of
from adaptive_features.statistics.verdicts import Judgement, at_most, below, both
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.runs import counted, finished, like, title
from adaptive_features.studies.study import Controls

MARGIN = 0.01  # on S
WIDE_RANGE = 8  # the largest n over the smallest, below which a fall decides nothing
NOISIER = "the sequence loss at 2σ"
WORST = "at the worst time"
AXES = (
    Quantity("mean_distance", label="$D$, time average", scale="signed"),
    Quantity("relative_distance", label="$S = D$ / mean error", scale="signed"),
)


class Distance(NamedTuple):
    """From one model's law to that of the empirical runs, at one n."""

    n: int
    average: Resampled  # of D, over time
    relative: Resampled  # S: D over the mean error, on average or at the end if that is worse
    worst: Resampled  # that ratio at the time at which it is largest
    is_complete: bool  # whether every run finished


def _distance(path: Resampled, cells: Sequence[xr.Dataset], on: str) -> Distance:
    """The last of the `cells` behind the path of D is the empirical one."""
    cell = cells[-1]
    errors = np.sqrt(cell.risk) if on == "coefficients" else cell.fem
    errors = errors.values[counted(cell)].T
    # For coupled runs, these are the resamples of D.
    counts = counts_of(max(errors.shape[1], 1), np.random.default_rng(cell.n.item())).astype(float)
    means = counts @ errors.T / errors.shape[1] if errors.size else np.full((2, 1), np.nan)
    ratios = np.vstack([path.value / means[0], path.replicates / means[1:]])
    worse = np.maximum(ratios.mean(axis=1), ratios[:, -1])
    relative = Resampled(worse[0], worse[1:], path.runs)
    largest = ratios.max(axis=1)
    worst = Resampled(largest[0], largest[1:], path.runs)
    is_complete = all(finished(cell).all() for cell in cells)
    return Distance(cell.n.item(), path.time_average(), relative, worst, is_complete)


def _converges(path: list[Distance], which: str) -> Judgement:
    """A fall alone says little: at a wrong noise level S falls too, towards another limit."""
    first, last = path[0], path[-1]
    can_decide = last.n >= WIDE_RANGE * first.n and first.is_complete and last.is_complete
    before, after = getattr(first, which), getattr(last, which)
    is_small = at_most(after.estimate().only_if(can_decide), MARGIN)
    change = equivalence.ratio(after, before).only_if(can_decide)
    return both(is_small, below(change, 1), "its ratio to S at the smallest n")


def _measure(
    findings: Findings, pairs: list[equivalence.Pair], on: str, colour: str
) -> list[Distance]:
    found, heading = [], title(pairs[0][1])
    for pair in pairs:
        distance = _distance(equivalence.compare_cells(*pair, on).distance, pair, on)
        points = {"mean_distance": distance.average, "relative_distance": distance.relative}
        for tier, (name, point) in enumerate(points.items()):
            panel = findings.panel(heading, "n", name, tier)
            panel.add(distance.n, point.estimate(), colour, mark="points", runs=pair)
        panel.add(distance.n, distance.worst.estimate(), colour, WORST, mark="points", runs=pair)
        found.append(distance)
    return found


def judge(findings: Findings, pair: equivalence.Pair, controls: Controls, on: str) -> None:
    """Draw D and S against n, and judge whether the two laws converge."""
    sequence, empirical = pair
    noisier = like(sequence, controls[sequence.experiment.item()])
    assert noisier is not None
    pairs = equivalence.cell_pairs(sequence, empirical)
    real = _measure(findings, pairs, on, "sequence")
    wrong = _measure(findings, equivalence.cell_pairs(noisier, empirical), on, "sequence at 2σ")
    findings.panel(title(empirical), "n", "relative_distance", 1).level(MARGIN, "", "our margin")

    what = "the predictors" if on == "coefficients" else "FEM"
    for key, which, when in (("converges", "relative", "on average"), ("always", "worst", WORST)):
        findings.claim(
            key,
            equivalence.HYPOTHESIS,
            f"The distance between the laws of {what} under the two losses falls with n, to under "
            f"1% of the error itself {when}: S at the largest n",
            _converges(real, which),
            sequence,
            rival_models={NOISIER: _converges(wrong, which)},
            weaker=which == "relative",  # the hypothesis is about every time
        )
    if on == "coefficients" and (to_zero := equivalence.compare_with_zero(pairs[-1][1])):
        ratio = equivalence.ratio(real[-1].average, to_zero.time_average())
        findings.claim(
            "close",
            equivalence.HYPOTHESIS,
            "The two laws are far closer to each other than to zero: D(Seq, GD)/D(GD, 0), averaged "
            "over time",
            at_most(ratio.only_if(real[-1].is_complete), 0.05),
            sequence.isel(n=-1),
            pooled=True,
            weaker=True,
        )
