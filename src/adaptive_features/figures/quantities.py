"""The label and the scale of each quantity that a table can name."""

from typing import NamedTuple


class Quantity(NamedTuple):
    label: str
    scale: str = "log"  # or linear, from_zero (logarithmic after 0), signed (linear near 0)


QUANTITIES = {
    "time": Quantity("training time t", "from_zero"),
    "n": Quantity("samples n"),
    "n_linear": Quantity("samples n", "linear"),
    "d": Quantity("dimension d"),
    "r": Quantity("rank r", "linear"),
    "phi": Quantity("correlation φ", "linear"),
    "m_star": Quantity("teacher's neurons m*", "linear"),
    "index": Quantity("index i", "linear"),
    "fem": Quantity("FEM"),
    "final_fem": Quantity("final FEM"),
    "excess_fem": Quantity("excess FEM, median"),
    "final_excess_fem": Quantity("final excess FEM"),
    "risk": Quantity("risk"),
    "final_risk": Quantity("final risk"),
    "oracle_risk": Quantity("oracle-stopped risk"),
    "error": Quantity("squared L2 error"),
    "risk_ratio": Quantity("risk: empirical / sequence"),
    "energy_distance": Quantity("energy distance D in L2", "signed"),
    "fem_distance": Quantity("energy distance D of FEM", "signed"),
    "mean_fem_distance": Quantity("time average of D", "signed"),
    "scale_free": Quantity("scale-free distance H", "linear"),
    "largest_scale_free": Quantity("largest H", "linear"),
    "p_value": Quantity("adjusted p-value"),
    "alignment": Quantity("alignment, median", "linear"),
    "link_coefficient": Quantity("|link coefficient|, median", "linear"),
    "escape_time": Quantity("escape time"),
    "recovery": Quantity("share of runs that recover", "linear"),
    "critical_n": Quantity("critical n"),
    "eigenvalue": Quantity("eigenvalue i of A*"),
    "trace_share": Quantity("share of tr A* in the first i", "linear"),
    "relative_risk": Quantity("risk / Var f*"),
    "relative_excess": Quantity("(risk − plateau) / Var f*"),
    "samples_needed": Quantity("samples needed"),
    "recovery_threshold": Quantity("recovery threshold n", "linear"),
}
