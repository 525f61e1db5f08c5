"""Set a table's plain labels in Matplotlib's mathtext or in LaTeX, and break them into lines."""

import re
from collections.abc import Collection, Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from adaptive_features.core.quantities import Quantity

LABELS = ("panel", "series", "line")
# How the studies' plain notation is set. A setting's value never passes through it.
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
    "d^r₀": "d^{r_0}",
    "σ²p(d−p)/n": r"\sigma^2 p(d-p)/n",
    "min(d/n, ‖w*‖²)": r"\min(d/n, \Vert w^*\Vert^2)",
}
_NUMBER = re.compile(r"-?[\d.]+(e[+-]?\d+)?")
_SYMBOL = re.compile("|".join(rf"(?<!\w){re.escape(key)}(?!\w)" for key in _NOTATION))
_WORD = re.compile(r"(?:\\\$|\$[^$]*\$|\S)+")
_LETTER = re.compile(r"\\\$|\$[^$]*\$|.")
_ESCAPED = "escaped"
_MATHEMATICS = re.compile(r"((?<!\\)\$.*?(?<!\\)\$)")
# As mathematics, since the text forms of these need fonts that a small installation lacks.
_SYMBOLS = {"<": "<", ">": ">", "|": "|", "−": "-", "±": r"\pm", "×": r"\times", "≤": r"\leq"}
_SYMBOLS |= {"\\": r"\backslash", "{": r"\{", "}": r"\}", r"\$": r"\$"}
_IN_LATEX = (
    {character: f"\\{character}" for character in "%&#_"}
    | {accent: f"\\{accent}{{}}" for accent in "~^"}
    | {symbol: rf"\ensuremath{{{command}}}" for symbol, command in _SYMBOLS.items()}
)
_SPECIAL = re.compile("|".join([r"\\[$%&#_]", *map(re.escape, _IN_LATEX)]))  # escaped ones first


def verbatim(text: str) -> str:
    return text.replace("$", r"\$")


def _typeset(part: str, symbols: Mapping[str, str]) -> str:
    """One part of a label: a setting such as "γ = 2", or words."""
    name, is_setting, value = part.partition(" = ")
    if not is_setting or part in _NOTATION:
        return _SYMBOL.sub(lambda found: f"${_NOTATION[found[0]]}$", verbatim(part))
    if name not in symbols or not _NUMBER.fullmatch(value):
        return verbatim(part)
    number = re.sub(r"^1e\+?(-?)0*(\d+)", r"10^{\1\2}", value)
    return f"${symbols[name]} = {number}$"


def with_labels(table: pd.DataFrame, quantities: Mapping[str, Quantity]) -> pd.DataFrame:
    """The table with its labels as they are to be drawn."""
    symbols = dict(each.symbol for each in quantities.values() if each.symbol)

    def typeset(label: object) -> str:
        return ", ".join(_typeset(part, symbols) for part in str(label).split(", "))

    made = {name: {label: typeset(label) for label in table[name].unique()} for name in LABELS}
    return table.assign(**{name: table[name].map(made[name]) for name in LABELS})


def wrapped(text: str, inches: float, figure: Figure, size: float | str) -> str:
    """The label, broken at spaces outside mathematics, and within a word that is longer than a
    line.
    """
    ruler = Text(fontsize=size, usetex=False, figure=figure)

    def fits(line: str) -> bool:
        ruler.set_text(line)
        return ruler.get_window_extent().width <= inches * figure.dpi

    if fits(text):
        return text
    lines = [""]
    for word in _WORD.findall(text):
        if lines[-1] and not fits(f"{lines[-1]} {word}") and fits(word):
            lines.append("")
        lines[-1] = f"{lines[-1]} " if lines[-1] else ""
        for letter in [word] if fits(word) else _LETTER.findall(word):
            if lines[-1] and not fits(lines[-1] + letter):
                lines.append("")
            lines[-1] += letter
    return "\n".join(line.rstrip() for line in lines)


def escape_texts(ax: Axes, untouched: Collection[Text] = ()) -> None:
    """Escape the texts of the axes, of their legend and of their named ticks."""
    ticks = []
    for axis in (ax.xaxis, ax.yaxis):
        ticks += [*axis.get_majorticklabels(), *axis.get_minorticklabels()]
        is_named = isinstance(axis.get_major_locator(), FixedLocator)
        if is_named and axis.get_scale() == "linear" and len(labels := axis.get_majorticklabels()):
            axis.set_ticks(axis.get_ticklocs(), [escape(label).get_text() for label in labels])
    for text in set(ax.findobj(Text)).difference(ticks, untouched):
        escape(text)


def escape(text: Text) -> Text:
    """LaTeX has no Greek or other scripts outside mathematics, so Matplotlib sets such a text."""
    if text.get_usetex() and text.get_gid() != _ESCAPED:
        text.set_gid(_ESCAPED)
        parts = _MATHEMATICS.split(text.get_text())
        parts[::2] = [_SPECIAL.sub(lambda at: _IN_LATEX.get(at[0], at[0]), p) for p in parts[::2]]
        if max(escaped := "".join(parts), default="") <= "ÿ":
            text.set_text(escaped)
        else:
            text.set_usetex(False)
    return text
