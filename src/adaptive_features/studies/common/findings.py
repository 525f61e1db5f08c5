"""What a study finds: the long table that its figure draws, and its claims."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import equation, join, parts_of
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import INCONCLUSIVE, NOT_SUPPORTED, SUPPORTED, Judgement
from adaptive_features.store.experiments import Experiment, Runs, Series
from adaptive_features.store.files import Store
from adaptive_features.studies import load_study

Json = dict[str, Any]
Origin = Runs | tuple[Runs, ...]  # the runs behind a point; several, for a comparison
COLUMNS = (
    "panel", "series", "line", "mark", "x_name", "x", "y_name", "y", "low", "high", "band",
    "experiment", "loss", "n", "runs", "stuck", "failed",
)  # fmt: skip
FURTHER_COLUMNS = ("value_name", "value", "x_low", "x_high", "x_tick", "y_tick")
TOO_FEW = "too few finished runs or grid points"
_MEASURES = ("measured", "low", "high", "control_measured", "control_low", "control_high")
Data = TypeVar("Data")


class Findings:
    def __init__(self) -> None:
        self.rows: list[Json] = []
        self.claims: list[Json] = []
        self._used: set[Runs] = set()
        self.remarks: list[str] = []  # sentences for the line below the figure

    def panel(self, title: str, x_name: str, y_name: str) -> "Panel":
        """The names pick the axes' labels and scales. Panels are laid out in order of first use."""
        return Panel(self, _columns("panel", title) | {"x_name": x_name, "y_name": y_name})

    def extend(self, later: "Findings") -> None:
        """Append panels that were computed along the way but belong further down the figure."""
        self.rows += later.rows
        self._used |= later._used

    def describe(self, origin: Origin) -> Json:
        each = origin if isinstance(origin, tuple) else (origin,)
        self._used.update(each)
        shared = {
            _column(key): _cell(value)
            for key, value in each[0].series.point.items()
            if all(runs.series.point.get(key) == value for runs in each)
        }
        return shared | {
            "experiment": "+".join(dict.fromkeys(runs.series.experiment.name for runs in each)),
            "loss": "+".join(dict.fromkeys(runs.series.loss for runs in each)),
            **({"n": each[0].n} if len({runs.n for runs in each}) == 1 else {}),
            **_count(each),
        }

    def claim(
        self,
        key: str,
        source: str,
        text: str,
        rule: Callable[[Data], Judgement],
        data: Data,
        controls: Mapping[str, Data],
        setting: str,
        *,
        met: Any = True,
    ) -> None:
        """Judge `data`, and by the same rule the data of each wrong model in `controls`.

        Support counts only if the rule rejects them all. `met` says whether the experiment meets
        the hypotheses of `source`.
        """
        predicted, estimate, verdict, reason = rule(data)
        wrong = {name: rule(each) for name, each in controls.items()}
        rejected = {name: each for name, each in wrong.items() if each.verdict == NOT_SUPPORTED}
        if verdict == SUPPORTED and (len(rejected) < len(wrong) or not wrong):
            verdict, passing = INCONCLUSIVE, [name for name in wrong if name not in rejected]
            reason = f"on this grid the rule cannot reject {' or '.join(passing) or 'any control'}"
        elif verdict == INCONCLUSIVE and not reason:
            reason = "the interval does not decide" if estimate.decisive else TOO_FEW
        shown = next(iter(rejected.values())).estimate if rejected else (np.nan,) * 3
        numbers = (float(f"{number:.6g}") for number in (*estimate[:3], *shown[:3]))
        self.claims.append(
            {
                "id": f"{key}/{setting.replace(', ', '/').replace(' = ', '=').replace(' ', '_')}",
                "source": source,
                "claim": f"{text} ({setting})",
                "hypotheses_met": bool(met),
                "predicted": predicted,
                "verdict": verdict,
                "control": "; ".join(rejected),
                "reason": reason,
                "statement": text,
                "setting": str(setting),
            }
            | dict(zip(_MEASURES, numbers, strict=True))
        )

    def table(self) -> str:
        if not self.rows:
            raise UserError("these experiments hold nothing that this kind of figure draws")
        counts = _count(self._used)
        note = "{runs:,} runs: {stuck:,} stuck (kept), {failed:,} failed".format(**counts)
        if any((runs.counted & ~runs.finished).any() for runs in self._used):
            note += " (from then on the worst, so that a mean is unknown)"
        if indefinite := sum(int((~runs.counted).sum()) for runs in self._used):
            note += f", of which {indefinite:,} had an indefinite loss (left out)"
        note += "."
        methods = {runs.series.method for runs in self._used if not runs.series.has_own_loop}
        if methods:
            named = sorted(methods - {"flow"}) + ["gradient flow"] * ("flow" in methods)
            note += f" Trained by {', '.join(named)}."
        note = " ".join([*self.remarks, note])
        table = pd.DataFrame([*self.rows, {"mark": "note", "line": note} | counts], dtype=object)
        patterns = [f"{name}_pattern" for name in ("panel", "series", "line")]
        values = [name for name in table if name not in (*COLUMNS, *patterns)]
        table = table.reindex(columns=[*COLUMNS, *values, *patterns])
        table = table.astype(dict.fromkeys(("x", "y", "low", "high"), float))
        table = table.astype(dict.fromkeys(("n", "runs", "stuck", "failed"), "Int64"))
        return table.to_csv(index=False, float_format="%.7g", lineterminator="\n")


class Panel:
    def __init__(self, findings: Findings, header: Json) -> None:
        self.findings, self.header = findings, header
        self._failures: set[tuple[str, float | None]] = set()

    def add(
        self,
        x: Any,
        y: Estimate | Array | float,
        series: str = "",
        line: str = "",
        *,
        mark: str = "curve",
        band: str = "95% interval",
        origin: Origin | Sequence[Origin] | None = None,
        **further: Any,
    ) -> None:
        """`series` picks the colour and `line` the dashes. A list of origins has one for each x.

        `mark` is curve (with a band), whiskers (with a few bars), points, dots (unjoined),
        horizontal, vertical, threshold, beyond or below (off the axis), or cell (of a heat map).
        `further` columns hold one value for all these rows.
        """
        values = (y.value, y.low, y.high) if isinstance(y, Estimate) else (y, np.nan, np.nan)
        columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(v, float)) for v in (x, *values)))
        labels = _columns("series", series) | _columns("line", line) | {"mark": mark}
        shared = self.header | labels | {"band": band if isinstance(y, Estimate) else ""}
        if isinstance(origin, Runs | tuple):
            shared |= self.findings.describe(origin)
        rows = []
        for i, numbers in enumerate(zip(*columns, strict=True)):
            own = self.findings.describe(origin[i]) if isinstance(origin, list) else {}
            point = dict(zip(("x", "y", "low", "high"), numbers, strict=True))
            rows.append(shared | point | own | further)
        self.findings.rows += rows
        for row in rows if mark in ("curve", "whiskers", "points", "dots") else ():
            if row.get("failed") and np.isfinite(row["x"]) and not np.isfinite(row["y"]):
                self._mark_failure(row)

    def _mark_failure(self, row: Json) -> None:
        """Where failed runs leave an estimate unknown. Along training, only the first place."""
        place = row["series"], None if row["x_name"] in ("time", "step") else row["x"]
        if place not in self._failures:
            self._failures.add(place)
            blank = dict.fromkeys(("y", "low", "high"), np.nan) | {"band": "", "mark": "beyond"}
            self.findings.rows.append(row | blank | _columns("line", "runs failed"))

    def level(self, y: float, series: str = "", line: str = "") -> None:
        self.add(np.nan, y, series, line, mark="horizontal")

    def against_n(
        self,
        source: Series,
        values: Array,
        estimator: Callable[[Array], Estimate],
        series: str = "",
        line: str = "",
        mark: str = "points",
    ) -> Estimate:
        """Draw an estimate from the runs at each n. `values` has the shape (n, runs)."""
        estimate = stacked(
            estimator(row[runs.counted]) for row, runs in zip(values, source.runs, strict=True)
        )
        self.add(source.n, estimate, series, line, mark=mark, origin=source.runs)
        return estimate


def _column(key: str) -> str:
    return f"parameter_{key}" if key in (*COLUMNS, *FURTHER_COLUMNS) and key != "n" else key


def _cell(value: Any) -> Any:
    """The CSV writer quotes a line feed, but not a lone carriage return."""
    return value.replace("\r", "\n") if isinstance(value, str) else value


def _columns(name: str, label: str) -> Json:
    """The label in plain text, each value in it, and the pattern from which a figure makes it."""
    columns: Json = {name: str(label)}
    pattern = []
    for part in parts_of(label):
        if isinstance(part, str):
            pattern.append(part.replace("{", "{{").replace("}", "}}"))
        else:
            columns |= {_column(key): _cell(value) for key, value in part.items()}
            pattern.append("{" + " ".join(map(_column, part)) + "}")
    columns.pop("n", None)  # that column is of the runs behind a point, and empty for theory
    return columns | {f"{name}_pattern": ", ".join(pattern)}


def _count(cells: Iterable[Runs]) -> dict[str, int]:
    counts = Counter(runs=0, stuck=0, failed=0)
    for runs in cells:
        stuck, failed = int(runs["stuck"].sum()), int((~runs.finished).sum())
        counts.update(runs=len(runs.finished), stuck=stuck, failed=failed)
    return dict(counts)


def stacked(estimates: Iterable[Estimate]) -> Estimate:
    value, low, high, decisive = (np.array(column) for column in zip(*estimates, strict=True))
    return Estimate(value, low, high, bool(decisive.all()))


def setting(series: Series, runs: Runs | None = None, *without: str) -> str:
    """Where a claim was measured."""
    sizes = f"{equation('n', series.runs[0].n)}…{series.runs[-1].label.removeprefix('n = ')}"
    where = runs.label if runs else sizes
    return join(series.experiment.name, series.label(*without), f"{series.loss} loss", where)


def run_study(
    store: Store,
    kind: str,
    roles: dict[str, list[str]],
    options: Json,
    records: list[Json],
) -> Findings:
    experiments = {record["name"]: Experiment(store, record) for record in records}
    for control in (each for each in experiments.values() if "control_of" in each.record):
        experiments[control.record["control_of"]].control = control
    cast = {role: [experiments[name] for name in names] for role, names in roles.items()}
    findings = Findings()
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN becomes "inconclusive"
        load_study(kind).analyse(findings, **cast, **options)
    return findings
