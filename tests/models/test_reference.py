"""Replay the cases in tests/reference/, which come from the literal equations at high accuracy.

Every input and expected value is read from the files, so others of the same form can be added.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from adaptive_features import MultiIndex, Quadratic, SingleIndex
from adaptive_features.core.fem import Spectrum
from adaptive_features.models.diagonal.fixed_basis import Coordinates
from adaptive_features.models.diagonal.fixed_model import FixedFlow
from adaptive_features.models.diagonal.flow import DiagonalFlow
from adaptive_features.models.diagonal.objectives import CosineSamples, Sequence
from adaptive_features.models.diagonal.sparse_model import LinearSamples
from adaptive_features.models.directional import noise_field
from adaptive_features.models.directional.index_flow import Samples
from adaptive_features.models.quadratic import theory
from adaptive_features.models.quadratic.losses import SampleLoss
from adaptive_features.models.quadratic.quadratic_model import StudentFlow

TIGHT = 1e-12
FILES = {
    path.stem: json.loads(path.read_text())
    for path in sorted((Path(__file__).parents[1] / "reference").glob("*.json"))
}


def cases(section):
    found = []
    for name, content in FILES.items():
        listed = content.get(section, [])
        for i, case in enumerate(listed if isinstance(listed, list) else [listed]):
            found.append(pytest.param(case, id=f"{name}-{i}"))
    assert found, f"no reference file has the section {section}"
    return pytest.mark.parametrize("case", found)


def array(values):
    return np.array(values, dtype=float)


def assert_relative(actual, expected):
    assert_allclose(actual, expected, rtol=1e-6, atol=0)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-6)


def solve(flow, times):
    padded = np.union1d(0.0, times)
    path = flow.solve(padded, TIGHT)
    assert path.status == "ok"
    return path.states[np.searchsorted(padded, times)]


@cases("fem")
def test_feature_error(case):
    spectrum = Spectrum(array(case["weights"]), array(case["fstar"]) ** 2, case["proj_error"])
    error = spectrum.error(case["eps2"])
    assert_relative(error.total, case["fem"])
    assert error.selected == case["n_selected"]


@cases("sequence")
def test_diagonal_sequence_flow(case):
    z = array(case["z"])
    flow = DiagonalFlow(Coordinates(array(case["lam"]), z), Sequence(z), case["depth"], case["b0"])
    states = solve(flow, case["t"])
    assert_relative(flow.coefficients(states), case["f"])
    assert_relative(flow.weights(states), case["weights"])


@cases("empirical")
def test_fixed_basis_empirical_flow(case):
    x, y = array(case["x"]), array(case["y"])
    coordinates = Coordinates(array(case["lam"]), array(case["fstar"]))
    cosine = case["basis"] == "cosine"
    samples = CosineSamples(x, y, len(case["lam"])) if cosine else LinearSamples(x, y)
    if case["model"] == "fixed":
        flow = FixedFlow(coordinates, samples)
    else:
        flow = DiagonalFlow(coordinates, samples, case["depth"], case["b0"])
    states = solve(flow, case["t"])
    assert_relative(flow.coefficients(states), case["f"])
    assert_relative(np.broadcast_to(flow.weights(states), states.shape), case["weights"])
    assert_relative(flow.feature_error(states, case["eps2"]).total, case["fem"])


def index_observation(case, loss):
    if loss == "empirical":
        return Samples(array(case["x"]).T.copy(), array(case["y"]))
    if loss == "population":
        return np.zeros(0)
    noise = {tuple(index): value for index, value in case["noise"]}
    shape = case["d"], case["max_degree"]
    ordered = [noise[tuple(index)] for index in noise_field.exponents(*shape).tolist()]
    return noise_field.normalisers(*shape) * ordered


@cases("cases")
def test_index_flow(case):
    shared = {"d": case["d"], "degree": case["max_degree"], "gamma": case["gamma"]}
    if case["model"] == "single_index":
        model = SingleIndex(link=case["link"], **shared)
    else:
        model = MultiIndex(link=case["link"], p=case["p"], **shared)
    truth, start, eps2 = array(case["W_star"]).T, array(case["W0"]).T, case["fem_eps2"]
    last = {}
    for loss, expected in case["expected"].items():
        flow = model.build_flow(truth, start, index_observation(case, loss), eps2)
        states = solve(flow, case["times"])
        link, frames = flow.split(states)
        error = flow.feature_error(states, eps2)
        assert_close(link, expected["coef"])
        assert_close(frames.mT, expected["W"])
        assert_close(error.total, expected["fem"])
        assert_close(error.projection, expected["projection_error"])
        last[loss] = flow.coefficients(states)[-1]
    products = model.inner_products(np.stack([last["sequence"], last["empirical"]]))
    distance = np.sqrt(products.trace() - 2 * products[0, 1])
    assert_close(distance, case["l2_sequence_vs_empirical_at_last_time"])


@cases("n_c")
def test_hard_threshold(case):
    assert Quadratic(d=case["d"], m_star=case["m_star"], r=1).hard_threshold == case["n_c"]


@cases("ar1")
def test_correlated_teacher(case):
    assert_close(theory.correlate(array(case["Z"]), case["phi"]), case["W"])


@cases("population_loss")
def test_quadratic_risk(case):
    teacher, student = (theory.network_matrix(array(case[key])) for key in ("W_star", "W"))
    assert_close(theory.squared_norm(student - teacher), case["loss"])
    assert_close(np.sum(theory.l2_coordinates(teacher)[1:] ** 2), case["var_f_star"])


@cases("optimal_student")
def test_optimal_student(case):
    teacher = theory.network_matrix(array(case["W_star"]))
    eigenvalues = np.linalg.eigvalsh(teacher)[::-1]
    assert_close(eigenvalues, case["eigenvalues"])
    for expected in case["cases"]:
        assert_close(theory.optimal_student(teacher, expected["r"]), expected["A_opt"])
        assert_close(theory.plateau(eigenvalues, expected["r"]), expected["plateau"])


@cases("gradient_flow")
def test_quadratic_flow(case):
    w1, w2, teacher = (array(case[key]) for key in ("W1_0", "W2_0", "W_star"))
    (m, r), d = w1.shape, len(w2)
    model = Quadratic(d=d, m=m, r=r, m_star=len(teacher), stop_early=False)
    samples = SampleLoss(array(case["X"]), array(case["y"]))
    flow = StudentFlow(model, theory.network_matrix(teacher), w1, w2, samples)
    expected = {
        key: array([row[key] for row in case["trajectory"]]) for key in case["trajectory"][0]
    }
    states = solve(flow, expected["t"])
    measured = flow.measure(states, flow.feature_error(states, 1.0), 1.0)
    assert_close(states.reshape(-1, d, r), expected["W2"])
    assert_close(flow.matrices(states), expected["A"])
    assert_close(2 * measured["training_loss"], expected["train_mse"])
    assert_close(measured["risk"], expected["population_loss"])

    # W₁ is not part of the state. It follows W₂ by W₁′ = −(2/m) W₁ W₂ᵀ S W₂.
    def with_first_layer(_, both):
        first, state = both[: m * r].reshape(m, r), both[m * r :]
        second, gradient = state.reshape(d, r), samples.gradient(flow.matrices(state))
        return np.append(-2 / m * first @ second.T @ gradient @ second, flow.velocity(state))

    span, times = (0, expected["t"][-1]), expected["t"]
    both = solve_ivp(
        with_first_layer, span, np.append(w1, w2), "DOP853", times, rtol=1e-11, atol=1e-12
    )
    assert_close(both.y[: m * r].T.reshape(-1, m, r), expected["W1"])
