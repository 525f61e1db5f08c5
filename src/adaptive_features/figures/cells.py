"""Draw a panel whose rows are the cells of a heat map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy  # its parts load on first use
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from adaptive_features.core.arrays import Array
from adaptive_features.core.quantities import Quantity
from adaptive_features.figures.scales import power_label
from adaptive_features.figures.texts import verbatim
from adaptive_features.studies.common.labels import is_evenly_spaced

MOST_ANNOTATED = 6  # cells along an axis; with more, the intervals are in the table alone


def draw_cells(rows: pd.DataFrame, ax: Axes, every: pd.Series, value: Quantity) -> None:
    """`every` holds the values of all panels, which share one colour scale."""
    x, y = (np.unique(rows[axis], return_inverse=True) for axis in "xy")
    grid = np.full((len(y[0]), len(x[0])), np.nan)
    grid[y[1], x[1]] = rows["value"]
    finite = every[np.isfinite(every)]
    logarithmic = value.scale != "linear" and 0 < 8 * finite.min() <= finite.max()
    ends = (finite.min(), finite.max()) if len(finite) else (0, 1)
    norm = (LogNorm if logarithmic else Normalize)(*ends)
    mesh = ax.pcolormesh(grid, cmap=colormaps["cividis"].with_extremes(bad="#eeeeee"), norm=norm)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=value.label)
    if logarithmic:
        steps = (1, 2, 5) if ends[1] < 100 * ends[0] else (1,)
        bar.set_ticks(ticker.LogLocator(subs=steps))
        bar.formatter, bar.minorformatter = (
            ticker.FuncFormatter(power_label),
            ticker.NullFormatter(),
        )

    for axis, name, (values, _) in ((ax.xaxis, "x", x), (ax.yaxis, "y", y)):
        ticks = dict(zip(rows[name], rows[f"{name}_tick"], strict=True))
        shown = range(0, len(values), -(-len(values) // MOST_ANNOTATED))
        numbers = _distinct_labels(values)
        axis.set_ticks(
            np.add(shown, 0.5), [verbatim(ticks[values[i]]) or numbers[i] for i in shown]
        )
    size, annotated = FontProperties().get_size_in_points() - 2.5, is_annotated(rows)
    for (_, row), column, level in zip(rows.iterrows(), x[1], y[1], strict=True):
        if annotated or row["failed"] > 0 or row["is_bound"]:
            text = _annotation(row) if annotated else "×" if row["failed"] > 0 else "≤"
            colour = "white" if np.isfinite(row["value"]) and norm(row["value"]) < 0.55 else "black"
            ax.text(
                column + 0.5, level + 0.5, text, ha="center", va="center", color=colour, size=size
            )


def draw_theories(
    rows: pd.DataFrame, cells: pd.DataFrame, ax: Axes, dashes: Mapping[str, Any]
) -> dict[str, Line2D]:
    """Return the legend's entries."""
    ax.autoscale(enable=False)
    outline, handles = [withStroke(linewidth=2.2, foreground="white")], {}
    for name, line in rows.groupby("line", sort=False):
        x, y = (_among(np.unique(cells[axis]), line[axis].to_numpy()) for axis in "xy")
        style = (0, dashes[str(name)]) if dashes[str(name)] else "-"
        (handles[str(name)],) = ax.plot(
            x, y, color="#d55e00", linewidth=1.2, linestyle=style, path_effects=outline
        )
    return handles


def _among(centres: Array, values: Array) -> Array:
    """Where values lie on an axis that gives each cell the width 1."""
    if len(centres) == 1:
        return np.where(values == centres[0], 0.5, np.nan)
    if centres[0] > 0 and not is_evenly_spaced(centres):
        centres, values = np.log(centres), np.log(np.where(values > 0, values, np.nan))
    return scipy.interpolate.make_interp_spline(centres, np.arange(len(centres)) + 0.5, k=1)(values)


def is_annotated(rows: pd.DataFrame) -> bool:
    return rows.loc[rows["mark"] == "cell", ["x", "y"]].nunique().max() <= MOST_ANNOTATED


def _number(value: float, digits: int) -> str:
    """A cell's text: such as 390, or a power of ten where that is shorter."""
    rounded = float(f"{value:.{digits}g}")
    if not 1e-4 <= abs(rounded) < 1e6 and float(f"{rounded:.4g}") == rounded:
        return power_label(rounded)
    return np.format_float_positional(rounded, trim="-").replace("-", "−")


def _distinct_labels(values: Array) -> list[str]:
    """Whole numbers in full, and others with as few digits as tell them apart."""
    for digits in range(3, 18):
        labels = [_number(each, digits if each % 1 else max(digits, 6)) for each in values]
        if len(set(labels)) == len(labels):
            break
    return labels


def _annotation(row: pd.Series) -> str:
    lines = (
        [f"{'≤ ' * row['is_bound']}{_number(row['value'], 3)}"] if np.isfinite(row["value"]) else []
    )
    up, down = row["high"] - row["value"], row["value"] - row["low"]
    if np.isfinite([up, down]).all():
        up, down = _number(up, 2), _number(down, 2)
        lines += [f"± {up}"] if up == down else [f"+{up}", f"−{down}"]
    if row["failed"] > 0:
        lines.append(f"{row['failed']:.0f} failed")
    return "\n".join(lines)
