"""Draw one panel of a table on given axes."""

from collections.abc import Mapping
from itertools import cycle
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.figures import style
from adaptive_features.figures.labels import verbatim, with_labels

_NUMBERS = ("x", "y", "low", "high")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


Quantities = Mapping[str, Quantity]


def read_table(table: pd.DataFrame | str | PathLike[str], quantities: Quantities) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        # As text, since a series may be called "null" or "NA".
        table = pd.read_csv(table, dtype=str, keep_default_na=False)
    numbers = table[list(_NUMBERS)].replace("", np.nan).astype(float)
    text = table.drop(columns=list(_NUMBERS)).astype(object).fillna("")
    return with_labels(text.assign(**numbers), quantities)


def quantity(name: str, quantities: Quantities) -> Quantity:
    found = quantities.get(name, Quantity(name, scale="auto"))
    return found._replace(label=found.label or verbatim(name))


def split_panels(table: pd.DataFrame) -> list[pd.DataFrame]:
    drawn = table[table["mark"] != "note"]
    return [rows for _, rows in drawn.groupby(["panel", "x_name", "y_name"], sort=False)]


def add_legend(ax: Axes, handles: dict[str, Line2D], **placement: Any) -> Legend:
    spacing: dict[str, Any] = {
        "handlelength": 2.2,
        "columnspacing": 1,
        "labelspacing": 0.25,
        "handletextpad": 0.5,
    }
    return ax.legend(handles.values(), handles, frameon=False, **spacing, **placement)


def _colours(rows: pd.DataFrame, panels: list[pd.DataFrame]) -> dict[str, Any]:
    """A panel that shows some of another's series keeps their colours."""
    own = set(rows["series"]) - {""}
    wider = (
        list(each["series"].unique()) for each in panels if own and own < set(each["series"]) - {""}
    )
    colours = style.palette(max(wider, key=len, default=list(rows["series"].unique())))
    return {name: colours[name] for name in rows["series"].unique()}


def draw_rows(
    rows: pd.DataFrame, ax: Axes, panels: list[pd.DataFrame], quantities: Quantities
) -> dict[str, Line2D]:
    """Draw one of `panels`, and return its legend's entries."""
    colours = _colours(rows, panels)
    dashes = _dashes(rows)
    finite = rows.assign(**rows[list(_NUMBERS)].replace([np.inf, -np.inf], np.nan))
    x, y = (_with_scale(quantity(rows[f"{a}_name"].iloc[0], quantities), finite[a]) for a in "xy")
    if y.scale == "log":
        finite["y"] = finite["y"].where(finite["y"] > 0)

    # Before the scales are set, so that seaborn passes the numbers through untouched.
    curves = finite[finite["mark"].isin(["curve", "points"])].dropna(subset=["x", "y"])
    if len(curves):
        shared = {"estimator": None, "sort": False, "legend": False, "linewidth": 1.1}
        sns.lineplot(
            curves,
            x="x",
            y="y",
            hue="series",
            style="line",
            palette=colours,
            dashes=dashes,
            ax=ax,
            **shared,
        )
    _set_scale(ax.xaxis, x, finite["x"].to_numpy(), finite["x"].to_numpy())
    _set_scale(
        ax.yaxis, y, finite["y"].to_numpy(), ((finite["high"] - finite["low"]) / 2).to_numpy()
    )
    _set_limits(ax, finite, x, y)

    handles = {name: Line2D([], [], color=colours[name], linewidth=2.5) for name in colours if name}
    for (series, line, mark), part in rows.groupby(["series", "line", "mark"], sort=False):
        look = {"color": colours[series], "linestyle": (0, dashes[line]) if dashes[line] else "-"}
        handle = _decorate(ax, part, mark, look | {"linewidth": 0.9})
        if line and line == series:
            handles[line] = Line2D([], [], **look, linewidth=1.1)
        elif line:
            handle.set_gid(str(dashes[line]))  # Matplotlib does not give a custom pattern back
            handles[line] = handle
    ax.set_title(rows["panel"].iloc[0])
    ax.set_xlabel(x.label)
    ax.set_ylabel(y.label)
    return handles


def _with_scale(axis: Quantity, values: pd.Series) -> Quantity:
    """Positive values that span a factor of 8 get a logarithmic axis, unless one is stated."""
    if axis.scale != "auto":
        return axis
    return axis._replace(scale="log" if 0 < 8 * values.min() <= values.max() else "linear")


def _dashes(rows: pd.DataFrame) -> dict[str, Any]:
    """Measurements come first in a table, so they are solid. Vertical lines count on their own."""
    joined = rows["mark"].isin(["curve", "points", "horizontal"])
    curves, marks = list(rows["line"][joined].unique()), rows["line"][~joined].unique()
    dashes = dict(zip(marks, cycle(style.MARK_DASHES), strict=False)) | dict.fromkeys(
        curves[:1], ""
    )
    return (
        dashes | dict(zip(filter(None, curves[1:]), cycle(style.DASHES), strict=False)) | {"": ""}
    )


def _decorate(ax: Axes, part: pd.DataFrame, mark: str, look: dict[str, Any]) -> Line2D:
    """Add all but the plain curves, and return how the legend shows this kind of line."""
    x, y, colour = part["x"].to_numpy(), part["y"].to_numpy(), look["color"]
    low, high = (np.clip(part[bound].to_numpy(), *ax.get_ylim()) for bound in ("low", "high"))
    if mark == "threshold":
        look |= {"color": style.THRESHOLD, "linestyle": "--"}
    if mark == "curve" and np.isfinite(low).any():
        ax.fill_between(x, low, high, color=colour, alpha=0.17, linewidth=0)
    if mark in ("points", "dots") or (mark == "curve" and len(part) == 1):
        look |= {"marker": "o", "markersize": 2.6, "linestyle": ""} if mark == "dots" else {}
        shown = np.isfinite(y)
        ax.plot(x[shown], y[shown], "o", color=colour, markersize=2.6, clip_on=False)
        ax.vlines(x[shown], low[shown], high[shown], color=colour, linewidth=0.8)
    elif mark == "beyond":
        # Stacked, so that the series that miss at one x all show.
        taken = sum(artist.get_gid() == "beyond" for artist in ax.lines)
        look = {"color": colour, "linestyle": "", "markersize": 4}
        look["marker"] = "x" if part["line"].iloc[0] == "unreachable" else "^"
        heights = np.full(len(x), 0.98 - 0.045 * taken)
        ax.plot(x, heights, transform=ax.get_xaxis_transform(), gid="beyond", **look)
    elif mark != "curve":
        for position in np.unique(x[np.isfinite(x)]):
            ax.axvline(position, **look)
        for position in np.unique(y[np.isfinite(y)]):
            ax.axhline(position, **look)
    look["color"] = style.THRESHOLD if mark == "threshold" else style.NEUTRAL
    return Line2D([], [], **look)


def _power_label(value: float, _: int | None = None) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        return f"{value:g}".replace("-", "−")
    mantissa, exponent = f"{abs(value):.1e}".replace(".0", "").split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return "−" * int(value < 0) + (power if mantissa == "1" else f"{mantissa}·{power}")


def _set_scale(axis: Axis, quantity: Quantity, values: Array, resolution: Array) -> None:
    """`resolution` holds the sizes that a scale through zero should still tell apart."""
    set_scale = getattr(axis.axes, f"set_{axis.axis_name}scale")  # type: ignore[attr-defined]
    positive, sizes = values[values > 0], resolution[resolution > 0]
    if quantity.scale == "linear" or not positive.size:
        if np.all(values[np.isfinite(values)] % 1 == 0) and axis is axis.axes.xaxis:
            axis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        return
    if quantity.scale == "log":
        set_scale("log")
        decades = np.log10(positive.max() / positive.min())
        # Even steps crowd at the far end of a log axis, and more so where labels lie end to end.
        narrow, bins = (0.55, 3) if axis is axis.axes.xaxis else (0.7, 6)
        if decades < narrow:
            axis.set_major_locator(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10]))
            axis.set_minor_locator(ticker.NullLocator())
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
            return
        steps = (1, 2, 5) if decades < 1.5 else (1, 3) if decades < 2 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
        axis.set_minor_formatter(ticker.NullFormatter())
    else:
        if quantity.scale == "from_zero":
            linear = positive.min()
        else:
            typical = np.quantile(sizes, 0.3) if sizes.size else positive.min()
            linear = 10 ** np.ceil(np.log10(typical))
            if positive.max() < 12 * linear:  # then a linear axis resolves it all
                axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
                axis.set_major_formatter(ticker.FuncFormatter(_power_label))
                return
        decades = max(np.log10(positive.max() / linear), 1)
        set_scale("symlog", linthresh=linear, linscale=max(0.3, decades / 7))
        first = np.ceil(np.log10(linear) - 1e-9)
        powers = 10 ** np.arange(first, first + decades + 2, np.ceil(decades / 5))
        axis.set_major_locator(ticker.FixedLocator([*-powers, 0, *powers]))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(_power_label))


def _set_limits(ax: Axes, rows: pd.DataFrame, x: Quantity, y: Quantity) -> None:
    """Fit the curves. A band may reach zero or infinity, so on a log axis it gets limited room."""
    heights = rows[["y", "low", "high"]].to_numpy().ravel()
    if y.scale == "log":
        heights = np.clip(heights, rows["y"].min() / 1.6, rows["y"].max() * 2)
    room = 0.3 if (rows["mark"] == "beyond").any() else 0.04
    for axis, values, top in ((ax.xaxis, rows["x"].to_numpy(), 0.04), (ax.yaxis, heights, room)):
        ends = axis.get_transform().transform(values[np.isfinite(values)])
        if ends.size:
            width = np.ptp(ends) or 0.5 * abs(ends[0]) or 1
            bottom = 0 if axis is ax.xaxis and x.scale == "from_zero" else 0.04
            padded = np.array([ends.min() - bottom * width, ends.max() + top * width])
            limits = axis.get_transform().inverted().transform(padded)
            (ax.set_xlim if axis is ax.xaxis else ax.set_ylim)(*limits)
