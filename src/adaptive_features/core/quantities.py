"""What every run records. A model that records more declares it in its `variables`."""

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
    Quantity(
        "fem_is_bound", "FEM is only an upper bound: rows are few", "FEM is a bound", "linear"
    ),
    Quantity(
        "span_dimension", "least k whose dropped energy is at most kε²", "span dimension", "auto"
    ),
    Quantity("risk", "squared L2 distance to the truth, tail included", "risk"),
    Quantity("frozen_risk", "least expected risk of the features when frozen", "risk when frozen"),
    Quantity("coefficients", "coordinates of the predictor", dims=("step", "coefficient")),
    Quantity("status", "ok, failed, indefinite or absent", dims=()),
    Quantity("stuck", "the run ended short of where the model should arrive", dims=()),
    Quantity("stop_reason", "horizon, stopped, or why else training ended", dims=()),
    Quantity("stop_time", "when training ended, or the first time that it missed", dims=()),
)
# Every dataset of runs has these names, so no parameter or recorded number may take one.
RESERVED = {*RECORDED, "loss", "n", "seed", "step", "time"}
