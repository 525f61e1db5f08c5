"""Draw a panel whose rows are the cells of a heat map."""

import numpy as np
import pandas as pd
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.font_manager import FontProperties

from adaptive_features.core.quantities import Quantity
from adaptive_features.figures.labels import verbatim
from adaptive_features.figures.scales import power_label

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
        labels = [verbatim(ticks[values[i]]) or f"{values[i]:.6g}" for i in shown]
        axis.set_ticks(np.add(shown, 0.5), labels)
    if max(grid.shape) <= MOST_ANNOTATED:
        size = FontProperties().get_size_in_points() - 2.5
        for (_, row), column, level in zip(rows.iterrows(), x[1], y[1], strict=True):
            known, failed = np.isfinite(row["value"]), int(float(row["failed"] or 0))
            lines = [f"{row['value']:.3g}"] * int(known)
            if np.isfinite(margin := max(row["high"] - row["value"], row["value"] - row["low"])):
                lines.append(f"± {margin:.2g}")
            lines += [f"{failed} failed"] * bool(failed)
            colour = "white" if known and norm(row["value"]) < 0.55 else "black"
            ax.text(
                column + 0.5,
                level + 0.5,
                "\n".join(lines),
                ha="center",
                va="center",
                color=colour,
                size=size,
            )
