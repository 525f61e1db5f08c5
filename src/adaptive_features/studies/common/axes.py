"""The labels and scales of the axes that several figures have. A study declares its own."""

import math

import numpy as np
from numpy.typing import ArrayLike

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
