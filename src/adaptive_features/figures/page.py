"""Lay a table's panels out as one figure, with its legends and a line that explains the bands."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from adaptive_features.figures import style
from adaptive_features.figures.panel import add_legend, draw_rows, read_table, split_panels

# Without dates, so that the same table gives the same bytes.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_POINTS_PER_INCH = 72


def render(
    table: Path,
    columns: int,
    formats: Sequence[str],
    *,
    width: float,
    panel_height: float,
    font_size: float,
    dpi: int,
) -> list[bytes]:
    # From the library's defaults, so that a user's matplotlibrc changes nothing.
    with matplotlib.style.context(["default", style.settings(font_size)]):
        figure = _build(read_table(table), columns, width, panel_height, font_size)
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # laid out once, not again for each format
        pictures = []
        for suffix in formats:
            picture = io.BytesIO()
            figure.savefig(picture, format=suffix, dpi=dpi, metadata=_METADATA[suffix])
            pictures.append(picture.getvalue())
    return pictures


def _build(
    table: pd.DataFrame, columns: int, width: float, panel_height: float, font_size: float
) -> Figure:
    panels = split_panels(table)
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure((width, rows * panel_height))
    FigureCanvasAgg(figure)
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[i]) for i in range(len(panels))]
    legends = [draw_rows(part, ax) for part, ax in zip(panels, axes, strict=True)]

    # Legends stand below their panels, where they hide no data. A row that shares one has one.
    line_height = 1.3 * font_size / _POINTS_PER_INCH
    characters = width * _POINTS_PER_INCH / (0.56 * (font_size - 1))
    legend_lines = 0
    for first in range(0, len(panels), columns):
        row, following = (
            legends[first : first + columns],
            legends[first + columns : first + 2 * columns],
        )
        if len(row) == len(following) and all(map(_same, row, following)):
            continue
        most = 0
        for ax, handles in zip(axes[first : first + columns], row, strict=True):
            if handles:
                across = max(1, int(characters / columns / (max(map(len, handles)) + 8)))
                drop = ScaledTranslation(0, -2.7 * line_height, figure.dpi_scale_trans)
                anchor = {"bbox_to_anchor": (0.45, 0), "bbox_transform": ax.transAxes + drop}
                add_legend(ax, handles, loc="upper center", ncols=across, borderaxespad=0, **anchor)
                most = max(most, math.ceil(len(handles) / across))
        legend_lines += most

    note = textwrap.fill(_note(table), int(characters * 0.98))
    footer = (note.count("\n") + 1.6) * line_height
    height = rows * panel_height + legend_lines * line_height + footer
    figure.set_figheight(height)
    figure.text(
        0.5,
        0.4 * line_height / height,
        note,
        ha="center",
        va="bottom",
        size=font_size - 1,
        parse_math=False,
    )
    figure.set_layout_engine("constrained", rect=(0, footer / height, 1, 1 - footer / height))
    return figure


def _same(first: dict[str, Line2D], second: dict[str, Line2D]) -> bool:
    def looks(handles: dict[str, Line2D]) -> list[object]:
        return [(name, line.get_color(), line.get_linestyle()) for name, line in handles.items()]

    return looks(first) == looks(second)


def _note(table: pd.DataFrame) -> str:
    bands = [band for band in table["band"].unique() if band]
    explained = [f"Bands and bars: {'; '.join(bands)}."] if bands else []
    return " ".join([*explained, *table["line"][table["mark"] == "note"]])
