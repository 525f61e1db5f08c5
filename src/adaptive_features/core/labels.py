"""Labels that remember the values in them, so that a table can give each value its column."""

from typing import Any

import numpy as np

from adaptive_features.core.quantities import SETTINGS

Part = str | dict[str, Any]  # words, or values by column: the first names the part


class Label(str):
    """Reads as plain text, such as "diagonal, γ = 2"."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> "Label":
        label = super().__new__(cls, ", ".join(map(plain_text, parts)))
        label.parts = parts
        return label


def parts_of(label: str) -> tuple[Part, ...]:
    return label.parts if isinstance(label, Label) else (label,) * bool(label)


def join(*labels: str) -> Label:
    return Label(*(part for label in labels for part in parts_of(label)))


def equation(key: str, value: Any) -> Label:
    return Label({key: value})


def with_slope(label: str, slope: tuple[Any, ...]) -> Label:
    """`slope` starts with the value and the ends of its interval."""
    if not np.isfinite(slope[0]):
        return join(label)
    columns = dict(zip(("slope", "slope_low", "slope_high"), map(float, slope), strict=False))
    return join(label, Label(columns))


def number_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return " ".join(str(value).splitlines())
    short = f"{value:.10e}".replace(".0000000000e+0", "e")
    return f"{value:.10g}" if abs(value) < 1e5 else min(f"{value:.10g}", short, key=len)


def plain_text(part: Part) -> str:
    if isinstance(part, str):
        return part
    if len(part) == 1:
        ((key, value),) = part.items()
        symbol = SETTINGS[key].symbol if key in SETTINGS else None
        return f"{symbol[0] if symbol else key} = {number_text(value)}"
    value, low, high = part.values()
    margin = np.maximum(high - value, value - low)
    digits = 3 if margin < 0.01 else 2
    interval = f" ± {margin:.{digits}f}" if np.isfinite(margin) else " (unbounded)"
    return f"slope {value:.{digits}f}{interval}".replace("-", "−")
