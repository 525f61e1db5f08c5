"""What rank costs: the poster's (2), its last two findings, and its first question."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation, join
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.questions.sample_complexity import estimate_samples, samples_needed
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import Generator
from adaptive_features.statistics.verdicts import at_most, below, equals
from adaptive_features.store.experiments import Experiment, Series, all_series, sweeps_over
from adaptive_features.studies.common.findings import Findings, Panel, setting, stacked
from adaptive_features.studies.common.quadratic_risks import (
    LOW_CORRELATION,
    RECOVERED,
    SLOWER,
    THRESHOLD_TOLERANCE,
    across_correlations,
    has_plateau,
    relative_plateau,
    relative_risk,
)

NEAR_PLATEAU = 0.1  # relative risk above the plateau that counts as having arrived


STUDY = Study(
    "What rank costs: the plateau beside (2), the samples needed for a target risk, and training "
    "at a low rank beside compressing a trained full-rank student. Look for the samples needed to "
    "fall with φ at a common target, but hardly at twice a teacher's own plateau. In the last "
    "panels, a ratio above 1 means that compressing afterwards is better.",
    main={
        "optimal_student": "The plateau is that of (2)",
        "correlation_helps_same_target": "Correlation saves samples",
    },
    roles={
        "plateau": Role(
            "the plateaus",
            models=("quadratic",),
            losses=("population",),
            sweeps=("r",),
            takes=lambda each, _: "population" in each.losses,
        ),
        "trained": Role(
            "the samples needed",
            models=("quadratic",),
            losses=("empirical",),
            sweeps=("r",),
            takes=lambda each, _: "empirical" in each.losses,
        ),
    },
    axes=(
        Quantity("samples_needed", label="samples needed"),
        Quantity("compression_ratio", label="risk: trained / compressed"),
    ),
    options={"target": Annotated[float, Field(gt=0)]},
)


def analyse(
    findings: Findings, plateau: list[Experiment], trained: list[Experiment], target: float = 0.3
) -> None:
    for sweep in sweeps_over(all_series(plateau, "population"), "r"):
        _add_plateau(findings, sweep)
    students = all_series(trained, "empirical")
    title = f"target: risk {target:g} Var f*"
    for key, other in (("r", "phi"), ("phi", "r")):
        for sweep in sweeps_over(students, key):
            label = join(
                equation(other, getattr(sweep[0].model, other)), sweep[0].label("phi", "r")
            )
            panel = findings.panel(title, key, "samples_needed")
            _add_samples(panel, sweep, key, [target] * len(sweep), label)
    for sweep in sweeps_over(students, "phi"):
        if has_plateau(sweep[0]):
            own = [2 * relative_plateau(series).mean() for series in sweep]
            panel = findings.panel("target: twice the own plateau", "phi", "samples_needed")
            _add_samples(panel, sweep, "phi", own, sweep[0].label("phi"))
        if len(sweep) > 1:
            _claim_correlation_helps(findings, sweep)
    for sweep in sweeps_over(students, "r"):
        _add_compression(findings, sweep)
        if sweep[0].model.phi == min(series.model.phi for series in students):
            _claim_hard_threshold(findings, sweep)


def _add_plateau(findings: Findings, sweep: list[Series]) -> None:
    sweep = list(filter(has_plateau, sweep))
    if not sweep:
        return
    ranks, label = [series.model.r for series in sweep], sweep[0].label("r")
    reached = np.array([relative_risk(series)[-1] for series in sweep])
    predicted = np.array([relative_plateau(series) for series in sweep])
    panel = findings.panel("plateau", "r", "relative_risk")
    origins = [series.runs[-1] for series in sweep]
    panel.add(
        ranks,
        estimates.mean(reached),
        label,
        "trained",
        mark="dots",
        origin=origins,
    )
    panel.add(ranks, predicted.mean(axis=1), label, "equation (2)")
    settled = all(
        np.isin(runs["stop_reason"], ("stationary", "converged")).all() for runs in origins
    )
    rests = [runs["teacher_spectrum"][:, rank:] for runs, rank in zip(origins, ranks, strict=True)]
    truncated = np.array([2 * np.vecdot(rest, rest) + rest.sum(axis=1) ** 2 for rest in rests])
    findings.claim(
        "optimal_student",
        "Poster, (2)",
        "Training on the population loss ends at the risk of (2): mean of each run's worst "
        "relative gap",
        lambda risk: at_most(
            estimates.mean(np.abs(risk / predicted - 1).max(axis=0)).positive().only_if(settled),
            0.01,
        ),
        reached,
        {
            "the teacher cut to rank r, without the shift": truncated
            / origins[0]["teacher_variance"]
        },
        join(sweep[0].experiment.name, label, f"r = {ranks[0]}…{ranks[-1]}"),
    )


def _add_samples(
    panel: Panel, sweep: list[Series], key: str, targets: list[float], label: str
) -> None:
    found = [
        estimate_samples(series.n, relative_risk(series), relative_plateau(series), target)
        for series, target in zip(sweep, targets, strict=True)
    ]
    x = [getattr(series.model, key) for series in sweep]
    needed = stacked(estimates.Estimate(*each[:3]) for each in found)
    panel.add(x, needed, label, mark="points", origin=[tuple(series.runs) for series in sweep])
    for position, each in zip(x, found, strict=True):
        if each.n in (0, np.inf):
            panel.add(position, np.nan, label, each.status, mark="beyond" if each.n else "below")
    panel.add(np.nan, sweep[0].model.hard_threshold, "", "n_c of (1)", mark="threshold")


def _add_compression(findings: Findings, sweep: list[Series]) -> None:
    """Each low rank, trained as such, beside the full-rank student cut to that rank."""
    full = sweep[-1]
    if full.model.r < min(full.model.d, full.model.neurons):
        return
    panel = findings.panel(
        join("trained low or compressed", full.label("r")), "n", "compression_ratio"
    )
    for series in (each for each in sweep[:-1] if np.array_equal(each.n, full.n)):
        for name, line in (("shifted_risk", "cut, and shifted by (2)"), ("truncated_risk", "cut")):
            risks = [series.stack("risk", -1), full.stack(name, series.model.r - 1)]
            ratio = estimates.bootstrap(
                lambda v: v[..., 0, :, :].mean(axis=-1) / v[..., 1, :, :].mean(axis=-1),
                np.array(risks) / full.stack("teacher_variance"),
            )
            origins = list(zip(series.runs, full.runs, strict=True))
            panel.add(
                full.n,
                ratio.positive(),
                equation("r", series.model.r),
                line,
                mark="whiskers",
                origin=list(origins),
            )
    panel.level(1, "", "equal")


def _claim_correlation_helps(findings: Findings, sweep: list[Series]) -> None:
    low, high = sweep[0], sweep[-1]
    samples = relative_risk(low), relative_plateau(low), relative_risk(high), relative_plateau(high)

    def needed(*resampled: Array, own_plateau: bool, rng: Generator = None) -> Array:
        """The ratio of the samples needed, and its least and greatest value off the grids."""
        low_risk, low_plateau, high_risk, high_plateau = resampled
        target = high_target = low_plateau.mean(axis=-1) + NEAR_PLATEAU
        if own_plateau:
            target, high_target = 2 * low_plateau.mean(axis=-1), 2 * high_plateau.mean(axis=-1)
        top = samples_needed(high.n, high_risk, high_target, rng)
        bottom = samples_needed(low.n, low_risk, target, rng)
        nearest = np.clip(top, *high.n[[0, -1]]) / np.clip(bottom, *low.n[[0, -1]])
        least = np.minimum(top, high.n[-1]) / np.maximum(bottom, low.n[0])
        most = np.maximum(top, high.n[0]) / np.minimum(bottom, low.n[-1])
        return np.stack([nearest, least, most], axis=-1)

    goals = {
        "same_target": f"a common target, {NEAR_PLATEAU:g} Var f* above the lowest φ's plateau"
    }
    if has_plateau(low):
        goals["own_plateau"] = "twice each φ's own plateau"
    for key, goal in goals.items():
        statistic = partial(needed, own_plateau=key == "own_plateau")
        found = estimates.bootstrap(statistic, *samples, crossing=True).positive()
        ratio = estimates.Estimate(found.value[0], found.low[1], found.high[2], found.decisive)
        inverse = ratio._replace(value=1 / ratio.value, low=1 / ratio.high, high=1 / ratio.low)
        findings.claim(
            f"correlation_helps_{key}",
            "Poster, finding 3",
            f"Correlation reduces the samples needed for {goal}: "
            "n at the highest φ over n at the lowest",
            lambda estimate: below(estimate, 1),
            ratio,
            {"correlation that costs samples: the two teachers swapped": inverse},
            across_correlations(sweep),
            met=low.model.is_low_rank,
        )


def _claim_hard_threshold(findings: Findings, sweep: list[Series]) -> None:
    """At the highest rank, and at the highest low one. A high rank can represent the teacher."""
    low_ranks = [series for series in sweep if series.model.is_low_rank]
    for series in dict.fromkeys([*low_ranks[-1:], sweep[-1]]):
        exact, model = not has_plateau(series), series.model

        def needed(
            risk: Array, plateau: Array, series: Series = series, rng: Generator = None
        ) -> Array:
            target = 2 * plateau.mean(axis=-1) if has_plateau(series) else RECOVERED
            return samples_needed(series.n, risk, target, rng)

        goal = f"risk {RECOVERED:g} Var f*" if exact else "twice the plateau"
        samples = relative_risk(series), relative_plateau(series)
        found = estimates.bootstrap(needed, *samples, crossing=True).on_grid(series.n)
        ratio = found.over(model.hard_threshold)
        findings.claim(
            "hard_threshold",
            "Poster, finding 4",
            f"At low correlation and high rank, n_c samples are needed: n for {goal}, over n_c",
            lambda estimate: equals(estimate, 1, THRESHOLD_TOLERANCE),
            ratio,
            {SLOWER: ratio.over(1 / 1.5)},
            setting(series),
            met=exact and model.phi <= LOW_CORRELATION and model.sigma == 0,
        )
