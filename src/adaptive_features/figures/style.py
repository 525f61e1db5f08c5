"""The one style: colours that survive colour blindness, and text that stays text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import colormaps

NEUTRAL, THRESHOLD = "#333333", "#c1121f"
DASHES: tuple[Any, ...] = ((4, 1.5), (1, 1.3), (5, 1.3, 1, 1.3), (2.5, 2.5), (5, 1, 1, 1, 1, 1))
MARK_DASHES = ((1, 3), (7, 2, 1, 2))
_OKABE_ITO = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")


def settings(font_size: float) -> dict[str, Any]:
    return dict(sns.axes_style("ticks")) | {
        "font.family": "DejaVu Sans",  # ships with Matplotlib, so every machine draws alike
        "font.size": font_size,
        "axes.titlesize": font_size,
        "xtick.labelsize": font_size - 1,
        "ytick.labelsize": font_size - 1,
        "legend.fontsize": font_size - 1,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
        "xtick.major.size": 3,
        "ytick.major.size": 3,
        "pdf.fonttype": 42,  # embedded TrueType; journals refuse Type 3
        "svg.hashsalt": "adaptive-features",
    }


def palette(series: Sequence[str]) -> dict[str, Any]:
    """Values of one setting run from dark to light. Other series get distinct hues."""
    named = [label for label in series if label]
    ordered = all(re.match(r"\S+ = [\d.e^{}-]+\$?(,|$)", label) for label in named)
    colours: Sequence[Any] = _OKABE_ITO
    if (ordered and len(named) > 1) or len(named) > len(_OKABE_ITO):
        colours = [
            tuple(rgba) for rgba in colormaps["viridis"](np.linspace(0.05, 0.82, len(named)))
        ]
    return dict(zip(named, colours, strict=False)) | {"": NEUTRAL if named else _OKABE_ITO[0]}
