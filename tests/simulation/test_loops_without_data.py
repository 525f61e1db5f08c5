"""Loops that draw their own data, stop early, or have no time."""

import io
import sys
import time

import numpy as np
import pytest

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.store import in_memory


class Online(af.LoopModel):
    level: float = 2

    def train(self, rng, times):
        start = rng.random()
        for t in times:
            yield {"risk": 1 / (1 + t), "place": start + t, "stop": t >= self.level}


class ClosedForm(af.LoopModel):
    rate: float = 1

    def train(self):
        yield {"loss": self.rate**2 if self.rate < 9 else np.nan}


def test_a_run_that_stops_is_ok_and_repeats_its_numbers():
    runs = af.simulate(Online(), runs=2, time=[1, 2, 3], parameters={"level": [0, 2, 9]})
    assert runs.risk.dims == ("level", "seed", "step") and not {"n", "loss", "fem"} & {
        *runs.variables
    }
    first = runs.isel(seed=0)
    assert first.status.values.tolist() == ["ok"] * 3
    assert first.stop_reason.values.tolist() == ["stopped", "stopped", "horizon"]
    assert first.stop_time.values.tolist() == [0, 2, 3]
    assert np.allclose(1 / first.risk, [[1, 1, 1, 1], [1, 2, 3, 3], [1, 2, 3, 4]])
    af.check_model(Online())


def test_a_loop_with_data_may_stop_too():
    class Line(af.LoopModel):
        def inputs(self, rng, count):
            return rng.standard_normal(count)

        def target(self, x):
            return x

        def train(self, reference, times):
            for t in times:
                yield {"predictions": t * reference, "stop": t == 1}

    runs = af.simulate(Line(), n=5, runs=1, time=[1, 2]).squeeze()
    assert runs.stop_reason == "stopped" and runs.risk.values[1:].tolist() == [0, 0]


def test_a_loop_that_merely_ends_early_fails():
    class Short(af.LoopModel):
        def train(self, times):
            yield {"a": 1, "stop": False}

    with pytest.raises(UserError, match="ended early"):
        af.simulate(Short(), runs=1, time=[1])


def test_a_loop_without_time_yields_once_and_a_loss_that_is_no_number_has_diverged():
    with pytest.warns(UserWarning, match="diverged"):
        runs = af.simulate(ClosedForm(), runs=1, parameters={"rate": [1, 3, 9]})
    assert runs.loss.values.ravel().tolist() == [1, 9, np.inf]
    assert runs.status.values.ravel().tolist() == ["ok", "ok", "failed"]


@pytest.mark.parametrize("given", [{"n": 5}, {"loss": "empirical"}, {"save": ["coefficients"]}])
def test_what_needs_data_is_refused(given):
    with pytest.raises(UserError, match=r"`dataset`|without data"):
        af.simulate(Online(), **given)


@pytest.mark.parametrize("place", ["terminal", "notebook", "log"])
def test_a_long_simulate_shows_a_bar_where_someone_watches(place, monkeypatch):
    class Slow(af.LoopModel):
        def train(self):
            time.sleep(0.15)
            yield {"one": 1}

    shown = io.StringIO()
    shown.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", shown)
    monkeypatch.setattr(in_memory, "_BAR_DELAY", 0.01)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    af.simulate(Slow(), runs=3)
    assert ("2/3" in shown.getvalue()) == (place != "log")
