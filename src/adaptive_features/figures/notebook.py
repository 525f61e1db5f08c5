"""Draw a panel of a stored table on a user's own axes."""

from os import PathLike

import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes

from adaptive_features.core.errors import UserError
from adaptive_features.core.quantities import by_name
from adaptive_features.figures.legends import add_legend
from adaptive_features.figures.panel import draw_rows, read_table, split_panels
from adaptive_features.figures.texts import escape_texts
from adaptive_features.studies import kinds
from adaptive_features.studies.common.labels import SHARED
from adaptive_features.studies.study import Study


def draw(table: pd.DataFrame | str | PathLike[str], ax: Axes, *, panel: int = 0) -> Axes:
    """Draw a panel of `results/tables/NAME.csv` on `ax`. Panels count from 0, row by row."""
    quantities = by_name(*(a for kind in kinds() for a in Study(kind).look.axes)) | SHARED
    panels = split_panels(read_table(table, quantities))
    if panel not in range(-len(panels), len(panels)):
        raise UserError(f"the table has the panels 0 to {len(panels) - 1}")
    users_own = list(ax.texts)
    if handles := draw_rows(panels[int(panel)], ax, panels, quantities):
        add_legend(ax, handles)
    if rcParams["text.usetex"]:
        escape_texts(ax, untouched=users_own)
    return ax
