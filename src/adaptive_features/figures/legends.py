"""A figure's legend: one for all panels, unless a colour or dash means different things."""

import math
from collections.abc import Callable
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from adaptive_features.figures import texts
from adaptive_features.figures.texts import wrapped

Entries = dict[str, Line2D]
_HANDLE_INCHES = 0.4  # of an entry's line, and the gaps around it


def add_legend(holder: Axes | Figure, entries: Entries, **placement: Any) -> Legend:
    spacing: dict[str, Any] = {
        "handlelength": 2.2,
        "columnspacing": 1,
        "labelspacing": 0.25,
        "handletextpad": 0.5,
    }
    return holder.legend(
        list(entries.values()), list(entries), frameon=False, **spacing, **placement
    )


def looks(entries: Entries) -> dict[str, str]:
    return {
        name: repr((line.get_color(), line.get_gid(), line.get_marker(), line.get_linewidth()))
        for name, line in entries.items()
    }


def merged(legends: list[Entries], *, always: bool) -> Entries | None:
    """One legend for all panels.

    None if a name, a colour or a dash means different things in two of them.
    """
    pairs = {pair for legend in legends for pair in looks(legend).items()}
    is_one_to_one = len(pairs) == len({name for name, _ in pairs}) == len({v for _, v in pairs})
    if not (always or is_one_to_one):
        return None
    entries = {name: line for legend in legends for name, line in legend.items()}
    # Colours, which are drawn thick, come before kinds of line.
    return dict(sorted(entries.items(), key=lambda entry: entry[1].get_linewidth() < 2))


def _fitted(
    make: Callable[[Entries, int], Legend], entries: Entries, inches: float, figure: Figure
) -> Legend:
    """The legend in as few rows as fit that width."""
    size, room = rcParams["legend.fontsize"], max(inches - _HANDLE_INCHES, 1.2)
    entries = {wrapped(name, room, figure, size): line for name, line in entries.items()}
    counts = sorted({math.ceil(len(entries) / (1 + i)) for i in range(len(entries))}, reverse=True)
    for columns in counts:
        legend = make(entries, columns)
        for text in legend.get_texts():
            texts.escape(text)
        if columns == 1 or legend.get_window_extent().width <= inches * figure.dpi:
            break
        legend.remove()
    return legend


def below_all(figure: Figure, entries: Entries, bottom: float) -> Legend:
    """Place the legend below all panels, with its lower edge `bottom` inches above the page's."""
    anchor = {"bbox_to_anchor": (figure.get_figwidth() / 2, bottom), "borderaxespad": 0}
    anchor |= {"bbox_transform": figure.dpi_scale_trans, "loc": "lower center"}  # type: ignore[dict-item]
    return _fitted(
        lambda shown, columns: add_legend(figure, shown, ncols=columns, **anchor),
        entries,
        figure.get_figwidth() - 0.1,
        figure,
    )


def below_panel(figure: Figure, ax: Axes, entries: Entries, inches: float) -> Legend:
    """Place the legend under the label of the panel's x axis, where it hides no data."""
    labels = ax.xaxis.get_tightbbox()
    depth = (ax.bbox.y0 - labels.y0) / figure.dpi if labels else 0
    anchor: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "loc": "upper center", "borderaxespad": 0}
    anchor["bbox_transform"] = offset_copy(ax.transAxes, figure, y=-depth, units="inches")
    return _fitted(
        lambda shown, columns: add_legend(ax, shown, ncols=columns, **anchor),
        entries,
        inches,
        figure,
    )
