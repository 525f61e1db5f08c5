"""The scale, ticks and limits of an axis."""

import re

import numpy as np
import pandas as pd
from matplotlib import rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.figures.style import MOST_STACKED

_SHARE = re.compile(r"accura|(^|_)(acc|top\d+|share|auc|recall)($|_|\d)", re.IGNORECASE)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def with_scale(axis: Quantity, values: pd.Series, *, is_height: bool = False) -> Quantity:
    """Positive values that span a factor of 8 get a logarithmic axis, unless one is stated."""
    if axis.scale == "symlog":
        return axis._replace(scale="signed")
    if axis.scale == "signed" and values.min() > 1e-9 * values.max() > 0:  # above rounding
        return axis._replace(scale="log")
    if axis.scale != "auto":
        return axis
    fills_unit_interval = is_height and values.min() >= 0.01 and 0.5 < values.max() <= 1
    if fills_unit_interval or _SHARE.search(axis.name):
        return axis._replace(scale="linear")
    if values.min() == 0 and values.max() >= 100 * values[values > 0].min():
        return axis._replace(scale="from_zero")
    return axis._replace(scale="log" if 0 < 8 * values.min() <= values.max() else "linear")


def power_label(value: float, _: int | None = None) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        return f"${value:g}$" if rcParams["text.usetex"] else f"{value:g}".replace("-", "−")
    mantissa, exponent = re.sub(r"\.?0*e", "e", f"{abs(value):.3e}").split("e")
    if rcParams["text.usetex"]:
        factor = "" if mantissa == "1" else rf"{mantissa}\cdot"
        return f"${'-' if value < 0 else ''}{factor}10^{{{int(exponent)}}}$"
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    size = power if mantissa == "1" else f"{mantissa}·{power}"
    return f"−{size}" if value < 0 else size


def set_scale(axis: Axis, quantity: Quantity, values: Array, resolution: Array) -> None:
    """`resolution` holds the sizes that a scale through zero should still tell apart."""
    apply = getattr(axis.axes, f"set_{axis.axis_name}scale")  # type: ignore[attr-defined]
    positive, sizes = values[values > 0], resolution[resolution > 0]
    if quantity.scale == "linear" or not positive.size:
        if np.all(values[np.isfinite(values)] % 1 == 0) and axis is axis.axes.xaxis:
            axis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        return
    if quantity.scale == "log":
        apply("log")
        decades = np.log10(positive.max() / positive.min())
        # Even steps crowd at the far end of a log axis, and more so where labels lie end to end.
        narrow, bins = (0.55, 3) if axis is axis.axes.xaxis else (0.7, 6)
        if decades < narrow:
            axis.set_major_locator(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10]))
            axis.set_minor_locator(ticker.NullLocator())
            axis.set_major_formatter(ticker.FuncFormatter(power_label))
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
                axis.set_major_formatter(ticker.FuncFormatter(power_label))
                return
        decades = max(np.log10(positive.max() / linear), 1)
        apply("symlog", linthresh=linear, linscale=max(0.3, decades / 7))
        first = np.ceil(np.log10(linear) - 1e-9)
        powers = 10 ** np.arange(first, first + decades + 2, np.ceil(decades / 5))
        axis.set_major_locator(ticker.FixedLocator([*-powers, 0, *powers]))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(power_label))


def set_limits(ax: Axes, places: pd.Series, rows: pd.DataFrame, x: Quantity, y: Quantity) -> None:
    """Fit the curves. A band may reach zero or infinity, so on a log axis it gets limited room."""
    heights = rows[["y", "low", "high"]].to_numpy().ravel()
    if ax.get_yscale() == "log":
        heights = np.clip(heights, rows["y"].min() / 1.6, rows["y"].max() * 2)
    across = (0 if x.scale == "from_zero" else 0.04, 0.04)
    # Room for the arrows of the series that lie off the axis, which are stacked.
    arrows = (rows[rows["mark"] == mark] for mark in ("below", "beyond"))
    counts = (len(each.drop_duplicates(["series", "line"])) for each in arrows)
    up = [0.04 + 0.07 * min(count, MOST_STACKED) for count in counts]
    for axis, values, (bottom, top) in (
        (ax.xaxis, places.to_numpy(), across),
        (ax.yaxis, heights, up),
    ):
        ends = axis.get_transform().transform(values[np.isfinite(values)])
        if ends.size:
            width = np.ptp(ends) or 0.5 * abs(ends[0]) or 1
            padded = np.array([ends.min() - bottom * width, ends.max() + top * width])
            limits = axis.get_transform().inverted().transform(padded)
            (ax.set_xlim if axis is ax.xaxis else ax.set_ylim)(*limits)
