import tracemalloc

import intervals
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.statistics import crossings, energy, estimates


def energy_of(first, second, **options):
    pooled = [np.vstack(pair) for pair in zip(first, second, strict=True)]
    matrices = (energy.OfFunctions(rows @ rows.T) for rows in pooled)
    return energy.energy_path(matrices, len(first[0]), len(second[0]), **options)


def dcors(first, second):
    import dcor  # it compiles for half a minute

    return dcor.energy_distance(first, second, estimation_stat="u_statistic")


def literal(first, second):
    return 2 * cdist(first, second).mean() - pdist(first).mean() - pdist(second).mean()


@pytest.fixture(params=[literal, pytest.param(dcors, marks=pytest.mark.slow)])
def oracle(request):
    return request.param


def test_energy_distances_agree_with_their_definition_and_dcor(oracle):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(30, 4)), rng.normal(0.3, 2, size=(17, 4))
    path = energy_of([first], [second])
    assert_allclose(path.distance.value, oracle(first, second))
    assert_allclose(
        path.scale_free.value, oracle(first, second) / (2 * cdist(first, second).mean())
    )
    assert_allclose(energy.distance_to_zero([first @ first.T], 30).value, oracle(first, 0 * first))


def test_compare_agrees_with_them_on_runs(oracle):
    runs = af.simulate(
        af.Diagonal(J=16, cut_truth=True),
        loss=["sequence", "empirical"],
        n=60,
        runs=12,
        save=["coefficients"],
    )
    for name in ("coefficients", "fem"):
        found = af.compare(runs.sel(loss="sequence"), runs.sel(loss="empirical"), on=name)
        samples = runs[name].isel(step=-1).values.astype(float).reshape(2, 12, -1)
        assert_allclose(found.distance[-1], oracle(*samples), atol=1e-9)
        assert (found.distance[0], found.scale_free[0]) == (0, 0)
    with pytest.raises(UserError, match="select one loss"):
        af.compare(runs, runs)


def test_compare_uses_the_index_geometry():
    """w and −w with the odd terms flipped are one function, however far apart as vectors."""
    runs = af.simulate(
        af.SingleIndex(d=3, degree=2), loss="sequence", n=100, runs=6, save=["coefficients"]
    )
    mirrored = runs.assign(coefficients=runs.coefficients * np.array([1, -1, 1, -1, -1, -1]))
    first, second = (af.compare(runs, other).distance for other in (mirrored, runs))
    assert_allclose(first, second, atol=1e-6)


def test_the_bootstrap_is_centred_and_its_band_covers_the_null():
    rng = np.random.default_rng(1)
    paths = [energy_of(*rng.normal(size=(2, 5, 30, 3)), permutations=99) for _ in range(100)]
    bias = np.mean([(p.distance.replicates.mean(axis=0) - p.distance.value) for p in paths])
    assert abs(bias) < 0.01  # counting a run against its own copy would give 0.15
    bands = [path.scale_free.simultaneous_band() for path in paths]
    assert np.mean([np.all((low <= 0) & (high >= 0)) for low, high in bands]) >= 0.95
    # Five independent times: unadjusted, 23% of the paths would reject.
    assert np.mean([path.p_value.min() <= 0.05 for path in paths]) <= 0.1


def test_the_permutation_test_sees_a_change_of_scale():
    first, second = np.random.default_rng(2).normal(size=(2, 2, 60, 5))
    second[1] *= 2
    same, different = energy_of(first, second).p_value
    assert different == 0.001
    assert same > 0.05


@pytest.mark.parametrize("kind", intervals.KINDS)
def test_intervals_cover(kind):
    """benchmarks/intervals.py has ten times the trials."""
    assert estimates.share(intervals.covered(kind, 200)).value >= 0.92


@pytest.mark.parametrize("paired", [False, True])
def test_sorted_numbers_give_the_sums_of_all_pairs(paired):
    values = np.random.default_rng(4).integers(9, size=40) ** 2.0
    matrix = energy.OfFunctions(np.outer(values, values))
    one, other = (
        energy.energy_path([each], 20, 20, paired=paired)
        for each in (energy.OfNumbers(values), matrix)
    )
    assert_allclose(one.distance.replicates, other.distance.replicates, atol=1e-10)
    assert_allclose(one.p_value, other.p_value)


def test_the_paired_distance_is_its_definition():
    x, y = np.random.default_rng(5).normal(size=(2, 12, 3))
    terms = cdist(x, y) + cdist(y, x) - cdist(x, x) - cdist(y, y)
    path = energy_of([x], [y], paired=True)
    assert_allclose(path.distance.value, terms[~np.eye(12, dtype=bool)].mean())
    assert_allclose(path.squared_gap.value, np.sum((x - y) ** 2) / 12)


def test_numbers_are_compared_in_linear_memory():
    def peak(runs):
        values = np.random.default_rng(0).normal(size=2 * runs)
        tracemalloc.start()
        energy.energy_path([energy.OfNumbers(values)], runs, runs, permutations=0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(4000) < min(11 * peak(400), 200e6)


@pytest.mark.parametrize("count", [0, 7, 20])
def test_a_share_has_the_exact_interval(count):
    assert_allclose(
        estimates.share(np.arange(20) < count)[1:3], stats.binomtest(count, 20).proportion_ci()
    )


def test_a_deterministic_slope_has_the_regression_interval():
    x, y = np.geomspace(10, 1e4, 5), np.array([1, 0.5, 0.15, 0.08, 0.03])
    fit, found = (
        stats.linregress(np.log(x), np.log(y)),
        estimates.exponent(x, np.tile(y, (12, 1)).T),
    )
    assert_allclose(
        found[:3], fit.slope + np.array([0, -1, 1]) * stats.t.ppf(0.975, 3) * fit.stderr
    )


def test_crossings():
    x = np.arange(4.0)
    y = np.array([[4, 0, 4, 0], [4, 4, 4, 4], [0, 0, 0, 0], [4, np.nan, 0, 0]])
    assert_allclose(crossings.first_drop(x, y, 1), [0.75, np.inf, 0, np.nan])
    assert_allclose(crossings.last_drop(x, y, 1), [2.75, np.inf, -np.inf, np.nan])
    assert crossings.never_rises(y).tolist() == [False, True, True, False]


def test_rounding_in_a_constant_ratio_does_not_move_the_worst_factor():
    runs = np.random.default_rng(0).normal(2, 0.3, 20)

    def with_rounding(size):
        def log_ratios(values):
            mean = values.mean(axis=-1)
            return np.stack([mean, size * np.sin(1e6 * mean) ** 9], axis=-1)

        return estimates.worst_factor(log_ratios, runs).low

    assert with_rounding(1e-16) == pytest.approx(with_rounding(0))


def test_intervals_and_distances_do_not_depend_on_the_batches(monkeypatch):
    values = np.random.default_rng(3).lognormal(size=(300, 40))
    whole = estimates.mean(values)
    for row in (0, 127, 128, 299):
        alone = estimates.mean(values[row])
        np.testing.assert_allclose([end[row] for end in whole[:3]], alone[:3], rtol=1e-12)

    def path():
        found = energy.energy_path(map(energy.OfNumbers, values[:3]), 15, 25)
        return np.vstack([found.distance.replicates, found.p_value])

    at_once = path()
    monkeypatch.setattr(energy.OfNumbers, "most_weights", 300)
    np.testing.assert_allclose(path(), at_once, atol=1e-12)
