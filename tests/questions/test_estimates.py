"""`first_crossing`, `best`, `slope` and `estimate`, on runs whose truth is known."""

import re

import estimate_coverage
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import adaptive_features as af
from adaptive_features.core.errors import UserError

RATES = np.array([1.0, 2, 4, 8, 16])


def as_runs(values, times=(0, 1, 2, 3), **axes):
    """`values` has those axes, then the seeds and the times."""
    values = np.array(values, dtype=float)
    dims = [*axes, "seed", "step"]
    status = np.where(np.isnan(values[..., -1]), "failed", "ok")
    coordinates = axes | {"seed": range(values.shape[-2]), "time": ("step", list(times))}
    return xr.Dataset({"y": (dims, values), "status": (dims[:-1], status)}, coordinates)


def test_a_run_that_never_crosses_or_fails_before_is_the_slowest():
    runs = as_runs([[0, 0.6, 0.1, 0.9], [0, 0, 0, 0.5], [0, 0, 0, 0.4], [0, 0, np.nan, np.nan]])
    assert af.first_crossing(runs, "y", 0.5).values.tolist() == [1, 3, np.inf, np.inf]
    falling = runs.assign(y=1 - runs.y)
    assert af.first_crossing(falling, "y", 0.5).values.tolist() == [1, 3, np.inf, np.inf]
    assert af.first_crossing(falling, "y", 0.5, falling=False).values.tolist() == [0] * 4


def test_an_estimate_that_such_runs_leave_open_is_unknown():
    runs = as_runs([[0, 1, 1, 1]] * 9 + [[0, 0, 1, 1]] * 9 + [[0, 0, 0, 0]] * 2)
    median = af.estimate(runs, lambda runs: af.first_crossing(runs, "y", 0.5).median())
    mean = af.estimate(runs, lambda runs: af.first_crossing(runs, "y", 0.5).mean())
    assert median.low <= 1 < median.value == 2 <= median.high < np.inf
    assert mean.to_array().isnull().all()


def test_no_estimate_comes_from_the_survivors():
    runs = as_runs([[0, 0, 0, value] for value in (*range(9), np.nan)])
    with pytest.warns(UserWarning, match="biased"):
        assert np.isnan(af.estimate(runs, lambda runs: runs.y.isel(step=-1).mean()).value)
    assert af.estimate(runs, lambda runs: runs.y.isel(step=-1).fillna(np.inf).median()).value == 4.5


@pytest.mark.parametrize("highest", [False, True])
def test_a_diverged_run_is_never_the_best(highest):
    finals = np.array([[[3, 3], [2, 2], [0, np.nan]], [[3, 3], [2, 2], [1, 1]]])
    values = (-finals if highest else finals)[..., None]
    runs = as_runs(values, [0], width=[8, 16], rate=RATES[:3])
    chosen = af.best(runs, "y", over="rate", highest=highest)
    assert_array_equal(chosen.rate, [2, 4])
    assert (chosen.status == "ok").all() and chosen.y.dims == ("width", "seed", "step")
    with pytest.raises(UserError, match="at every rate, width=8"):
        af.best(runs.isel(rate=[2]), "y", over="rate")


def test_a_slope_against_time_or_a_recorded_number_is_that_of_the_window():
    times = np.array([0, 1, 10, 100, 1000, 10_000])
    law = np.maximum(times, 10) ** -0.7
    runs = as_runs(np.outer([1, 2, 3], law), times)
    runs["compute"] = (5 * runs.time**2).broadcast_like(runs.y)
    assert_allclose(af.slope(runs, "y", against="time", between=(10, 1e4)), -0.7)
    assert_allclose(af.slope(runs, "y", against="compute", between=(500, np.inf)), -0.35)
    whole = np.polyfit(np.log(times[1:]), np.log(law[1:]), 1)[0]
    assert_allclose(af.slope(runs, "y", against="time").slope, whole)


def test_the_interval_of_a_mean_is_near_students():
    from scipy import stats

    values = np.random.default_rng(0).standard_normal(30)
    found = af.estimate(as_runs(values[:, None], [0]), lambda runs: runs.y.mean())
    exact = stats.ttest_1samp(values, 0).confidence_interval()
    assert_allclose([found.low, found.high], exact, atol=0.06)


def test_an_interval_covers_the_choice_that_best_makes():
    """Rates 2 and 4 are equally good, so the chosen one is a toss."""
    noise = np.random.default_rng(0).standard_normal((5, 12, 1))
    noise -= noise.mean(axis=1, keepdims=True)
    runs = as_runs(noise + np.array([9, 0, 0.01, 9, 9])[:, None, None], [0], rate=RATES)
    found = af.estimate(runs, lambda runs: af.best(runs, "y", over="rate").rate)
    assert found.low <= 2 == found.value and 4 <= found.high < 8


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda runs: runs.y, "reduce the dimension"), (lambda runs: "a", "a real number")],
)
def test_a_function_that_gives_no_estimate_is_refused(function, message):
    with pytest.raises(UserError, match=message):
        af.estimate(as_runs([[0] * 4] * 3), function)


def test_a_function_may_use_the_interval_of_a_slope():
    runs = as_runs(np.random.default_rng(0).lognormal(size=(8, 4)))
    whole = af.slope(runs, "y", against="time")
    found = af.estimate(runs, lambda runs: af.slope(runs, "y", against="time").high)
    assert -np.inf < found.low < found.value == whole.high < found.high < np.inf


def table_of(values, **axes):
    """Runs that record `y` once. `values` has the dimensions of `axes`, and then the seed."""
    dims = [*axes, "seed"]
    variables = {
        "y": ([*dims, "step"], values[..., None]),
        "status": (dims, np.full(values.shape, "ok", "U9")),
    }
    return xr.Dataset(variables, axes | {"seed": range(values.shape[-1]), "time": ("step", [0.0])})


@pytest.mark.parametrize("successes", [0, 1, 11, 12])
@pytest.mark.parametrize(
    ("function", "scale"),
    [
        (lambda runs: (runs.y > 0.5).mean(), 1),
        (lambda runs: 100 * (abs(runs.y - 1) < 0.2).sum() / 12, 100),
        (lambda runs: np.isfinite(af.first_crossing(runs, "y", 0.5, falling=False)).mean(), 1),
        (lambda runs: (af.best(runs, "y", over="k").y > 0.5).mean(), 1),
    ],
)
def test_a_share_has_clopper_and_pearsons_interval(successes, function, scale):
    runs = table_of(1.0 * (np.arange(12)[None] < successes), k=[1])
    found, exact = af.estimate(runs, function), stats.binomtest(successes, 12).proportion_ci()
    assert (
        0 <= found.low <= scale * exact.low + 1e-9
        and scale * exact.high - 1e-9 <= found.high <= scale
    )
    assert found.high - found.low < 1.3 * scale * (exact.high - exact.low)


@pytest.mark.parametrize(
    "function", [lambda r: r.y.mean(), lambda r: -np.log(r.y.mean()), lambda r: 1.0]
)
def test_a_constant_is_no_share(function):
    found = af.estimate(table_of(np.ones(12)), function)
    assert found.low == found.value == found.high and not np.signbit(found.value)


@pytest.mark.parametrize("seeds", [2, 5, 20])
def test_the_intervals_cover(seeds):
    for name in estimate_coverage.CASES:
        if seeds == 5 or not re.search("best|median|square", name):
            covered = estimate_coverage.coverage(estimate_coverage.CASES[name], 300, seeds)
            assert float(covered.rstrip("%")) >= 89, name  # 90, less the chance of 300 trials


def test_each_call_has_its_own_runs_and_may_return_an_array():
    def line(runs):
        runs["time"] += 1
        runs.width.attrs["seen"] = True
        return np.polyfit(runs.width * runs.time.item(), runs.y.mean(["seed", "step"]), 1)

    runs = table_of(3 * np.arange(1.0, 4)[:, None] + 2 + 1e-3 * np.eye(3, 10), width=[1, 2, 3])
    found = af.estimate(runs, line)
    np.testing.assert_allclose(found.to_array(), [[3, 2]] * 3, atol=0.01)
    assert runs.time == 0 and not runs.width.attrs


def test_absent_cells_are_no_measurement():
    runs = table_of(np.arange(30.0).reshape(3, 10), k=[1, 2, 3])
    runs["y"], runs["status"] = runs.y.where(runs.k < 3), runs.status.where(runs.k < 3, "absent")
    for function in (
        lambda r: r.y.mean(),
        lambda r: (r.y < 5).mean(),
        lambda r: (r.status == "ok").mean(),
    ):
        with pytest.warns(match="absent"):
            assert np.isnan(af.estimate(runs, function).value)
    assert af.estimate(runs, lambda r: r.y.mean(["seed", "step"])).value[:2].values.tolist() == [
        4.5,
        14.5,
    ]
    with pytest.raises(ValueError, match="absent at k=3"):
        af.best(runs, "y", over="k")


class Decay(af.LoopModel):
    start: float = 1

    def train(self, rng, times):
        scale = self.start * rng.uniform(0.9, 1.1)
        for t in times:
            yield {"risk": scale / max(t, 1), "stop": scale / max(t, 1) < 0.01}


def test_a_slope_ends_where_the_runs_stop():
    runs = af.simulate(Decay(), runs=10, time={"start": 1, "stop": 1e4, "points": 40})
    assert af.slope(runs, "risk", against="time").slope == pytest.approx(-1)
    with pytest.raises(ValueError, match="stops before"):
        af.slope(runs, "risk", against="time", between=(200, 1e4))


def test_a_crossing_asks_for_its_direction_where_runs_start_on_both_sides():
    runs = af.simulate(Decay(), runs=2, time=[1, 5, 20], parameters={"start": [0.02, 0.05, 1]})
    with pytest.raises(ValueError, match="falling=True"):
        af.first_crossing(runs, "risk", 0.1)
    assert af.first_crossing(runs, "risk", 0.1, falling=True)[:, 0].values.tolist() == [0, 0, 20]


def test_compare_uses_all_runs_that_share_no_teacher():
    class Taught(Decay):
        def teacher(self, rng):
            return rng.random()

        def train(self, teacher, times):
            yield from ({"risk": teacher} for _ in times)

    for model, seed, uses_all in ((Decay(), 0, True), (Taught(), 0, False), (Taught(), 1, True)):
        first = af.simulate(model, runs=20, time=[1])
        second = af.simulate(model, runs=20, time=[1], replicate=1, seed=seed)
        spoilt = first.assign(risk=first.risk.where(first.seed % 2 == 0, 100))
        assert (af.compare(spoilt, second, on="risk").distance[-1] > 10) == uses_all
