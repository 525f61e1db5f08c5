"""Whether the laws under the two losses converge, for the predictors or for FEM."""

from functools import cached_property

import numpy as np

from adaptive_features.core.labels import join, with_slope
from adaptive_features.core.quantities import Quantity
from adaptive_features.statistics import estimates
from adaptive_features.statistics.energy import Resampled, counts_of
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import Judgement, at_most, both
from adaptive_features.store.experiments import Series
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings, setting, stacked

MARGIN = 0.01  # on S
WIDE_RANGE = 8  # of n, over which a distance that falls like n^−½ shrinks by more than half
CONTROL = "the sequence loss at 2σ"
ROWS = ("mean_distance", "relative_distance", "squared_gap")
AXES = (
    Quantity("mean_distance", label="$D$, time average", scale="signed"),
    Quantity("relative_distance", label="$S = D$ / mean error", scale="signed"),
    Quantity("squared_gap", label="gap$^2$, time average"),
)


class Comparison:
    """One sequence model against the empirical runs, at each n."""

    def __init__(self, sequence: Series, empirical: Series, on: str) -> None:
        self.sequence, self.on = sequence, on
        self.pairs = list(zip(sequence.runs, empirical.runs, strict=True))
        self.paths = [equivalence.compare_runs(*pair, on) for pair in self.pairs]
        self.complete = sequence.all_finished and empirical.all_finished

    @cached_property
    def relative(self) -> list[Estimate]:
        """S: D over the empirical runs' mean error, at its last value or on average if worse."""
        found = []
        for (_, runs), path in zip(self.pairs, self.paths, strict=True):
            errors = (
                np.sqrt(runs.curves("risk")) if self.on == "coefficients" else runs.curves("fem")
            )
            # For coupled runs, these are the resamples of D.
            counts = counts_of(max(errors.shape[1], 1), np.random.default_rng(runs.n))
            means = counts @ errors.T / errors.shape[1] if errors.size else np.full((2, 1), np.nan)
            each = np.vstack([path.distance.value / means[0], path.distance.replicates / means[1:]])
            worse = np.maximum(each.mean(axis=1), each[:, -1])
            found.append(Resampled(worse[0], worse[1:], path.distance.runs).estimate())
        return found

    def is_small(self) -> Judgement:
        return at_most(self.relative[-1].only_if(self.complete), MARGIN)

    def converges(self) -> Judgement:
        shrinkage = equivalence.ratio(self.paths[-1].distance, self.paths[0].distance)
        wide = self.sequence.n[-1] >= WIDE_RANGE * self.sequence.n[0]
        return both(at_most(shrinkage.only_if(wide and self.complete), 0.5), self.is_small(), "S")

    def add_to(self, rows: dict[str, Findings], title: str, label: str) -> None:
        n, origins = self.sequence.n, list(self.pairs)

        def add(name: str, each: list[Estimate], label: str) -> None:
            rows[name].panel(title, "n", name).add(
                n, stacked(each), label, mark="points", origin=list(origins)
            )

        add(
            "mean_distance", [path.distance.time_average().estimate() for path in self.paths], label
        )
        add("relative_distance", self.relative, label)
        rows["relative_distance"].panel(title, "n", "relative_distance").level(MARGIN, "", "margin")
        if gaps := [path.squared_gap.time_average() for path in self.paths if path.squared_gap]:
            add(
                "squared_gap",
                [gap.estimate().positive() for gap in gaps],
                with_slope(label, self._slope(gaps)),
            )

    def _slope(self, gaps: list[Resampled]) -> Estimate:
        n, values = self.sequence.n, np.array([gap.value for gap in gaps])
        replicates = np.column_stack(np.broadcast_arrays(*(gap.replicates for gap in gaps)))
        value, others = (estimates.fit_line(np.log(n), np.log(y))[0] for y in (values, replicates))
        return estimates.from_replicates(value, others, gaps[0].runs)


def judge(
    findings: Findings, rows: dict[str, Findings], sequence: Series, empirical: Series, on: str
) -> Comparison:
    """Add a panel against n to each of `rows`, and the claims to `findings`."""
    assert sequence.control
    real, wrong = (Comparison(each, empirical, on) for each in (sequence, sequence.control))
    real.add_to(rows, sequence.title(), "sequence")
    wrong.add_to(rows, sequence.title(), "control")
    what = "the predictors" if on == "coefficients" else "FEM"
    findings.claim(
        "converges",
        equivalence.HYPOTHESIS,
        f"The laws of {what} under the two losses converge: time-averaged D at the largest n over "
        "that at the smallest",
        Comparison.converges,
        real,
        {CONTROL: wrong},
        setting(sequence).replace("sequence loss, ", ""),
    )
    findings.claim(
        "small",
        equivalence.HYPOTHESIS,
        f"The laws of {what} differ by little beside the error itself: S",
        Comparison.is_small,
        real,
        {CONTROL: wrong},
        join(sequence.experiment.name, sequence.label(), sequence.runs[-1].label),
    )
    return real
