"""Draw one panel of a table on given axes."""

from collections.abc import Mapping
from itertools import cycle
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from adaptive_features.core.quantities import Quantity
from adaptive_features.figures import style
from adaptive_features.figures.cells import draw_cells, draw_theories
from adaptive_features.figures.marks import JOINED, draw_marks, with_gaps_marked
from adaptive_features.figures.scales import set_limits, set_scale, with_scale
from adaptive_features.figures.texts import verbatim, with_labels
from adaptive_features.studies.common.columns import AXIS_COLUMNS, from_text_cell

_NUMBERS = ("x", "y", "low", "high")
_FURTHER_NUMBERS = ("value", "x_low", "x_high", "runs", "failed")
MOST_IN_LEGEND = 12  # colours. If there are more, the legend shows only some

Quantities = Mapping[str, Quantity]


class Sharing(NamedTuple):
    """The rows of all panels with which one panel shares an axis or its colours.

    None where it shares nothing.
    """

    x: pd.DataFrame | None = None
    y: pd.DataFrame | None = None
    looks: pd.DataFrame | None = None  # colours and dashes


def read_table(table: pd.DataFrame | str | PathLike[str], quantities: Quantities) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        # As text, since a series may be called "null" or "NA".
        table = pd.read_csv(table, dtype=str, keep_default_na=False)
    numbers = (
        table.reindex(columns=[*_NUMBERS, *_FURTHER_NUMBERS]).replace("", np.nan).astype(float)
    )
    text = table.astype(object).fillna("").map(from_text_cell).astype(object)
    text["is_bound"] = text["is_bound"].isin(["true", True]) if "is_bound" in text else False
    for name in AXIS_COLUMNS:  # the last row has a user's choices for all panels
        text[name] = text[name].iloc[-1] if name in text else ""
    return with_labels(text.assign(**numbers, plain_series=text["series"]), quantities)


def quantity(name: str, quantities: Quantities) -> Quantity:
    scale = "linear" if name.endswith("_index") else "auto"
    found = quantities.get(name, Quantity(name, scale=scale))
    return found._replace(label=found.label or verbatim(name))


def split_panels(table: pd.DataFrame) -> list[pd.DataFrame]:
    drawn = table[table["mark"] != "note"]
    return [rows for _, rows in drawn.groupby(["panel", "x_name", "y_name"], sort=False)]


def _colours(rows: pd.DataFrame, panels: list[pd.DataFrame]) -> dict[str, Any]:
    """A panel that shows some or all of another's series keeps their colours."""
    own = set(rows["series"]) - {""}
    wider = (each for each in panels if own and own <= set(each["series"]) - {""})
    widest = max(wider, key=lambda each: each["series"].nunique(), default=rows)
    plain = dict(zip(widest["series"], widest["plain_series"], strict=True))
    palette = style.palette(list(plain.values()))
    return {name: palette[plain.get(name, "")] for name in rows["series"].unique()}


def _axis(rows: pd.DataFrame, name: str, quantities: Quantities) -> Quantity:
    """With the label and the scale that the user has chosen."""
    first = rows.iloc[0]
    found, scale = quantity(first[f"{name}_name"], quantities), first[f"{name}_scale"]
    scales = {"": found.scale, "symlog": "from_zero" if name == "x" else "symlog"}
    return found._replace(
        label=first[f"{name}_label"] or found.label, scale=scales.get(scale, scale)
    )


def draw_rows(
    rows: pd.DataFrame,
    ax: Axes,
    panels: list[pd.DataFrame],
    quantities: Quantities,
    sharing: Sharing = Sharing(),  # noqa: B008
) -> dict[str, Line2D]:
    """Draw one of `panels`, and return its legend's entries."""
    x, y = _axis(rows, "x", quantities), _axis(rows, "y", quantities)
    heading = rows["figure_title"].iloc[0] if len(panels) == 1 else ""
    ax.set(title=heading or rows["panel"].iloc[0], xlabel=x.label, ylabel=y.label)
    if rows["mark"].iloc[0] == "cell":
        every = pd.concat(each["value"] for each in panels)
        cells, theories = (rows[rows["mark"] == mark] for mark in ("cell", "theory"))
        draw_cells(cells, ax, every, quantity(cells["value_name"].iloc[0], quantities))
        return draw_theories(theories, cells, ax, _dashes(theories))
    if (rows["failed"] == rows["runs"]).all() and not np.isfinite(rows["y"]).any():
        ax.text(0.5, 0.5, "every run failed", ha="center", va="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return {}
    across = rows if sharing.x is None else sharing.x
    ticks = across[across["x_tick"] != ""].drop_duplicates("x") if "x_tick" in rows else rows[:0]
    measured = _finite(rows if sharing.y is None else sharing.y).query("mark != 'theory'")
    x = x._replace(scale="linear") if len(ticks) else with_scale(x, _finite(across)["x"])
    y = with_scale(y, measured["y"], is_height=True)

    def marked(rows: pd.DataFrame) -> pd.DataFrame:
        return with_gaps_marked(rows, is_logarithmic=y.scale == "log" and measured["y"].max() > 0)

    rows = marked(rows)
    _set_axes(ax, across, rows if sharing.y is None else marked(sharing.y), x, y)
    if len(ticks):
        ax.set_xticks(ticks["x"], map(verbatim, ticks["x_tick"]))

    alike = rows if sharing.looks is None else pd.concat([sharing.looks, rows])
    colours, dashes = _colours(alike, [alike, *panels]), _dashes(alike)
    named = [name for name in colours if name]
    if len(named) > MOST_IN_LEGEND:
        named = [named[round(i)] for i in np.linspace(0, len(named) - 1, MOST_IN_LEGEND // 2)]
    handles = {name: Line2D([], [], color=colours[name], linewidth=2.5) for name in named}
    for (series, line, mark), part in _with_shared_theories(rows).groupby(
        ["series", "line", "mark"], sort=False
    ):
        is_shared_theory = mark == "theory" and not series
        look: dict[str, Any] = {
            "color": style.NEUTRAL if is_shared_theory else colours.get(series, style.NEUTRAL),
            "linestyle": (0, dashes[line]) if dashes[line] else "-",
        }
        handle = draw_marks(ax, part, mark, look | {"linewidth": 0.9})
        if line and line == series:
            handles[line] = Line2D([], [], **look, linewidth=1.1)
        elif line:
            handle.set_gid(str(dashes[line]))  # Matplotlib does not give a custom pattern back
            handles[line] = handle
    return handles


def _set_axes(
    ax: Axes, rows: pd.DataFrame, sharing: pd.DataFrame, x: Quantity, y: Quantity
) -> None:
    """`rows` are those that set the x axis, and `sharing` those that set the y axis."""
    places, heights = _finite(rows)["x"], _finite(sharing)
    if x.scale == "log":
        places = places.where(places > 0)
    if y.scale == "log" and heights["y"].max() > 0:
        heights["y"] = heights["y"].where(heights["y"] > 0)
    # A theory may have a pole, so it can widen the axis only a little.
    is_theory = heights["mark"] == "theory"
    least, most = heights["y"][~is_theory].min(), heights["y"][~is_theory].max()
    room = (
        (least / 2, most * 2)
        if y.scale == "log"
        else (1.25 * least - most / 4, 1.25 * most - least / 4)
    )
    if least < most:
        heights.loc[is_theory, "y"] = heights["y"][is_theory].clip(*room)

    set_scale(ax.xaxis, x, places.to_numpy(), places.to_numpy())
    resolution = (heights["high"] - heights["low"]) / 2
    set_scale(ax.yaxis, y, heights["y"].to_numpy(), resolution.to_numpy())
    set_limits(ax, places, heights, x, y)
    for name, set_ends in (("x", ax.set_xlim), ("y", ax.set_ylim)):
        ends = (rows[f"{name}_{end}"].iloc[0] for end in ("min", "max"))
        set_ends(*(None if end == "" else float(end) for end in ends))


def _with_shared_theories(rows: pd.DataFrame) -> pd.DataFrame:
    """A theory that is the same for every colour is drawn once, in none of them."""
    for _, theory in rows[rows["mark"] == "theory"].groupby("line"):
        first, *others = (
            each[["x", "y"]].to_numpy() for _, each in theory.groupby("series", sort=False)
        )
        if others and all(
            o.shape == first.shape and np.allclose(o, first, 1e-6, 0, True) for o in others
        ):
            rows = rows.drop(theory.index[theory["series"] != theory["series"].iloc[0]])
            rows.loc[rows.index.intersection(theory.index), "series"] = ""
    return rows


def _finite(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**rows[list(_NUMBERS)].replace([np.inf, -np.inf], np.nan))


def _dashes(rows: pd.DataFrame) -> dict[str, Any]:
    """Measurements come first in a table, so they are solid. Vertical lines count on their own."""
    joined = rows["mark"].isin([*JOINED, "horizontal"])
    lines = rows[joined].sort_values("mark", key=lambda marks: marks == "theory", kind="stable")[
        "line"
    ]
    curves, marks = list(lines.unique()), rows["line"][~joined].unique()
    dashes = dict(zip(marks, cycle(style.MARK_DASHES), strict=False))
    dashes |= dict.fromkeys(curves[:1], "")
    dashes |= dict(zip(filter(None, curves[1:]), style.dashes(), strict=False))
    if set(curves) <= style.NAMED_DASHES.keys():
        dashes |= style.NAMED_DASHES
    return dashes | {"": ""}
