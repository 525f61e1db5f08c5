"""Quantities that any model or study may use. One that has its own declares it itself."""

from typing import NamedTuple


class Quantity(NamedTuple):
    name: str  # in a dataset or a table
    long_name: str = ""
    label: str = ""  # of an axis, in Matplotlib's mathtext
    # log, linear, from_zero (logarithmic after 0), signed (linear near 0), or auto
    scale: str = "log"
    dims: tuple[str, ...] = ("step",)  # within one run
    symbol: tuple[str, str] | None = None  # of a setting: in plain text, and in TeX


def by_name(*quantities: Quantity) -> dict[str, Quantity]:
    return {quantity.name: quantity for quantity in quantities}


RECORDED = by_name(
    Quantity("fem", "feature error measure at the best threshold", "FEM"),
    Quantity("fem_projection", "projection error", "projection error", "auto"),
    Quantity("fem_variance", "variance part of FEM", "variance part of FEM", "auto"),
    Quantity("fem_bias", "bias part of FEM", "bias part of FEM", "auto"),
    Quantity("fem_threshold", "best threshold: the smallest feature weight kept", r"$\delta^*$"),
    Quantity("risk", "squared L2 distance to the truth, tail included", "risk"),
    Quantity("frozen_risk", "least expected risk of the features when frozen", "risk when frozen"),
    Quantity("coefficients", "coordinates of the predictor", dims=("step", "coefficient")),
    Quantity("status", "ok, failed, indefinite or absent", dims=()),
    Quantity("stuck", "the run ended short of where the model should arrive", dims=()),
    Quantity("stop_reason", "horizon, or why training ended before it", dims=()),
    Quantity("stop_time", "when training ended, or the first time that it missed", dims=()),
)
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
    Quantity("final_fem", label="final FEM"),
    Quantity("final_risk", label="final risk"),
    Quantity("oracle_risk", label="oracle-stopped risk"),
    Quantity("error", label="squared $L^2$ error"),
    Quantity("recovery", label="share that recover", scale="linear"),
    Quantity("relative_risk", label=r"risk / $\mathrm{Var}\,f^*$"),
    Quantity("energy_distance", label="distance $D$ in $L^2$", scale="signed"),
    Quantity("fem_distance", label="distance $D$ of FEM", scale="signed"),
)
SHARED = RECORDED | SETTINGS | DERIVED
