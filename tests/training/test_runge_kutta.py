import numpy as np
import pytest
from numpy.testing import assert_allclose

import adaptive_features as af
from adaptive_features.core.compiled import kernel
from adaptive_features.training.flow.integrator import integrate
from adaptive_features.training.flow.runge_kutta import runge_kutta


@kernel
def logistic(state, rates, out):
    for i in range(state.size):
        out[i] = rates[i] * state[i] * (1 - state[i])


@kernel
def follow(rates, states, times, tolerance):
    return runge_kutta(logistic, rates, states, times, tolerance, tolerance / 1000, 50.0)


@pytest.mark.parametrize("tolerance", [1e-5, 1e-9])
@pytest.mark.parametrize(("fastest", "hands_over"), [(2, False), (1e4, True)])
def test_logistic_growth_with_and_without_stiffness(tolerance, fastest, hands_over):
    rates, times, filled = np.array([1.0, fastest]), np.linspace(0, 12, 200), []

    def head(states):
        filled.append(follow(rates, states, times, tolerance))
        return filled[0]

    start, settings = np.full(2, 0.01), {"rtol": tolerance, "atol": tolerance / 1000, "head": head}
    path = integrate(lambda y: rates * y * (1 - y), start, times, **settings)
    assert (filled[0][0] < len(times)) == hands_over
    assert_allclose(
        path.states, 1 / (1 + 99 * np.exp(-np.outer(times, rates))), rtol=50 * tolerance
    )


def test_a_flow_that_is_handed_over_at_rest_still_finishes():
    model = af.SingleIndex(d=64, degree=1, sigma=1, start="common")
    late, early = (
        af.simulate(model, loss="sequence", n=512, runs=22, time={"stop": stop, "points": 1})
        for stop in (1e5, 1e3)
    )
    assert (late.status == "ok").all()
    assert_allclose(late.risk, early.risk, rtol=1e-4)
