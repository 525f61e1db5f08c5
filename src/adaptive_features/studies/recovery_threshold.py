"""The poster's (1): the n from which a full-rank student recovers the teacher."""

from collections import defaultdict
from functools import partial

import numpy as np

from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.models.quadratic.theory import trace_minimisation_threshold
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import critical_n
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import at_least, at_most, equals
from adaptive_features.store.experiments import Experiment, Series, all_series
from adaptive_features.studies.common.findings import Findings, Panel, setting, stacked
from adaptive_features.studies.common.quadratic_risks import (
    LOW_CORRELATION,
    RECOVERED,
    SLOWER,
    THRESHOLD_TOLERANCE,
    relative_risk,
)

STUDY = Study(
    "The poster's (1): how often a full-rank student recovers the teacher (risk below 1e-4 "
    "Var f*), and the n from which half of the runs do. Look at whether that threshold follows "
    "n_c, or the rival prediction of trace minimisation where the two part.",
    roles={"experiments": Role(models=("quadratic",), losses=("empirical",))},
    main={"necessary": "n_c samples are necessary", "enough": "n_c samples are enough"},
    axes=(
        Quantity("relative_n", label="$n / n_c$", scale="linear"),
        Quantity("relative_threshold", label="threshold / $n_c$", scale="linear"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    found = {}
    for series in all_series(experiments, "empirical"):
        model, recovered = series.model, relative_risk(series) < RECOVERED
        panel = findings.panel(_title(series, "d"), "relative_n", "recovery")
        n_c = model.hard_threshold
        near = (series.n >= n_c / 2) & (series.n <= 2 * n_c)
        near |= ~near.any()
        origins = [runs for runs, shown in zip(series.runs, near, strict=True) if shown]
        shares, mark = estimates.share(recovered[near]), "curve" if near.sum() > 3 else "dots"
        panel.add(series.n[near] / n_c, shares, _width(series), mark=mark, origin=origins)
        panel.add(1, np.nan, "", "n_c of (1)", mark="threshold")
        half = estimates.bootstrap(
            partial(critical_n, series.n, rate=0.5), recovered, crossing=True
        )
        found[series] = half.on_grid(series.n).over(n_c).only_if(series.all_finished)
        _claims(findings, series, found[series])

    for x_name, other in (("width_ratio", "d"), ("d", "width_ratio")):
        groups: dict[tuple[str, str], list[Series]] = defaultdict(list)
        for series in found:
            label = equation("d", series.model.d) if other == "d" else _width(series)
            groups[_title(series), label].append(series)
        if x_name == "width_ratio" or len({series.model.d for series in found}) > 1:
            for (title, label), group in groups.items():
                panel = findings.panel(title, x_name, "relative_threshold")
                _add_thresholds(panel, {each: found[each] for each in group}, x_name, label)


def _title(series: Series, *keys: str) -> str:
    named = (equation(key, getattr(series.model, key)) for key in keys)
    return join(*named, series.label("d", "r", "m_star")) or "half of the runs recover"


def _width(series: Series) -> str:
    return equation("width_ratio", round(series.model.m_star / series.model.d, 3))


def _rival(series: Series) -> float:
    model = series.model
    return trace_minimisation_threshold(model.d, model.m_star) / model.hard_threshold


def _add_thresholds(panel: Panel, found: dict[Series, Estimate], x_name: str, label: str) -> None:
    x = {s: s.model.d if x_name == "d" else s.model.m_star / s.model.d for s in found}
    ordered = sorted(found, key=x.__getitem__)
    places, origins = [x[s] for s in ordered], [tuple(s.runs) for s in ordered]
    panel.add(
        places, stacked(found[s] for s in ordered), label, "measured", mark="dots", origin=origins
    )
    panel.add(places, np.array([_rival(s) for s in ordered]), label, "trace minimisation")
    panel.add(np.nan, 1, "", "n_c of (1)", mark="threshold")


def _claims(findings: Findings, series: Series, ratio: Estimate) -> None:
    model, rival, slower = series.model, _rival(series), {SLOWER: ratio.over(1 / 1.5)}
    full_rank = model.r == model.d and model.sigma == 0
    claim = partial(findings.claim, setting=setting(series), met=full_rank)
    measure = "the n from which half recover, over n_c"
    claim(
        "hard_threshold",
        "Poster, (1)",
        f"Perfect recovery sets in at n_c, so that it is both necessary and enough: {measure}",
        lambda found: equals(found, 1, THRESHOLD_TOLERANCE),
        ratio,
        slower,
    )
    claim(
        "necessary",
        "Poster, (1)",
        f"At least n_c samples are needed: {measure}",
        lambda found: at_least(found, 1 - THRESHOLD_TOLERANCE),
        ratio,
        {"a student that needs half the samples": ratio.over(2)},
    )
    claim(
        "enough",
        "Poster, finding 4",
        f"n_c samples are enough: {measure}",
        lambda found: at_most(found, 1, THRESHOLD_TOLERANCE),
        ratio,
        slower,
        met=full_rank and model.phi <= LOW_CORRELATION,
    )
    claim(
        "trace_minimisation",
        "Ours",
        "Recovery sets in where trace minimisation predicts: the n from which half recover, over "
        "that prediction",
        lambda found: equals(found.over(rival), 1, THRESHOLD_TOLERANCE),
        ratio,
        slower,
    )
