"""The poster's (1) and finding 4: the n from which half of the students recover their teacher (risk
below 1e-4 Var f*), over n_c, against the student's rank. n_c is the number of degrees of freedom of
a student of rank m* + 1. Look for the threshold to start on that count, and to level off where
Amelunxen, Lotz, McCoy and Tropp predict it for trace minimisation. For m* ≥ d there is one rank,
and the panel shows the share of runs that recover.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from adaptive_features.core.quantities import Quantity
from adaptive_features.models.quadratic.quadratic_model import Quadratic
from adaptive_features.models.quadratic.theory import (
    degrees_of_freedom,
    trace_minimisation_threshold,
)
from adaptive_features.statistics.crossings import critical_n
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import at_least, at_most, equals
from adaptive_features.studies.common import rates
from adaptive_features.studies.common.estimators import bootstrap, share
from adaptive_features.studies.common.findings import Findings, Panel
from adaptive_features.studies.common.labels import equation, join
from adaptive_features.studies.common.quadratic_risks import (
    LOW_CORRELATION,
    RECOVERED,
    Trained,
    relative_risk,
    variant_name,
)
from adaptive_features.studies.common.runs import each, finished, label, model_of
from adaptive_features.studies.study import Look

POSTER_WIDTH = 0.6  # m*/d of the poster's teacher
LEAST_GAP = 0.04  # between the two theories, in n_c, for one to be the other's rival
TRACE = "trace minimisation"

LOOK = Look(
    axes=(
        Quantity("spare_rank", label="$1 + r - m^*$"),
        Quantity("relative_n", label="$n / n_c$", scale="linear"),
        Quantity("relative_threshold", label="threshold / $n_c$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: Trained) -> None:
    teachers = defaultdict(list)
    for runs in each(experiments, keep="n", loss="empirical"):
        model = model_of(runs)
        size = equation("d", model.d), equation("m_star", model.m_star)
        others = label(runs, "d", "r", "r_ratio", "m_star")
        teachers[join(variant_name(runs), *size, others)].append(runs)
    for heading, students in teachers.items():
        is_wide = model_of(students[0]).m_star >= model_of(students[0]).d
        axes = ("relative_n", "recovery") if is_wide else ("spare_rank", "relative_threshold")
        panel = findings.panel(heading, *axes)
        for runs in sorted(students, key=lambda runs: model_of(runs).r):
            model, n = model_of(runs), rates.sizes(runs)
            recovered = relative_risk(runs) < RECOVERED
            half = bootstrap(partial(critical_n, n, rate=0.5), recovered, crossing=True)
            ratio = half.on_grid(n).over(model.hard_threshold).only_if(finished(runs).all())
            if model.is_below_teacher_rank:
                continue
            if is_wide:  # then only the full rank can recover
                panel.add(runs.n / model.hard_threshold, share(recovered), "measured", mark="dots")
            else:
                _add_threshold(panel, 1 + model.r - model.m_star, ratio, runs)
            _claims(findings, runs, ratio, join(heading, equation("r", model.r)))
        if is_wide:
            panel.add(1, np.nan, "", "n_c of (1)", mark="threshold")
        else:
            _add_theories(panel, model)


def _add_threshold(panel: Panel, spare: int, ratio: Estimate, runs: xr.Dataset) -> None:
    if 0 < ratio.value < np.inf:
        panel.add(spare, ratio, "measured", mark="dots")
    else:
        mark = "beyond" if ratio.value else "below"
        panel.add(spare, np.nan, "measured", "off the grid of n", mark=mark, runs=[runs])


def _add_theories(panel: Panel, model: Quadratic) -> None:
    least, predicted = model.m_star, _predicted(model)
    ranks = np.arange(least, model.d + 1)
    freedom = _degrees_of_freedom(model, ranks)
    is_shown = freedom < 2 * predicted - 1 + LEAST_GAP / 2
    panel.add(1 + ranks - least, freedom, "", "degrees of freedom", shown=is_shown)
    panel.level(predicted, "", TRACE)
    panel.add(np.nan, 1, "", "n_c of (1)", mark="threshold")


def _degrees_of_freedom(model: Quadratic, rank: Any) -> Any:
    """Over n_c."""
    return degrees_of_freedom(model.d, rank) / model.hard_threshold


def _predicted(model: Quadratic) -> float:
    return trace_minimisation_threshold(model.d, model.m_star) / model.hard_threshold


def _claims(findings: Findings, runs: xr.Dataset, ratio: Estimate, where: str) -> None:
    """The tolerance is half of the gap between the two theories."""
    model, measure = model_of(runs), "the n from which half recover, over n_c"
    is_noiseless, predicted = model.sigma == 0, _predicted(model)
    unknowns, gap = _degrees_of_freedom(model, min(model.m_star, model.d)), abs(predicted - 1)
    tolerance = np.floor(1000 * max(gap, LEAST_GAP) / 2) / 1000
    at_n_c, as_predicted = equals(ratio, 1, tolerance), equals(ratio, predicted, tolerance)
    trace = {TRACE: as_predicted} if gap >= LEAST_GAP else {}
    claim = partial(findings.claim, where=where, met=is_noiseless)

    # A grid that starts above a threshold could never show recovery below it.
    counting, smallest = {}, runs.n.values.min() / model.hard_threshold
    if smallest < unknowns < 1 - LEAST_GAP:
        counting["one sample for each unknown of the teacher"] = at_most(ratio, unknowns)
    if model.r == model.d and smallest < 1 - LEAST_GAP:
        statement = f"At full rank, at least n_c samples are needed: {measure}"
        needed = at_least(ratio, 1 - LEAST_GAP / 2)
        claim("necessary", "Poster, (1)", statement, needed, rival_theories=counting, pooled=True)
    if model.m_star >= model.d:
        claim("wide", "Poster, (1)", f"For m* ≥ d, the threshold is n_c: {measure}", at_n_c)
    elif np.isclose(model.m_star / model.d, POSTER_WIDTH, atol=0.05):
        if model.r in (model.m_star, model.m_star + 1, model.d):
            statement = f"At low correlation and high rank, the threshold is n_c: {measure}"
            met = is_noiseless and model.phi <= LOW_CORRELATION
            claim("enough", "Poster, finding 4", statement, at_n_c, rival_theories=trace, met=met)
    elif trace and model.r == model.d:
        statement = f"At full rank, recovery sets in where trace minimisation predicts: {measure}"
        rival = {"n_c of (1)": at_n_c}
        claim("trace_minimisation", "Ours", statement, as_predicted, rival_theories=rival)
    elif model.r == model.m_star + 1:
        statement = f"With one spare rank, a narrower teacher's threshold is n_c too: {measure}"
        claim("one_spare", "Ours", statement, at_n_c, rival_theories=trace)
