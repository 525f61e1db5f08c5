"""Make a figure's labels from a table's values, in Matplotlib's mathtext."""

import re
from collections.abc import Mapping
from contextlib import suppress
from string import Formatter
from typing import Any

import pandas as pd

from adaptive_features.core.labels import number_text, plain_text
from adaptive_features.core.quantities import Quantity

LABELS = ("panel", "series", "line")
# How the studies' plain notation is set. Values never pass through it.
_NOTATION = {
    "n_c": "n_c",
    "t*": "t^*",
    "Var f*": r"\mathrm{Var}\,f^*",
    "T₀": "T_0",
    "T₁": "T_1",
    "s/n": "s/n",
    "1/n": "1/n",
    "t = 0": "t = 0",
    "t = t*": "t = t^*",
    "n^(−p/(p+1))": "n^{-p/(p+1)}",
    "d^(2r₀)": "d^{2r_0}",
    "σ²p(d−p)/n": r"\sigma^2 p(d-p)/n",
    "min(d/n, ‖w*‖²)": r"\min(d/n, \Vert w^*\Vert^2)",
}
_SYMBOL = re.compile("|".join(rf"(?<!\w){re.escape(key)}(?!\w)" for key in _NOTATION))


def verbatim(text: str) -> str:
    return text.replace("$", r"\$")


def _value(cell: Any) -> Any:
    with suppress(ValueError):
        if isinstance(cell, str) and repr(float(cell)).removesuffix(".0") == cell.removesuffix(
            ".0"
        ):
            return float(cell)
    return cell


def _setting(part: dict[str, Any], quantities: Mapping[str, Quantity]) -> str:
    key, value = next(iter(part.items()))
    symbol = quantities.get(key, Quantity(key)).symbol
    if not symbol or isinstance(value, str | bool):
        return verbatim(plain_text(part))
    number = re.sub(r"^1e\+?(-?)0*(\d+)", r"10^{\1\2}", number_text(value))
    return f"${symbol[1]} = {number}$"


def _typeset(row: pd.Series, name: str, quantities: Mapping[str, Quantity]) -> str:
    plain = typeset = ""
    for words, columns, _, _ in Formatter().parse(row.get(f"{name}_pattern", "")):
        plain += words
        typeset += _SYMBOL.sub(lambda found: f"${_NOTATION[found[0]]}$", verbatim(words))
        if columns:
            part = {c.removeprefix("parameter_"): _value(row.get(c)) for c in columns.split()}
            part = {key: float("nan") if value == "" else value for key, value in part.items()}
            plain, typeset = plain + plain_text(part), typeset + _setting(part, quantities)
    # A label that someone has edited, or from a table without patterns, stays as it is.
    return typeset if plain == row[name] else verbatim(row[name])


def with_labels(table: pd.DataFrame, quantities: Mapping[str, Quantity]) -> pd.DataFrame:
    """The table with its labels as they are to be drawn."""
    made = {}
    for name in LABELS:
        rows = table.drop_duplicates(name).iterrows()
        made[name] = table[name].map(
            {row[name]: _typeset(row, name, quantities) for _, row in rows}
        )
    return table.assign(**made)
