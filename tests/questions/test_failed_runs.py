"""A run that fails keeps what it measured, and from then on is worse than any other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import adaptive_features as af
from adaptive_features.statistics import estimates

pytestmark = pytest.mark.filterwarnings("ignore:.*runs failed")
TIMES = {"start": 1, "stop": 4, "points": 3}


class Line(af.LoopModel):
    """Where it is unstable, the worst third of the runs blow up at t = 2."""

    N: int = 20
    unstable: bool = False

    def dataset(self):
        x = np.linspace(-1, 1, 80)
        return x[:, None], x

    def train(self, x, y, reference, rng, times):
        offset = rng.random()
        for t in times:
            blown = self.unstable and offset > 2 / 3 and t > 1.5
            predictions = reference + (np.inf if blown else offset)
            yield {"features": reference, "predictions": predictions, "offset": offset}


@pytest.fixture(scope="module")
def twins():
    return [af.simulate(Line(unstable=each), n=10, runs=21, time=TIMES) for each in (False, True)]


def test_the_median_survives_and_the_mean_is_unknown(twins):
    sound, unstable = twins
    failed = unstable.status == "failed"
    assert 0 < failed.sum() < 10 and np.allclose(unstable.stop_time[failed], 2)
    assert_allclose(unstable.risk[:, :2], sound.risk[:, :2])
    assert (
        np.isposinf(unstable.risk[failed, 2:]).all() and unstable.offset[failed, 2:].isnull().all()
    )
    assert_allclose(unstable.risk.median("seed"), sound.risk.median("seed"))
    assert np.isposinf(unstable.risk.mean("seed")[2:]).all()  # even xarray's, which skips NaN
    assert np.isnan(estimates.mean(unstable.risk.values.T).value).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("on", ["risk", "offset"])
def test_the_distance_is_unknown_from_the_first_failure_on(twins, on):
    other = af.simulate(Line(), n=10, runs=21, time=TIMES, replicate=1)
    sound, unstable = (af.compare(other, each, on=on) for each in twins)
    assert_allclose(unstable.distance[:2], sound.distance[:2])
    assert all(unstable[name][2:].isnull().all() for name in unstable.data_vars)


@pytest.mark.parametrize("model", [af.Fixed(J=6, cut_truth=True), af.Quadratic(d=4, r=2, scale=1)])
def test_steps_that_blow_up_keep_their_start(model):
    settings = {"loss": "empirical", "n": 40, "runs": 2, "time": {"start": 3, "stop": 900}}
    runs = af.simulate(model, training={"method": "gd", "step": 3}, **settings)
    start = af.simulate(model, **settings | {"time": {"stop": 1e-3, "points": 1}})
    assert (runs.stop_reason == "diverged").all() and np.isposinf(runs.risk[:, -1]).all()
    assert_allclose(runs.risk[:, 0], start.risk[:, 0])


def test_a_figure_draws_no_mean_of_survivors_and_marks_the_place(project):
    body = """
    fails = self.text == "unstable" and rng.random() < 0.5
    yield {"features": reference, "predictions": 0 * reference}
    yield {"features": reference, "predictions": 0 * reference}
    reference, times = reference * (np.nan if fails else 1), times[2:]
    """
    figures = {"risks": {"kind": "curves", "experiments": "a", "y": "risk", "hue": "text"}}
    parameters = {"text": ["sound", "unstable"]}
    project.write_loop(body, figures=figures, runs=8, time=TIMES, parameters=parameters).afp("run")
    table = pd.read_csv(project.results / "tables/risks.csv").query("text == 'unstable'")
    assert table.query("mark == 'curve'")["y"].isna().tolist() == [False, False, True, True]
    assert table.query("line == 'runs failed'")["x"].tolist() == [2]
