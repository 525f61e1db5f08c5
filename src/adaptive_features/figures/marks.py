"""Draw the rows of one curve, or of one set of marks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from adaptive_features.core.arrays import Array
from adaptive_features.figures import style

JOINED = ("curve", "whiskers", "points", "theory")
UNKNOWN, NOT_POSITIVE, BOUND = "infinite or unknown", "zero or less", "only an upper bound"
_CROSSED = ("unreachable", "runs failed", UNKNOWN)
_ALONG_TRAINING = ("time", "time_ratio", "step")


def with_gaps_marked(rows: pd.DataFrame, *, is_logarithmic: bool) -> pd.DataFrame:
    """With a mark for each measurement that has no place on the axis, or is only a bound."""
    is_measured = rows["mark"].isin([*JOINED, "dots"]) & (rows["runs"] > 0) & np.isfinite(rows["x"])
    explained = rows[rows["mark"].isin(["beyond", "below"])]
    marked = set(zip(explained["series"], explained["x"], strict=True))
    is_new = np.array([at not in marked for at in zip(rows["series"], rows["x"], strict=True)])
    # Along training, the first failure stands for all the later times.
    has_failed = (rows["failed"] > 0) & rows["x_name"].isin(_ALONG_TRAINING)
    unknown = rows[is_measured & is_new & ~np.isfinite(rows["y"]) & ~has_failed]
    too_low = rows[
        is_measured & is_new & (rows["y"] <= 0) & np.isfinite(rows["y"]) & is_logarithmic
    ]
    blank = dict.fromkeys(("y", "low", "high"), np.nan)
    marks = [
        unknown.assign(**blank, mark="beyond", line=UNKNOWN),
        too_low.assign(**blank, mark="below", line=NOT_POSITIVE),
        rows[is_measured & rows["is_bound"]].assign(mark="bound", line=BOUND),
    ]
    return pd.concat([rows, *marks], ignore_index=True)


def draw_marks(ax: Axes, part: pd.DataFrame, mark: str, look: dict[str, Any]) -> Line2D:
    """Returns how the legend shows this kind of line."""
    x, y = part["x"].to_numpy(), part["y"].to_numpy()
    if mark in (*JOINED, "dots"):
        look = _draw_curve(ax, part, mark, look)
    elif mark in ("bound", "stop"):
        marker = "v" if mark == "bound" else "s"
        look = {"color": look["color"], "linestyle": "", "marker": marker, "markersize": 4.5}
        look |= {"markerfacecolor": "white", "markeredgewidth": 0.6}
        ax.plot(x, y, zorder=3, **look)
    elif mark in ("beyond", "below"):
        # Stacked, so that the series that miss at one x all show.
        taken = min(sum(artist.get_gid() == mark for artist in ax.lines), style.MOST_STACKED - 1)
        look = {"color": look["color"], "linestyle": "", "markersize": 4}
        arrow, inset = "^" if mark == "beyond" else "v", 0.03 + 0.045 * taken
        look["marker"] = "x" if part["line"].iloc[0] in _CROSSED else arrow
        heights = np.full(len(x), 1 - inset if mark == "beyond" else inset)
        ax.plot(x, heights, transform=ax.get_xaxis_transform(), gid=mark, **look)
    else:
        if mark == "threshold":
            look |= {"color": style.THRESHOLD, "linestyle": "--"}
        for position in np.unique(x[np.isfinite(x)]):
            ax.axvline(position, **look)
        for position in np.unique(y[np.isfinite(y)]):
            ax.axhline(position, **look)
        low, high = _clipped(part, ("low", "high"), ax.get_ylim())
        if np.isfinite(low[0]):
            ax.axhspan(low[0], high[0], color=look["color"], alpha=0.12, linewidth=0)
    look["color"] = style.THRESHOLD if mark == "threshold" else style.NEUTRAL
    return Line2D([], [], **look)


def _draw_curve(ax: Axes, part: pd.DataFrame, mark: str, look: dict[str, Any]) -> dict[str, Any]:
    x, y, colour = part["x"].to_numpy(), part["y"].to_numpy(), look["color"]
    shown = np.isfinite(x) & np.isfinite(y)
    for values, scale in ((x, ax.get_xscale()), (y, ax.get_yscale())):
        shown &= (values > 0) | (scale != "log")
    low, high = (
        np.where(shown, end, np.nan) for end in _clipped(part, ("low", "high"), ax.get_ylim())
    )
    if mark != "dots":  # NaN breaks the line, so a gap is never bridged
        (line,) = ax.plot(np.where(shown, x, np.nan), np.where(shown, y, np.nan), **look)
        line.set_linewidth(1.1)
    if mark == "curve" and np.isfinite(low).any():
        ax.fill_between(x, low, high, color=colour, alpha=0.17, linewidth=0)
    if mark == "whiskers":
        few = slice(None, None, -max(len(x) // 8, 1))
        ax.vlines(x[few], low[few], high[few], color=colour, linewidth=0.6)

    # A point without a neighbour has no line and no band to show it.
    is_alone = ~np.append(shown[1:], False) & ~np.append(False, shown[:-1])
    dotted = shown & (is_alone | (mark in ("points", "dots")))
    for values, limits in ((x, ax.get_xlim()), (y, ax.get_ylim())):
        dotted &= (min(limits) <= values) & (values <= max(limits))
    if dotted.any():
        dots: dict[str, Any] = {"color": colour, "markersize": 2.6, "linestyle": ""}
        # Unclipped, so that a dot at the axis' end is whole.
        ax.plot(x[dotted], y[dotted], marker="o", clip_on=False, in_layout=False, **dots)
        left, right = _clipped(part, ("x_low", "x_high"), ax.get_xlim())
        ax.vlines(x[dotted], low[dotted], high[dotted], color=colour, linewidth=0.8)
        ax.hlines(y[dotted], left[dotted], right[dotted], color=colour, linewidth=0.8)
    return look | {"marker": "o", "markersize": 2.6, "linestyle": ""} if mark == "dots" else look


def _clipped(
    part: pd.DataFrame, columns: tuple[str, str], limits: tuple[float, float]
) -> list[Array]:
    return [np.clip(part[column].to_numpy(), min(limits), max(limits)) for column in columns]
