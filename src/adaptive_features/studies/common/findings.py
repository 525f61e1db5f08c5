"""What a study finds: the long table that its figure draws, and its claims."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from adaptive_features.core.errors import UserError
from adaptive_features.statistics.estimates import Estimate
from adaptive_features.statistics.verdicts import INCONCLUSIVE, Judgement
from adaptive_features.studies.common.claims import Claim, claim_rows
from adaptive_features.studies.common.columns import (
    AXIS_COLUMNS,
    COLUMNS,
    FURTHER_COLUMNS,
    as_text_cell,
)
from adaptive_features.studies.common.estimators import behind
from adaptive_features.studies.common.labels import (
    equation,
    join,
    possible_values,
    value_text,
    values_in,
)
from adaptive_features.studies.common.runs import IS_BOUND, RUN, TRAINED_BY, setting
from adaptive_features.studies.common.sources import OPEN_TO_VARIANTS

Row = dict[str, Any]
_NO_SETTING = ("status", "stuck", "seed", "step", "time", "time_ratio", RUN, TRAINED_BY, IS_BOUND)
_BOUNDS = (
    "Where FEM is only an upper bound, the reference has too few rows to resolve the features."
)


class Findings:
    def __init__(self) -> None:
        self._rows: dict[int, list[Row]] = {}
        self._claims: list[Claim] = []
        self.remarks: list[str] = []  # sentences for the line below the figure
        self.own_methods: dict[str, list[str]] = {}  # of the experiments on variants
        self._outcomes: dict[int, str] = {}  # of each run that is drawn
        self.shows_training = True  # or only what the runs began with
        self._trainers: set[str] = set()
        self._axes: Row = {}

    @property
    def rows(self) -> list[Row]:
        return [row for tier in sorted(self._rows) for row in self._rows[tier]]

    @property
    def claims(self) -> list[Row]:
        return claim_rows(self._claims)

    def panel(self, title: str, x_name: str, y_name: str, tier: int = 0) -> "Panel":
        """The names pick the axes' labels and scales. Panels stand by `tier`, then by first use."""
        header = _columns("panel", title) | {"x_name": x_name, "y_name": y_name}
        return Panel(self, self._rows.setdefault(tier, []), header)

    def set_axes(
        self, title: str | None, x: tuple[Any, ...] = (None,) * 4, y: tuple[Any, ...] = (None,) * 4
    ) -> None:
        """A user's choices for all panels. An axis has a label, a scale and two limits."""
        given = zip(AXIS_COLUMNS, (title, *x, *y), strict=True)
        self._axes = {name: value for name, value in given if value not in (None, "auto")}

    def claim(
        self,
        key: str,
        source: str,
        statement: str,
        judgement: Judgement,
        where: xr.Dataset | str,
        *,
        rival_models: Mapping[str, Judgement] = {},
        rival_theories: Mapping[str, Judgement] = {},
        met: Any = True,
        pooled: bool = False,
        weaker: bool = False,
    ) -> None:
        """Support counts only if every rival is rejected.

        A rival model's runs are judged by the same rule, and a rival theory on the same runs.
        `met` says whether the runs `where` it was measured meet the hypotheses of `source`.
        All `pooled` claims of one key and source share a row, which shows the least favourable.
        A `weaker` statement says less than the source prints, and is no evidence for all of it.
        """
        place = where if isinstance(where, str) else setting(where)
        rivals = {**rival_models, **rival_theories}
        kinds = dict.fromkeys(rival_models, "simulated") | dict.fromkeys(rival_theories, "theory")
        if source not in OPEN_TO_VARIANTS and (own := self._departures(where)):
            reason = f"not judged, since the variant has its own {' and '.join(own)}"
            judgement, met = judgement._replace(verdict=INCONCLUSIVE, reason=reason), False
            rivals, kinds = {}, {}
            self.remarks.append("A bound that is drawn for a variant is the built-in model's.")
        judged = judgement, rivals, kinds
        self._claims.append(
            Claim(key, source, statement, str(place), bool(met), *judged, pooled, weaker)
        )

    def _departures(self, where: xr.Dataset | str) -> list[str]:
        """The methods by which a variant may leave a theorem's hypotheses, in these runs."""
        if isinstance(where, str):
            return sorted({name for each in self.own_methods.values() for name in each})
        unfelt = () if "empirical" in where.loss.values.ravel() else ("basis", "noise")
        return [k for k in self.own_methods.get(where.experiment.item(), ()) if k not in unfelt]

    def describe(self, statuses: Sequence[xr.DataArray]) -> Row:
        """How these runs ended, and the settings that they share."""
        outcomes: dict[int, str] = {}
        settings: list[dict[str, list[Any]]] = []
        for status in statuses:
            tags = {str(name): each.values for name, each in status.coords.variables.items()}
            ended = np.where(tags["stuck"], "stuck", status.values)
            outcomes.update(zip(tags[RUN].ravel().tolist(), ended.ravel().tolist(), strict=True))
            self._trainers.update(tags[TRAINED_BY].ravel().tolist())
            settings.append(
                {k: v.ravel().tolist() for k, v in tags.items() if k not in _NO_SETTING}
            )
        self._outcomes |= outcomes
        row: Row = {}
        for name in settings[0] if settings else ():
            values = list(dict.fromkeys(v for each in settings for v in each.get(name, [...])))
            if name in ("experiment", "loss"):
                row[name] = "+".join(values)
            elif len(values) == 1:
                row[_column(name)] = _cell(values[0])
        return row | self._count(outcomes) if statuses else {}

    def table(self) -> str:
        if not (rows := self.rows):
            raise UserError("these experiments hold nothing that this kind of figure draws")
        note = {"mark": "note", "line": " ".join([*dict.fromkeys(self.remarks), self._summary()])}
        rows = [*rows, note | self._axes | self._count(self._outcomes)]
        cells = [{name: as_text_cell(value) for name, value in row.items()} for row in rows]
        table = pd.DataFrame(cells, dtype=object)
        table = table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table])))
        table = table.astype(dict.fromkeys(("x", "y", "low", "high"), float))
        table = table.astype(dict.fromkeys(("n", "runs", "stuck", "failed"), "Int64"))
        return table.to_csv(index=False, float_format="%.7g", lineterminator="\n")

    def _count(self, outcomes: Mapping[int, str]) -> dict[str, int]:
        ended = list(outcomes.values())
        stuck = ended.count("stuck")
        counts = {"runs": len(ended), "failed": len(ended) - stuck - ended.count("ok")}
        return counts if self._trainers == {"own loop"} else counts | {"stuck": stuck}

    def _summary(self) -> str:
        ended = list(self._outcomes.values())
        counts = self._count(self._outcomes)
        if not self.shows_training:
            return f"{counts['runs'] - counts['failed']:,} teachers."
        stuck = f"{counts['stuck']:,} stuck (kept), " if "stuck" in counts else ""
        text = f"{counts['runs']:,} runs: {stuck}{counts['failed']:,} failed"
        if "failed" in ended:
            text += " (from then on the worst, so that a mean is unknown)"
        if indefinite := ended.count("indefinite"):
            text += f", of which {indefinite:,} had an indefinite loss (left out)"
        named = sorted(self._trainers - {"flow", "own loop"})
        if "flow" in self._trainers:
            named.append("gradient flow")
        return f"{text}. Trained by {', '.join(named)}." if named else f"{text}."


class Panel:
    def __init__(self, findings: Findings, rows: list[Row], header: Row) -> None:
        self.findings, self.rows, self.header = findings, rows, header
        self._failures: set[tuple[str, float | None]] = set()

    def add(
        self,
        x: Any,
        y: Any,
        label: str = "",
        line: str = "",
        *,
        hue: str = "",
        mark: str = "curve",
        band: str = "95% interval",
        runs: Sequence[xr.Dataset] = (),
        shown: Any = True,
        **further: Any,
    ) -> None:
        """`label` picks the colour and `line` the dashes. With `hue`, y has a curve along it.

        `y` is an `Estimate`, or plain numbers. An estimate from `estimators` knows its runs, and
        for any other measurement `runs` names them.

        `mark` is curve (with a band), whiskers (with a few bars), points, dots (unjoined),
        horizontal, vertical, threshold, beyond or below (off the axis), or cell (of a heat map).
        `shown` and the `further` columns hold a value for each x, or one for all.
        """
        if not isinstance(y, Estimate):
            y, band = Estimate(y, np.nan, np.nan), ""
        y = y._replace(runs=(*y.runs, *behind(*runs)))
        header = self.header | _columns("line", line) | {"mark": mark, "band": band}
        further["shown"] = shown
        if not hue:
            self._add_curve(x, y, header | _columns("series", label), further)
        for index in range(y.value.sizes[hue]) if hue else ():
            at = {hue: index}
            value, low, high = (_at(end, at) for end in y[:3])
            statuses = tuple(_at(each, at) for each in y.runs)
            part = Estimate(value, low, high, runs=statuses, is_bound=_at(y.is_bound, at))
            colour = _columns("series", join(equation(hue, value[hue]), label))
            self._add_curve(_at(x, at), part, header | colour, further)

    def level(self, y: float, label: str = "", line: str = "") -> None:
        self.add(np.nan, y, label, line, mark="horizontal")

    def _add_curve(self, x: Any, y: Estimate, header: Row, further: Row) -> None:
        numbers = {"x": x, "y": y.value, "low": y.low, "high": y.high}
        columns = {name: np.asarray(each, float) for name, each in numbers.items()} | further
        if header["band"] == "95% interval":
            height = str(further.get("value_name", header["y_name"]))
            for name, prefix in ((height, ""), (header["x_name"], "x_")):
                for end in {f"{prefix}low", f"{prefix}high"} & columns.keys():
                    columns[end] = np.clip(columns[end], *possible_values(name))
        if np.any(y.is_bound):
            columns["is_bound"] = np.where(y.is_bound, "true", "")
            self.findings.remarks.append(_BOUNDS)
        spread = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
        # Along n each point has its own runs, and along time they share them.
        along = [axis for axis in getattr(x, "dims", ()) if any(axis in s.dims for s in y.runs)]
        shared = {} if along else self.findings.describe(y.runs)
        rows = []
        for index, point in enumerate(zip(*(each.tolist() for each in spread), strict=True)):
            row = dict(zip(columns, point, strict=True))
            if along:
                shared = self.findings.describe([_at(each, {along[0]: index}) for each in y.runs])
            if row.pop("shown"):
                rows.append(shared | header | row)
        self.rows += rows
        for row in rows if header["mark"] in ("curve", "whiskers", "points", "dots") else ():
            if row.get("failed") and np.isfinite(row["x"]) and not np.isfinite(row["y"]):
                self._mark_failure(row)

    def _mark_failure(self, row: Row) -> None:
        """Where failed runs leave an estimate unknown. Along training, only the first place."""
        is_along_training = row["x_name"] in ("time", "time_ratio", "step")
        place = row["series"], None if is_along_training else row["x"]
        if place not in self._failures:
            self._failures.add(place)
            blank = dict.fromkeys(("y", "low", "high"), np.nan) | {"band": "", "mark": "beyond"}
            self.rows.append(row | blank | {"line": "runs failed"})


def _at(values: Any, place: dict[Any, int]) -> Any:
    return values.isel(place, missing_dims="ignore") if hasattr(values, "isel") else values


def _column(key: str) -> str:
    is_taken = key in (*COLUMNS, *FURTHER_COLUMNS, *AXIS_COLUMNS) and key != "n"
    return f"parameter_{key}" if is_taken else key


def _cell(value: Any) -> Any:
    """The CSV writer quotes a line feed, but not a lone carriage return."""
    if value is None or isinstance(value, tuple | dict):
        return value_text(value)
    return value.replace("\r", "\n") if isinstance(value, str) else value


def _columns(name: str, label: str) -> Row:
    """The label, and each value in it. The column n is of the runs behind a point alone."""
    values = {_column(key): _cell(each) for key, each in values_in(label).items() if key != "n"}
    return {name: str(label)} | values
