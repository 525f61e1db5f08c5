"""Lay a table's panels out as one figure, with its legends and a line that explains the bands."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import get_registered_canvas_class
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox, offset_copy

from adaptive_features.figures import footer, legends, style, texts
from adaptive_features.figures.layout import Layout
from adaptive_features.figures.panel import (
    Quantities,
    Sharing,
    draw_rows,
    read_table,
    split_panels,
)
from adaptive_features.figures.texts import LABELS, wrapped

# Without dates, so that the same table gives the same bytes.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_LEAST_WIDTH = 1.7  # inches for a panel, at 8 points
_MARGIN = 0.05  # inches


def render(
    table: Path, quantities: Quantities, formats: Sequence[str], layout: Layout
) -> tuple[list[bytes], str]:
    """A picture in each format, and the characters of its labels that the font lacks."""
    # From the library's defaults, so that a user's matplotlibrc changes nothing.
    sheets: list[Any] = [
        "default",
        style.settings(layout.font_size),
        style.of_sheet(layout.style_sheet),
    ]
    with matplotlib.style.context(sheets):
        rows = read_table(table, quantities)
        figure = _build(
            rows, quantities, replace(layout, font_size=matplotlib.rcParams["font.size"])
        )
        _freeze_layout(figure)
        pictures = saved(figure, formats, layout.dpi, bbox_inches=_page_for_overhangs(figure))
        known = get_font(findfont(FontProperties())).get_charmap()
    used = set("".join(rows[[*LABELS, "x_name", "y_name"]].to_numpy().ravel()))
    return pictures, "".join(
        sorted(each for each in used if ord(each) not in known and not each.isspace())
    )


def saved(figure: Figure, formats: Sequence[str], dpi: int, **options: Any) -> list[bytes]:
    files = {suffix: io.BytesIO() for suffix in formats}
    for suffix, file in files.items():
        figure.savefig(file, format=suffix, dpi=dpi, metadata=_METADATA[suffix], **options)
    return [file.getvalue() for file in files.values()]


@cache
def load_fonts(*formats: str) -> None:
    """All that the first picture would load, for a process that others are forked from."""
    with matplotlib.style.context(["default", style.settings(8)]):
        figure = Figure((1, 1))
        figure.text(0, 0, r"a $n^2 \phi$")
        figure.savefig(io.BytesIO(), format="png")
    for suffix in formats:
        get_registered_canvas_class(suffix)


def _freeze_layout(figure: Figure) -> None:
    """Lay out once for all formats. The solver's last bits vary, and would show in a PDF."""
    engine = figure.get_layout_engine()
    assert engine is not None
    engine.execute(figure)
    if _page_for_overhangs(figure):  # at their new size, the axes chose ticks with longer labels
        engine.execute(figure)
    figure.set_layout_engine(None)
    for ax in figure.axes:
        ax.set_position(Bbox(np.round(ax.get_position().get_points() * 2**14) / 2**14))


def _page_for_overhangs(figure: Figure) -> Bbox | None:
    """Where a text that cannot be broken passes the edge, the page grows."""
    texts: list[Any] = [*figure.texts, *figure.legends]
    for ax in figure.axes:
        texts += [ax.get_legend(), ax.xaxis.label, ax.yaxis.label]
        texts += [text for text in ax.get_children() if isinstance(text, Text)]  # its title
    boxes = [each.get_window_extent() for each in texts if each and each.get_visible()]
    needed = Bbox.union([figure.bbox, *boxes])
    if np.abs(needed.get_points() - figure.bbox.get_points()).max() < 1:  # pixel
        return None
    return Bbox(np.round(needed.get_points() / figure.dpi, 2)).padded(0.05)


def _columns(panels: list[pd.DataFrame], wanted: int, most: int) -> int:
    names = [part["y_name"].iloc[0] for part in panels]
    period = len(set(names))
    if wanted < period <= min(most, len(names) / 2) and names[period:] == names[:-period]:
        return period  # a column for each quantity
    rows = math.ceil(len(panels) / min(wanted, most))
    return math.ceil(len(panels) / rows)  # 2 + 2, not 3 + 1


def _build(table: pd.DataFrame, quantities: Quantities, layout: Layout) -> Figure:
    """The page is as high as its measured parts need. Matplotlib's layout then places them."""
    width, panels = layout.width, split_panels(table)
    most = max(int(width * 8 / layout.font_size / _LEAST_WIDTH), 1)
    columns = _columns(panels, layout.columns, most)
    rows = math.ceil(len(panels) / columns)
    figure = Figure((width, rows * layout.panel_height), layout="constrained")
    FigureCanvasAgg(figure)
    axes = [figure.add_subplot(rows, columns, 1 + i) for i in range(len(panels))]
    entries, further = [], np.zeros(rows * columns)  # inches that each panel needs beyond the usual
    room = width / columns - 0.6
    for i, (ax, part) in enumerate(zip(axes, panels, strict=True)):
        sharing = _sharing(i, panels, columns, layout)
        entries.append(draw_rows(part, ax, panels, quantities, sharing))
        if i % columns and sharing.y is not None and _has_y_of(part, panels[i - 1]):
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)
        if panels[1:]:
            ax.set_title(f"{footer.letter(i)} {ax.get_title()}")
        further[i] = _wrap_texts(figure, ax, room, layout.panel_height - 0.3)
        if matplotlib.rcParams["text.usetex"]:
            texts.escape_texts(ax)

    sentences = footer.sentences(table, quantities) if layout.has_footer else []
    below = _add_line(figure, " ".join(sentences), layout.font_size - 1, at_top=False)
    heading = table["figure_title"].iloc[0] if panels[1:] else ""
    above = _add_line(figure, heading, layout.font_size, at_top=True)
    if (one := legends.merged(entries, always=layout.is_one_chart)) is not None:
        below += _inches(legends.below_all(figure, one, below + _MARGIN)) + _MARGIN if one else 0
    for i, own in enumerate(entries if one is None else []):
        under = entries[i + columns] if i + columns < len(entries) else {}
        if own and legends.looks(own) != legends.looks(under):  # else that one serves both
            further[i] += _inches(legends.below_panel(figure, axes[i], own, room + 0.2))

    height = (
        rows * layout.panel_height + further.reshape(rows, -1).max(axis=1).sum() + below + above
    )
    figure.set_figheight(height)
    area = (0, below / height, 1, 1 - (below + above) / height)
    figure.set_layout_engine("constrained", rect=area, h_pad=0.03)
    return figure


def _has_y_of(panel: pd.DataFrame, other: pd.DataFrame) -> bool:
    return panel["y_name"].iloc[0] == other["y_name"].iloc[0] and panel["mark"].iloc[0] != "cell"


def _sharing(index: int, panels: list[pd.DataFrame], columns: int, layout: Layout) -> Sharing:
    def of_the_same(name: str) -> pd.DataFrame:
        return pd.concat(
            each for each in panels if each[name].iloc[0] == panels[index][name].iloc[0]
        )

    if layout.is_one_chart:
        return Sharing(of_the_same("x_name"), of_the_same("y_name"), pd.concat(panels))
    row = panels[index - index % columns :][:columns]
    return Sharing(y=pd.concat(row)) if layout.shares_y else Sharing()


def _inches(artist: Artist) -> float:
    return artist.get_window_extent().height / artist.get_figure(root=True).dpi  # type: ignore[union-attr]


def _add_line(figure: Figure, text: str, size: float, *, at_top: bool) -> float:
    """Write a line of text across the page. Returns the inches of height that it takes."""
    if not text:
        return 0
    text = wrapped(text, figure.get_figwidth() - 4 * _MARGIN, figure, size)
    place = offset_copy(figure.transFigure, figure, y=-_MARGIN if at_top else _MARGIN)
    side = "top" if at_top else "bottom"
    line = figure.text(0.5, int(at_top), text, ha="center", va=side, size=size, transform=place)
    return _inches(texts.escape(line)) + _MARGIN


def _wrap_texts(figure: Figure, ax: Axes, across: float, up: float) -> float:
    """Wrap the texts to a panel of this many inches.

    Returns the height that their new lines take.
    """
    size, small = ax.xaxis.label.get_fontsize(), matplotlib.rcParams["xtick.labelsize"]
    line = 1.2 * float(size) / 72
    ax.set_ylabel(wrapped(ax.get_ylabel(), up, figure, size))
    across = max(across - line * ax.get_ylabel().count("\n"), 0.8)
    title = wrapped(ax.get_title(), across, figure, matplotlib.rcParams["axes.titlesize"])
    ax.set(title="", xlabel=wrapped(ax.get_xlabel(), across, figure, size))
    ax.set_title(title, loc="left")
    lines = title.count("\n") + ax.get_xlabel().count("\n")
    for axis in (ax.xaxis, ax.yaxis):
        is_fixed = isinstance(axis.get_major_locator(), FixedLocator)
        # A panel in which every run failed has no ticks.
        if is_fixed and axis.get_scale() == "linear" and len(ticks := axis.get_ticklocs()):
            room = max(0.8 * across / len(ticks), 0.4) if axis is ax.xaxis else across / 3
            texts = [
                wrapped(each.get_text(), room, figure, small) for each in axis.get_ticklabels()
            ]
            axis.set_ticks(ticks, texts)
            breaks = max(text.count("\n") for text in texts)
            lines += breaks if axis is ax.xaxis else breaks * len(ticks)
    return lines * line
