"""Theorems 6, 7, 9 and 10: the three phases of learning a direction."""

from collections.abc import Callable
from functools import partial

import numpy as np

from adaptive_features.core.arrays import Array
from adaptive_features.core.labels import equation
from adaptive_features.core.quantities import Quantity
from adaptive_features.core.study import Role, Study
from adaptive_features.models.directional.index_flow import RECOVERED
from adaptive_features.statistics import estimates
from adaptive_features.statistics.crossings import first_drop, never_rises
from adaptive_features.statistics.verdicts import Judgement, always, usually
from adaptive_features.store.experiments import Experiment, Runs, Series, all_series
from adaptive_features.studies.common import controls, index_theory
from adaptive_features.studies.common.findings import Findings, Panel, setting

SLACK = 1e-6  # of monotonicity: a few times the integration tolerance
LEVELS = (1e-2, 1e-4, 1e-6)  # of the excess, relative to its start
SMALLEST_DRAWN = 1e-10
SHOWN_ESCAPES = 30  # the figure ends at this many median escape times; the claims use all times


STUDY = Study(
    "Theorems 6, 7, 9 and 10: alignment, link and excess FEM. The link is seeded until T₀, "
    "the direction is found by T₁, and the rest converges exponentially. Look for the noisy "
    "curves to follow the population flow down to their noise floor.",
    main={"recovers": "The direction is found", "final_excess": "Excess FEM falls like 1/n"},
    roles={
        "experiments": Role(
            models=("single_index", "multi_index"), losses=("population", "sequence")
        )
    },
    columns=3,
    axes=(
        Quantity("alignment", label="alignment, median", scale="linear"),
        Quantity("link_coefficient", label="$|g_r|$, median", scale="linear"),
        Quantity("excess_fem", label="excess FEM, median"),
    ),
)


def analyse(findings: Findings, experiments: list[Experiment]) -> None:
    noisy = all_series(experiments, "sequence")
    for name in ("alignment", "link_coefficient", "excess_fem"):
        for series in noisy:
            panel = findings.panel(series.title(), "time", name)
            population = series.under("population")
            assert population is not None
            escape = np.median(index_theory.escape_times(population.runs[-1]))
            shown = population.runs[-1].time <= SHOWN_ESCAPES * np.nan_to_num(escape, nan=np.inf)
            if name == "link_coefficient":
                _add_link(panel, series.runs[0], shown)
            else:
                _add_medians(panel, series, population.runs[-1], name, shown)
            panel.add(_seeding_time(series), np.nan, "", "T₀", mark="vertical")
            panel.add(escape, np.nan, "", "median T₁", mark="vertical")
    for series in all_series(experiments, "population", "sequence"):
        _claims(findings, series)


def _seeding_time(series: Series) -> float:
    """T₀ = 1/λ at the information exponent, by when that coefficient follows the overlap."""
    return float(np.exp(series.model.gamma * series.model.information_exponent))


def _add_medians(panel: Panel, series: Series, population: Runs, name: str, shown: Array) -> None:
    for runs in _drawn_sizes(series):
        panel.add(
            runs.time[shown], estimates.median(runs.curves(name)[shown]), runs.label, origin=runs
        )
    median = estimates.median(population.curves(name)).value
    drawn = shown & (median > SMALLEST_DRAWN)
    panel.add(population.time[drawn], median[drawn], "", "population flow", origin=population)
    for runs in _drawn_sizes(series) if name == "excess_fem" else []:
        panel.level(index_theory.noise_floor(series.model, runs.n), runs.label, "σ²p(d−p)/n")


def _drawn_sizes(series: Series) -> list[Runs]:
    return list(dict.fromkeys(series.runs[i] for i in (0, len(series.runs) // 2, -1)))


def _add_link(panel: Panel, runs: Runs, shown: Array) -> None:
    """Absolute values, since w and −w are the same direction."""
    learned = np.abs(runs.curves("link_coefficients"))[:, shown]
    for term, true_value in list(enumerate(runs.series.model.true_link()))[1:]:
        label = equation("term", term)
        panel.add(runs.time[shown], estimates.median(learned[term]), label, origin=runs)
        panel.level(abs(true_value), label, "true link")


def decays_exponentially(runs: Runs, excess: Array) -> Judgement:
    """A second factor of 100 takes as long as the first. Under a power law it takes far longer."""
    relative = np.log(np.maximum(excess / excess[:, :1], 1e-300))
    first, second, third = (first_drop(runs.time, relative, np.log(level)) for level in LEVELS)
    deadline = second + 1.5 * (second - first)
    floor = index_theory.noise_floor(runs.series.model, runs.n) * (runs.series.loss == "sequence")
    # Noise, or the end of training, may cut the decay short before it can be judged.
    known = (np.isfinite(third) | (deadline < runs.time[-1])) & (floor < LEVELS[-1] / 10)
    return usually(third <= deadline, known)


def _settling_times(runs: Runs) -> Array:
    """T₂: when the excess first comes within four times the noise floor."""
    floor = index_theory.noise_floor(runs.series.model, runs.n)
    return first_drop(runs.time, np.log(np.maximum(runs["excess_fem"], 1e-300)), np.log(4 * floor))


def _claims(findings: Findings, series: Series) -> None:
    runs, least = series.runs[-1], np.sum(series.model.true_link()[1:] ** 2) / 4
    fem, excess = runs["fem"], runs["excess_fem"]

    def claim(
        key: str,
        text: str,
        rule: Callable[[Array], Judgement],
        data: Array,
        wrong: dict[str, Array],
    ) -> None:
        source, met = index_theory.theorem(series), index_theory.in_regime(series)[-1]
        where = setting(series, runs)
        findings.claim(key, source, f"{text}: share of runs", rule, data, wrong, where, met=met)

    power_law = {"an excess that falls like t⁻³": excess[:, :1] / (1 + runs.time) ** 3}
    text = "The excess FEM decays exponentially"
    claim("exponential", text, partial(decays_exponentially, runs), excess, power_law)
    if series.loss == "population":
        # FEM falls at every threshold if the alignment rises.
        aligns = np.all(np.diff(runs["alignment"]) > -SLACK, axis=1)
        claim(
            "monotone",
            "FEM never rises, nor the alignment falls",
            lambda fem: always(never_rises(fem, SLACK) & aligns, runs.finished),
            fem,
            controls.with_a_rise(fem),
        )
        claim(
            "initial_excess",
            "Initial excess FEM is Θ(1), at least ‖g*‖²/4",
            lambda start: usually(start >= least, runs.finished),
            excess[:, 0],
            {"an initial excess of order 1/d": excess[:, 0] / series.model.d},
        )
        return
    claim(
        "plateau",
        "At T₁ the excess FEM is still ≥ ‖g*‖²/4, and FEM is no higher than at the start",
        partial(_has_plateau, runs, least),
        excess,
        {"FEM that falls like e^−t from the start": excess[:, :1] * np.exp(-runs.time)},
    )
    if series.experiment.model_name == "single_index":
        text = "FEM never rises between T₀ and T₂"
        claim("monotone", text, partial(_falls_until_settled, runs), fem, controls.with_a_rise(fem))
    _claim_ending(findings, series)


def _has_plateau(runs: Runs, least: float, excess: Array) -> Judgement:
    escape = index_theory.escape_times(runs)
    # The last recorded time before the escape. A run that starts aligned has only t = 0.
    before = np.clip(np.searchsorted(runs.time, escape) - 1, 0, len(runs.time) - 1)
    then = excess[np.arange(len(excess)), before]
    no_higher = then <= excess[:, 0] + SLACK * runs["fem"][:, 0]
    return usually((then >= least) & no_higher, np.isfinite(escape))


def _falls_until_settled(runs: Runs, fem: Array) -> Judgement:
    settled = _settling_times(runs)
    within = (runs.time[:-1] >= _seeding_time(runs.series)) & (runs.time[1:] <= settled[:, None])
    rose: Array = np.sum(within & (np.diff(fem) > SLACK * fem[:, :-1]), axis=1) > 0
    return usually(~rose, np.isfinite(settled) | rose)


def _claim_ending(findings: Findings, series: Series) -> None:
    source = index_theory.theorem(series)
    first = int(index_theory.judged_sizes(series).argmax())
    hardest = series.runs[first]
    # A run that has not found the direction counts against the theorem only if it had the time.
    d, exponent = series.model.d, series.model.information_exponent
    had_time = hardest.time[-1] > 10 * _seeding_time(series) * (np.log(d) + d ** (exponent - 1.0))
    findings.claim(
        "recovers",
        source,
        "The direction is found, at the smallest n of the regime: share of runs",
        lambda found: usually(found, hardest.finished & (had_time | found)),
        ~hardest["stuck"],
        {controls.UNTRAINED: hardest["alignment"][:, 0] >= RECOVERED},
        setting(series, hardest),
        met=index_theory.in_regime(series)[first],
    )
    times = np.array([_settling_times(runs) for runs in series.runs])
    bound = np.log(series.n)
    text = "T₂ ≲ log d + log n + d^(exponent−1): slope of the median against n"
    wrong = {"T₂ that grows like n^¼": controls.with_slope(series.n, times, 0.25)}
    index_theory.claim_rate(findings, series, "settling_time", source, text, times, bound, wrong)
    index_theory.claim_final_excess(findings, series)
