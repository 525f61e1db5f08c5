"""The kinds of figure. Kind NAME is computed by `analyses/NAME.py`."""

from dataclasses import dataclass

BOTH = ("sequence", "empirical")
INDEX = ("single_index", "multi_index")


@dataclass(frozen=True)
class Kind:
    columns: int  # of panels
    caption: str
    # What each of the figure's experiments must offer.
    models: tuple[str, ...] = ()  # one of these; empty for any
    losses: tuple[str, ...] = ()
    save: tuple[str, ...] = ()
    sweeps: tuple[str, ...] = ()
    either: tuple[tuple[str, ...], ...] = ()  # all the losses or saved variables of one entry
    shared_grid: bool = False  # experiments of one model are compared time by time
    compares_runs: bool = False  # its memory grows with the square of the runs
    options: tuple[str, ...] = ()


KINDS = {
    "overview": Kind(
        2,
        "FEM and risk of any experiment, and the energy distance between the sequence and "
        "empirical losses where it has both.",
        compares_runs=True,
    ),
    "fem_decay": Kind(2, "Figure 2 of Li and Lin: the feature error measure along training."),
    "path_equivalence": Kind(
        3,
        "Figure 3 of Li and Lin: energy distance in L2 between the laws of the predictors under "
        "the sequence loss (Seq) and the empirical loss (GD). The unbiased estimate can be "
        "negative, so the axis is linear near zero.",
        losses=BOTH,
        save=("coefficients",),
        compares_runs=True,
    ),
    "fem_equivalence": Kind(
        3,
        "Figure 4 of Li and Lin: energy distance between the laws of FEM under the two losses, "
        "along training and averaged over the recorded times.",
        losses=BOTH,
        compares_runs=True,
    ),
    "sparse_recovery": Kind(
        2,
        "Theorems 3 and 11: FEM falls from min(d/n, ‖w*‖²) to s/n. It jumps at t = 0⁺, when the "
        "tied weights come apart.",
        models=("sparse",),
    ),
    "convergence_rates": Kind(
        2,
        "Theorem 4: initial and final FEM against n, and the oracle-stopped risk of fixed and "
        "adaptive features. Theory curves have unknown constants, so they are drawn through the "
        "first measured point.",
        models=("diagonal", "fixed"),
        losses=("sequence",),
    ),
    "oracle_risk": Kind(2, "The mean risk at its best recorded time, against n, with its slope."),
    "depth": Kind(
        2,
        "Theorems 5 and 12: rates by depth, and FEM along training under the empirical loss. "
        "Bounds have unknown constants, so they are scaled to the measurement.",
        models=("diagonal",),
        either=(("sequence",), ("empirical",)),
    ),
    "index_dynamics": Kind(
        3,
        "Theorems 6, 7, 9 and 10: alignment, link and excess FEM. The link is seeded until T₀, "
        "the direction is found by T₁, and the rest converges exponentially.",
        models=INDEX,
        losses=("population", "sequence"),
    ),
    "escape_time": Kind(
        2,
        "Theorems 6 and 9: the time at which the alignment reaches ½, against d. Bounds are "
        "drawn through the first measured point.",
        models=INDEX,
        losses=("population",),
        sweeps=("d",),
    ),
    "index_sample_complexity": Kind(
        3,
        "Theorem 7 and Corollary 8: how often the direction is recovered (ρ² ≥ ½ at the end), "
        "the n from which 90% of runs recover it, and final FEM for smooth and rough links.",
        models=("single_index",),
        losses=("sequence",),
    ),
    "risk_equivalence": Kind(
        2,
        "Equation (8): final risk under the empirical loss over that under the sequence loss. "
        "Equation (5): FEM beside the best risk that the same features reach when frozen.",
        either=(BOTH, ("frozen_risk",)),
    ),
    "fluctuation_equivalence": Kind(
        2,
        "Our stricter question: do the losses also fluctuate alike? Each curve compares one set "
        "of runs with the empirical loss. p-values are adjusted for testing at every time. "
        "The smallest possible one is 0.001, where curves lie on each other.",
        models=("fixed", "diagonal"),
        save=("coefficients",),
        shared_grid=True,
        compares_runs=True,
        options=("margin",),
    ),
    "teacher_spectrum": Kind(
        2, "The poster's figure: the spectrum of A* for each correlation φ.", models=("quadratic",)
    ),
    "quadratic_sample_complexity": Kind(
        2,
        "The poster's (3): risk against n, with the plateau of (2), the exponential fit over "
        "0.22 to 0.88 n_c, the 1/n tail predicted without a fit, and n_c of (1).",
        models=("quadratic",),
        losses=("empirical",),
    ),
    "rank_tradeoff": Kind(
        2,
        "What rank costs: the plateau beside (2), the samples needed for a target risk, and "
        "low-rank training beside compressing a trained full-rank student.",
        models=("quadratic",),
        sweeps=("r",),
        either=(("population",), ("empirical",)),
        options=("target",),
    ),
    "recovery_threshold": Kind(
        2,
        "The poster's (1): how often a student recovers the teacher (risk below 1e-4 Var f*), "
        "and the n from which half of the runs do.",
        models=("quadratic",),
        losses=("empirical",),
        sweeps=("m_star",),
    ),
    "quadratic_fem": Kind(
        2, "FEM of the quadratic network's tangent features along training.", models=("quadratic",)
    ),
}
