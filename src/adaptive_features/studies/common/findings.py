"""What a study finds: the long table that its figure draws, and its claims."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptive_features.core.arrays import Array
from adaptive_features.core.errors import UserError
from adaptive_features.core.labels import equation, join, parts_of
from adaptive_features.models import ModelSource
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import Judgement
from adaptive_features.store.experiments import Experiment, Runs, Series
from adaptive_features.store.files import Store
from adaptive_features.studies import load_study

Json = dict[str, Any]
Origin = Runs | tuple[Runs, ...]  # the runs behind a point; several, for a comparison
COLUMNS = (
    "panel", "series", "line", "mark", "x_name", "x", "y_name", "y", "low", "high", "band",
    "experiment", "loss", "n", "runs", "stuck", "failed",
)  # fmt: skip


class Findings:
    def __init__(self) -> None:
        self.rows: list[Json] = []
        self.claims: list[Json] = []
        self._used: set[Runs] = set()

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
        judgement: Judgement,
        setting: str,
        *,
        met: Any = True,
    ) -> None:
        """`met` says whether the experiment meets the hypotheses of `source`."""
        value, low, high, decisive = judgement.estimate
        self.claims.append(
            {
                "id": f"{key}/{setting.replace(', ', '/').replace(' = ', '=').replace(' ', '_')}",
                "source": source,
                "claim": f"{text} ({setting})",
                "hypotheses_met": bool(met),
                "predicted": judgement.predicted,
                "measured": float(f"{value:.6g}"),
                "low": float(f"{low:.6g}"),
                "high": float(f"{high:.6g}"),
                "verdict": judgement.verdict,
                "decisive": bool(decisive),
            }
        )

    def table(self) -> str:
        if not self.rows:
            raise UserError("these experiments hold nothing that this kind of figure draws")
        counts = _count(self._used)
        note = "{runs:,} runs: {stuck:,} stuck (kept), {failed:,} failed (left out).".format(
            **counts
        )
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
    ) -> None:
        """`series` picks the colour and `line` the dashes. A list of origins has one for each x.

        `mark` is curve, points, dots (unjoined), horizontal, vertical, threshold, or beyond (the
        top of the axis).
        """
        values = (y.value, y.low, y.high) if isinstance(y, Estimate) else (y, np.nan, np.nan)
        columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(v, float)) for v in (x, *values)))
        labels = _columns("series", series) | _columns("line", line) | {"mark": mark}
        shared = self.header | labels | {"band": band if isinstance(y, Estimate) else ""}
        if isinstance(origin, Runs | tuple):
            shared |= self.findings.describe(origin)
        for i, numbers in enumerate(zip(*columns, strict=True)):
            own = self.findings.describe(origin[i]) if isinstance(origin, list) else {}
            point = dict(zip(("x", "y", "low", "high"), numbers, strict=True))
            self.findings.rows.append(shared | point | own)

    def level(self, y: float, series: str = "", line: str = "") -> None:
        self.add(np.nan, y, series, line, mark="horizontal")

    def against_n(
        self,
        source: Series,
        values: Array,
        estimator: Callable[[Array], Estimate],
        series: str = "",
        line: str = "",
    ) -> Estimate:
        """Draw an estimate from the finished runs at each n. `values` has the shape (n, runs)."""
        estimate = stacked(estimator(row[~np.isnan(row)]) for row in values)
        self.add(source.n, estimate, series, line, mark="points", origin=source.runs)
        return estimate


def _column(key: str) -> str:
    return f"parameter_{key}" if key in COLUMNS and key != "n" else key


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
    sources: list[Json],
) -> Findings:
    experiments = {
        record["name"]: Experiment(store, record, ModelSource(**source))
        for record, source in zip(records, sources, strict=True)
    }
    cast = {role: [experiments[name] for name in names] for role, names in roles.items()}
    findings = Findings()
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN becomes "inconclusive"
        load_study(kind).analyse(findings, **cast, **options)
    return findings
