"""Each kind of rule, fed data that must pass it, fail it, and leave it undecided."""

import numpy as np
import pytest

from adaptive_features.statistics import estimates
from adaptive_features.statistics.energy import Resampled
from adaptive_features.statistics.verdicts import (
    always,
    at_least,
    at_most,
    at_one_constant,
    below,
    equals,
    outdoes,
    usually,
)
from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.paper import index_dynamics

YES, NO, OPEN = "supported", "not supported", "inconclusive"
N = np.geomspace(1e3, 1e7, 6)


def slope(exponent, runs=30, n=N, noise=0.1):
    scatter = np.exp(noise * np.random.default_rng(0).normal(size=(len(n), runs)))
    return estimates.exponent(n, n[:, None] ** exponent * scatter)


@pytest.mark.parametrize(
    ("exponent", "verdict"), [(-0.5, YES), (-0.9, YES), (-0.3, NO), (-0.45, OPEN)]
)
def test_an_upper_bound_is_not_an_equality(exponent, verdict):
    assert at_most(slope(exponent), -0.5, 0.05).verdict == verdict


@pytest.mark.parametrize(
    ("exponent", "verdict"), [(-0.5, YES), (-0.9, NO), (-0.3, NO), (-0.55, OPEN)]
)
def test_an_equality_fails_on_both_sides(exponent, verdict):
    assert equals(slope(exponent), -0.5, 0.05).verdict == verdict


def test_a_lower_bound():
    assert [at_least(slope(e), 1).verdict for e in (2, 0.5, 1)] == [YES, NO, OPEN]


@pytest.mark.parametrize("exponent", [-2, 2])
def test_too_little_data_decides_nothing(exponent):
    for small in (
        slope(exponent, runs=9),
        slope(exponent, n=N[:3]),
        slope(exponent, n=np.linspace(1e3, 2e3, 6)),
    ):
        assert at_most(small, 0).verdict == OPEN


def test_a_failed_run_leaves_a_mean_undecided():
    values = np.ones(50)
    values[3] = np.nan
    assert at_most(estimates.mean(values), 2).verdict == OPEN
    assert at_most(estimates.median(values), 2).verdict == OPEN


@pytest.mark.parametrize(
    ("count", "runs", "verdict"),
    [(99, 100, YES), (70, 100, NO), (90, 100, OPEN), (20, 20, OPEN), (0, 5, OPEN)],
)
def test_high_probability(count, runs, verdict):
    assert usually(np.arange(runs) < count, np.ones(runs, bool)).verdict == verdict


def test_failed_runs_neither_support_nor_refute():
    finished = np.arange(200) < 150
    assert usually(finished, finished).verdict == OPEN
    assert usually(np.ones(200, bool), finished).verdict == OPEN
    assert usually(np.arange(200) < 100, finished).verdict == NO


def test_no_effect_is_not_a_decrease():
    assert [below(slope(e, noise=0), 0).verdict for e in (-0.1, 0)] == [YES, NO]


def test_one_counterexample_refutes_probability_one():
    everyone, all_but_one = np.ones(200, bool), np.arange(200) > 0
    assert always(everyone, everyone).verdict == YES
    assert always(all_but_one, everyone).verdict == NO
    assert always(all_but_one, all_but_one).verdict == OPEN


def test_a_power_law_is_not_exponential_decay():
    time = np.geomspace(1, 1e7, 400)
    for curve, verdicts in ((np.exp(-time / 9), [YES, NO]), (time**-1.5, [NO, YES])):
        judged = index_dynamics.decays_exponentially(time, np.tile(curve, (50, 1)), 0)
        assert [each.verdict for each in judged] == verdicts


def resampled(value, noise, seed):
    values = np.full(5, value)
    return Resampled(values, values + noise * np.random.default_rng(seed).normal(size=(400, 5)), 50)


@pytest.mark.parametrize(
    ("top", "bottom", "verdict"), [(0.1, 1, YES), (1, 1, NO), (0.001, 0.004, OPEN)]
)
def test_a_distance_must_be_resolved_before_it_can_shrink(top, bottom, verdict):
    averages = (resampled(value, 0.02, k).time_average() for k, value in enumerate((top, bottom)))
    assert at_most(equivalence.ratio(*averages), 0.5).verdict == verdict


@pytest.mark.parametrize(
    ("value", "noise", "verdict"), [(0, 0.002, YES), (0.06, 0.002, NO), (0, 0.05, OPEN)]
)
def test_failing_to_reject_is_not_a_match(value, noise, verdict):
    assert at_most(resampled(value, noise, 0).maximum(), 0.02).verdict == verdict


@pytest.mark.parametrize(
    ("real", "wrong", "verdict", "named"),
    [
        (-1, [0, 1], YES, "0; 1"),
        (-1, [0, -0.9], OPEN, "0; -0.9"),
        (-1, [], YES, ""),
        (0, [1], NO, "1"),
    ],
)
def test_support_needs_every_control_to_be_rejected(real, wrong, verdict, named):
    findings = Findings()
    rivals = {str(each): at_most(slope(each), -0.5) for each in wrong}
    findings.claim("key", "source", "text", at_most(slope(real), -0.5), "", rival_models=rivals)
    (row,) = findings.claims
    assert (row["verdict"], row["control"]) == (verdict, named)
    assert ("cannot reject" in row["reason"]) == (verdict == OPEN)


def pooled_row(exponents, rivals):
    findings = Findings()
    for index, (own, rival) in enumerate(zip(exponents, rivals, strict=True)):
        judgement, faced = at_most(slope(own), -0.5), {"rival": at_most(slope(rival), -0.5)}
        findings.claim("key", "", "", judgement, f"s{index}", rival_models=faced, pooled=True)
    (row,) = findings.claims
    return row


@pytest.mark.parametrize(
    ("exponents", "rivals", "verdict", "worst"),
    [
        ([-2, -0.7, -1], [1, 0, 1], YES, 1),
        ([-2, -1, 0], [1, 0, 1], NO, 2),
        ([-0.5, -1, -2], [1, 0, 1], OPEN, 0),
        ([-2, -0.7, -1], [-1, 0, 1], OPEN, 1),  # the rival stands in one setting
    ],
)
def test_a_pooled_row_hides_no_setting(exponents, rivals, verdict, worst):
    row = pooled_row(exponents, rivals)
    assert (row["verdict"], row["id"]) == (verdict, "key/s0/and_2_more")
    assert row["setting"].startswith(f"s{worst} ")
    assert row["measured"] == pytest.approx(exponents[worst], abs=0.02)
    assert row["control_measured"] == pytest.approx(min(rivals), abs=0.02)


def test_one_value_of_an_open_constant_can_support_but_not_refute():
    assert [at_one_constant(at_most(slope(e), -0.5)).verdict for e in (-1, 0)] == [YES, OPEN]


@pytest.mark.parametrize(("gap", "verdict"), [(-0.1, YES), (0.1, NO), (0, OPEN)])
def test_of_two_misfits_their_paired_difference_decides(gap, verdict):
    """Each alone varies far more than their difference."""
    rival = 2 + np.random.default_rng(0).normal(size=20)
    own = rival + gap + np.resize([-0.01, 0.01], 20)
    claim, counterclaim = outdoes(*map(estimates.mean, (own, rival, own - rival)))
    findings = Findings()
    findings.claim("key", "", "", claim, "", rival_theories={"a power law": counterclaim})
    (row,) = findings.claims
    assert row["verdict"] == verdict
    assert [row["measured"], row["control_measured"]] == pytest.approx(
        [own.mean(), rival.mean()], rel=1e-5
    )
    assert ("does not reject a power law" in row["reason"]) == (verdict == NO)
