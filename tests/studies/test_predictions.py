"""Each predicted range against its source's formula, and estimates against the stored runs.

Nothing here calls the studies' code.
"""

import re

import numpy as np
import pytest

import adaptive_features as af
from adaptive_features.models.quadratic.theory import trace_minimisation_threshold

INF = np.inf
RATES, PATHS = np.array([1e4, 1e5, 1e6, 1e7]), np.array([250.0, 500, 1000, 2000])
DYNAMICS = 10 * RATES


def slope(x, y):
    return np.polyfit(np.log(x), np.log(y), 1)[0]


def allowed(predicted):
    """The range that a row states."""
    predicted = predicted.partition(", and")[0]
    numbers = [float(text) for text in re.findall(r"-?[\d.]+(?:e-?\d+)?", predicted)]
    if "±" in predicted:
        return numbers[0] - numbers[1], numbers[0] + numbers[1]
    if " to " in predicted:
        return tuple(numbers)
    if predicted == "every run":
        return 0.9, INF
    return (numbers[0], INF) if predicted[0] in "≥>" else (-INF, sum(numbers))


def diagonal_bound(n, p, gamma, depth, power=3):
    """Theorems 4 and 5, whose logarithm has the power 3p/(p+1) as proved, or 2p/(p+1)."""
    misalignment = -(1 - 1 / ((depth + 2) * gamma))
    return max(misalignment, slope(n, n ** (-p / (p + 1)) * np.log(n) ** (power * p / (p + 1))))


def around(value, tolerance):
    return value - tolerance, value + tolerance


def up_to(value):
    return -INF, value


def escape_limit(d, exponent):
    return up_to(max(slope(d, np.log(d)), exponent - 1) + 0.25)


RANGES = {
    "(convergence_rates|stopped)/initial_rate": around(-2 / (2 + 3), 0.05),
    "printed_rate/(printed_rate|longer)": up_to(1.1),
    "printed_rate/follows": (1 / 1.15, 1.15),
    "(convergence_rates|stopped)/final_rate/": up_to(diagonal_bound(RATES, 2, 2, 0) + 0.02),
    "staircase/final_rate/depth_paths/empirical": up_to(diagonal_bound(PATHS, 2, 2, 1) + 0.02),
    "depth/depth_helps": up_to(-0.05),
    "staircase/staircase": up_to(1),
    "\\w+/(monotone|monotone_until_settled|falls|final|recovers)/": (0.9, INF),
    "index_dynamics/exponential": (0.9, INF),
    ".*/settling_time": up_to(slope(DYNAMICS, np.log(DYNAMICS)) + 0.05),
    "index_dynamics/final_excess": up_to(-1 + slope(DYNAMICS, np.log(DYNAMICS)) + 0.05),
    ".*/final_excess_rough/smoothness/α=0.5": up_to(-0.5 + slope(RATES, np.log(RATES)) + 0.05),
    ".*/final_excess/smoothness/α=2": up_to(-1 + slope(RATES, np.log(RATES)) + 0.05),
    ".*/rough_rate": around(-2 * 0.5 / 1.5, 0.05),
    ".*/transition/": around(1 + 2, 0.5),
    ".*/escape_time/.*r₀=1": escape_limit([16, 64, 256, 1024], 1),
    ".*/escape_time/(.*r₀=2|multi)": escape_limit([16, 64, 256, 1024], 2),
    ".*/critical_n": up_to(1),
    ".*/critical_exponent": around(1, 0.5),
    ".*/(converges|always)": up_to(0.01),
    ".*/factor_of_d": up_to(1 + 0.25),
    ".*/factor_of_p": up_to(2 + 0.25),
    ".*/necessary": (0.98, INF),
    "recovery_threshold/wide": around(1, 0.02),
    ".*/keeps_rate": up_to(0.1),
    ".*/same_risk": around(1, 0.1),
    ".*/close": up_to(0.05),
    ".*/mean_risk": around(1, 0.05),
    "risk_equivalence/concentrates": up_to(0),
    ".*/frozen_risk": up_to(2),
    ".*/(alike|optimal_student)/": up_to(0.01),
    "teacher_spectrum/concentrates": (0, INF),
    ".*/(teacher_sets_rate)": (1.1, INF),
    ".*/compress_after": (1, INF),
    ".*/saturates": up_to(-0.5),
    ".*/(correlation_helps|fem_falls)": up_to(1),
}
# A pooled row shows the range of whichever setting is the least favourable.
POOLED = {
    "depth/final_rate/depth_rates": [
        up_to(diagonal_bound(n, p, gamma, depth) + 0.02)
        for n, p, gamma in ((RATES, 4, 1.1), (RATES, 4, 2.5), (PATHS, 2, 2))
        for depth in (0, 1)
    ],
    ".*/final_fem/smoothness": [up_to(-alpha / (alpha + 1) + 0.05) for alpha in (0.5, 2)],
}
COMPARED = "quadratic_sample_complexity/(exponential|prediction)/"  # with a rival's misfit
THRESHOLDS = "recovery_threshold/(enough|trace_minimisation)"


def rows(claims, pattern):
    found = claims[claims.index.str.match(pattern)]
    assert len(found), pattern
    return found


@pytest.mark.parametrize("pattern", RANGES)
def test_the_predicted_range_is_the_formula(claims, pattern):
    for predicted in rows(claims, pattern)["predicted"]:
        assert allowed(predicted) == pytest.approx(RANGES[pattern], abs=1e-3)


@pytest.mark.parametrize("pattern", POOLED)
def test_a_pooled_range_is_that_of_one_setting(claims, pattern):
    for predicted in rows(claims, pattern)["predicted"]:
        assert allowed(predicted) in [pytest.approx(each, abs=1e-3) for each in POOLED[pattern]]


def test_no_threshold_can_meet_both_theories(claims):
    for _, row in rows(claims, THRESHOLDS).iterrows():
        d, m = 5, int(re.search(r"m\*=(\d)", row.name)[1])
        predicted = trace_minimisation_threshold(d, m) / (d * (m + 1) - m * (m + 1) / 2)
        least, most = allowed(row["predicted"])
        assert (least + most) / 2 == pytest.approx(1 if "enough" in row.name else predicted, 1e-2)
        assert most - least <= abs(predicted - 1) + 2e-3


def test_every_row_has_a_formula(claims):
    patterns = [*RANGES, *POOLED, COMPARED, THRESHOLDS]
    assert [key for key in claims.index if not any(re.match(p, key) for p in patterns)] == []


def test_each_verdict_follows_from_its_own_row(claims):
    assert set(claims["verdict"]) == {"supported", "not supported", "inconclusive"}
    for key, row in claims[claims["verdict"] != "inconclusive"].iterrows():
        is_supported = row["verdict"] == "supported"
        if re.match(COMPARED, key):
            assert (row["measured"] < row["control_measured"]) == is_supported, key
            continue
        least, most = allowed(row["predicted"])
        if is_supported:
            assert least - 1e-3 <= row["low"] and row["high"] <= most + 1e-3, key
        elif row["predicted"] != "every run" and ", and" not in row["predicted"]:
            assert row["high"] < least + 1e-3 or most - 1e-3 < row["low"], key


@pytest.mark.parametrize(
    ("pattern", "met"),
    [
        ("sparse_recovery/", True),  # the theorems ask for no size of the signal
        ("depth/final_rate", True),  # γ = 1.1 > (1 + 4/4)/2
        ("stopped/", False),  # it ends before t*
        ("index_dynamics/", True),
        (".*/critical_n", True),  # a uniform start
        ("quadratic_sample_complexity/.*r=2", True),  # low rank is r < 7·7/14
    ],
)
def test_hypotheses(claims, pattern, met):
    assert set(rows(claims, pattern)["hypotheses_met"]) == {met}


def test_estimates_are_those_of_the_stored_runs(results, claims):
    def measured(pattern):
        return pytest.approx(rows(claims, pattern)["measured"].item(), rel=1e-4)

    fem = af.load(results, "rates", loss="sequence").fem
    first, last = fem.isel(step=0), fem.isel(step=-1)
    assert slope(RATES, first.mean("seed")) == measured("convergence_rates/initial_rate")
    assert slope(RATES, last.mean("seed")) == measured("convergence_rates/final_rate/")

    risk = af.load(results, "fixed", n=2000).risk.isel(step=-1).mean("seed")
    ratio = risk.sel(loss="empirical") / risk.sel(loss="sequence")
    assert ratio.item() == measured("risk_equivalence/mean_risk/fixed")

    excess = af.load(results, "single_dynamics", loss="sequence").excess_fem.isel(step=-1)
    assert slope(DYNAMICS, excess.median("seed")) == measured(".*/final_excess/single_dynamics")

    weak = af.load(results, "sparse", loss="sequence", n=100, signal=0.25).fem.squeeze().values
    falls = np.isclose(weak[:, -1], 5 / 100) & (np.diff(weak) < 1e-9).all(axis=1)
    assert falls.mean() == measured(".*/final/sparse/signal=0.25/sequence_loss/n=100")


def test_the_staircase_is_equation_50(results, claims):
    sizes, ratios = np.arange(1.0, 1e5) ** -1.5, []
    for n in PATHS:
        cell = af.load(results, "depth_paths", loss="empirical", n=int(n)).squeeze()
        deltas = np.log(n) / np.maximum(cell.time.values * n ** (-1 / 6), 1e-9)
        unlearned = np.array([np.sum(sizes[sizes < delta] ** 2) for delta in deltas])
        bound = unlearned + (np.sum(sizes >= n**-0.5 - 1e-12) + n ** (1 / 6)) / n
        ratios.append((cell.fem.values / bound).max(axis=1))
    found = rows(claims, "staircase/staircase")["measured"].item()
    assert np.max(ratios, axis=0).mean() == pytest.approx(found, rel=1e-4)


def test_the_growth_over_the_printed_bound_is_that_of_the_best_constant(claims):
    n = np.array([1e20, 1e40])
    printed = n**-0.75 + (np.log(n) ** 2 / n) ** (2 / 3)
    ratios = [af.predict_fem(af.Diagonal(c=c), n) / printed for c in (1, 2, 4, 8, 16)]
    row = rows(claims, "printed_rate/printed_rate").iloc[0]
    assert row["measured"] == pytest.approx(min(after / before for before, after in ratios), 1e-4)
    assert row["verdict"] != "supported" and not row["is_weaker_form"]


def test_the_worst_time_is_no_better_than_the_average(claims):
    worst, average = (rows(claims, f".*/{key}/")["measured"] for key in ("always", "converges"))
    assert (worst.values >= average.values).all() and (worst.values > 2 * average.values).any()


def test_every_row_that_is_not_supported_has_a_reason(claims):
    assert claims.query("verdict != 'supported'")["reason"].str.len().fillna(0).min() > 10


def test_a_small_n_does_not_refute_an_open_constant(claims):
    weak = rows(claims, "sparse_recovery/final/sparse/signal=0.25/.*n=50")
    assert (weak["high"] < 0.9).all() and set(weak["verdict"]) == {"inconclusive"}
