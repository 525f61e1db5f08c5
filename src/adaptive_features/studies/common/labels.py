"""The axes that several figures share, and labels that remember the values in them."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptive_features.core.errors import UserError
from adaptive_features.core.probes import PROBES
from adaptive_features.core.quantities import RECORDED, Quantity, by_name

SETTINGS = by_name(
    Quantity("n", label="samples $n$", symbol=("n", "n")),
    Quantity("d", label="dimension $d$", symbol=("d", "d")),
    Quantity("p", label="$p$", scale="auto", symbol=("p", "p")),
    Quantity("q", label="$q$", scale="auto", symbol=("q", "q")),
    Quantity("c", label="constant $c$ of $t^*$", symbol=("c", "c")),
    Quantity("r", label="rank $r$", scale="linear", symbol=("r", "r")),
    Quantity("phi", label=r"correlation $\phi$", scale="linear", symbol=("φ", r"\phi")),
    Quantity("m_star", label="teacher's neurons $m^*$", scale="linear", symbol=("m*", "m^*")),
    Quantity("gamma", label=r"decay $\gamma$", scale="auto", symbol=("γ", r"\gamma")),
    Quantity("sigma", label=r"noise $\sigma$", scale="auto", symbol=("σ", r"\sigma")),
    Quantity("alpha", label=r"$\alpha$", scale="auto", symbol=("α", r"\alpha")),
    Quantity("eta", label=r"$\eta$", scale="auto", symbol=("η", r"\eta")),
    Quantity("eps2", label=r"$\epsilon^2$", symbol=("ε²", r"\epsilon^2")),
    Quantity("depth", label="depth $D$", scale="linear", symbol=("D", "D")),
    Quantity("r0", label="$r_0$", scale="linear", symbol=("r₀", "r_0")),
    Quantity("step_size", label=r"step size $\eta$", symbol=("η", r"\eta")),
    Quantity("batch", label="batch size"),
    Quantity("width_ratio", label="$m^*/d$", symbol=("m*/d", "m^*/d")),
    Quantity("m0", label="$m_0$", scale="linear", symbol=("m₀", "m_0")),
)
DERIVED = by_name(
    Quantity("time", "training time", "training time $t$", "from_zero"),
    Quantity("time_ratio", label="rescaled time", scale="from_zero"),
    Quantity("accuracy", label="accuracy", scale="linear"),
    Quantity("cross_entropy", label="cross-entropy", scale="auto"),
    Quantity("probe_n", label="probe's samples $n$"),
    Quantity("final_fem", label="final FEM"),
    Quantity("final_risk", label="final risk"),
    Quantity("oracle_risk", label="oracle-stopped risk"),
    Quantity("error", label="squared $L^2$ error"),
    Quantity("recovery", label="share that recover", scale="linear"),
    Quantity("relative_risk", label=r"risk / $\mathrm{Var}\,f^*$"),
    Quantity("relative_error", label=r"error / $\mathrm{Var}\,f^*$"),
    Quantity("energy_distance", label="distance $D$ in $L^2$", scale="signed"),
    Quantity("fem_distance", label="distance $D$ of FEM", scale="signed"),
)
SHARED = RECORDED | PROBES | SETTINGS | DERIVED
_SHARES = {"accuracy", "recovery"}
_ERRORS = {
    *("fem", "fem_projection", "fem_variance", "fem_bias", "fem_threshold", "excess_fem"),
    *("risk", "frozen_risk", "oracle_risk", "relative_risk", "error", "relative_error"),
    *("cross_entropy", "probe_risk", "probe_fem", "eigenlearning"),
}


def possible_values(name: str) -> tuple[float, float]:
    """The least and the largest, which no interval passes."""
    name = name.removeprefix("final_")
    return (0, 1) if name in _SHARES else (0 if name in _ERRORS else -math.inf, math.inf)


def is_evenly_spaced(values: ArrayLike) -> bool:
    """Apart from a 0 in front, where every run's time begins."""
    distinct = np.unique(values)
    gaps = np.diff(distinct[1:] if len(distinct) > 3 and distinct[0] == 0 else distinct)
    return len(gaps) > 1 and bool(np.allclose(gaps, gaps.mean(), rtol=0.02, atol=0))


class Label(str):
    """Reads as plain text, such as "diagonal, γ = 2"."""

    values: dict[str, Any]

    def __new__(cls, text: str, values: dict[str, Any]) -> "Label":
        label = super().__new__(cls, text)
        label.values = values
        return label


def values_in(label: str) -> dict[str, Any]:
    return label.values if isinstance(label, Label) else {}


def join(*labels: str) -> Label:
    values = {key: value for label in labels for key, value in values_in(label).items()}
    return Label(", ".join(filter(None, labels)), values)


def equation(key: str, value: Any) -> Label:
    """`value` may be a coordinate that holds one value."""
    value = value.item() if hasattr(value, "item") else value
    symbol = SETTINGS[key].symbol if key in SETTINGS else None
    return Label(f"{symbol[0] if symbol else key} = {value_text(value)}", {key: value})


def with_slope(label: str, slope: tuple[Any, ...]) -> Label:
    """`slope` starts with the value and the ends of its interval."""
    value, low, high = map(float, slope[:3])
    if not np.isfinite(value):
        return join(label)
    margin = np.maximum(high - value, value - low)
    digits = 3 if margin < 0.01 else 2
    interval = f" ± {margin:.{digits}f}" if np.isfinite(margin) else " (unbounded)"
    text = f"slope {value:.{digits}f}{interval}".replace("-", "−")
    return join(label, Label(text, {"slope": value, "slope_low": low, "slope_high": high}))


def value_text(value: Any) -> str:
    """As a configuration would have it."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {value_text(each)}' for key, each in value.items())}}}"
    if not isinstance(value, int | float):
        return " ".join(str(value).splitlines())
    short = f"{value:.10e}".replace(".0000000000e+0", "e")
    return f"{value:.10g}" if abs(value) < 1e5 else min(f"{value:.10g}", short, key=len)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def check_mathematics(*texts: str | None) -> None:
    for text in (text for text in texts if text and "$" in text):
        from matplotlib.figure import Figure

        try:
            Figure().text(0, 0, text).get_window_extent()
        except ValueError as error:
            reason = str(error).strip().splitlines()[-1]
            raise UserError(
                f"Matplotlib cannot set the mathematics in {text!r}: {reason}"
            ) from error
