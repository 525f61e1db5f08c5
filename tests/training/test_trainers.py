"""Trainers against plain loops on the literal loss, optax, the flows and closed forms."""

import json

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from two_layer import TwoLayer

import adaptive_features as af
from adaptive_features.core.errors import UserError
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.plain_cell import Times
from adaptive_features.training import load_trainer

SMALL = {"J": 6, "cut_truth": True}
MODELS = {
    "fixed": af.Fixed(**SMALL),
    "diagonal": af.Diagonal(**SMALL),
    "deep": af.Diagonal(depth=2, **SMALL),
    "sparse": af.Sparse(d=6, s=2),
    "single": af.SingleIndex(d=3, degree=2),
    "multi": af.MultiIndex(d=4, degree=2),
    "quadratic": af.Quadratic(d=4, m_star=3, r=2, scale=0.5, stop_early=False),
    "own": TwoLayer(d=2, width=3, N=64),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def cell_of(model, stop, loss="empirical", n=40, *, method, **settings):
    return Cell(
        model, loss, n, Times(stop, stop, 1), 1e-9, trainer=load_trainer(method)(**settings)
    )


def trained(cell):
    problem, path = cell.trainer.train(
        cell.new_run(0), cell.times, cell.tolerance, cell.streams(0).batches()
    )
    assert path.status == "ok"
    return problem.to_parameters(path.states[-1])


def differences(function, point):
    return (
        np.array([function(point + e) - function(point - e) for e in 1e-6 * np.eye(len(point))])
        / 2e-6
    )


@every_model
@pytest.mark.parametrize("loss", ["sequence", "empirical"])
@pytest.mark.parametrize("method", ["gd", "adam"])
def test_steps_are_those_of_optax_on_finite_differences(model, loss, method):
    cell = cell_of(model, 0.2, loss, method=method, step=0.02, momentum=0.5, weight_decay=0.1)
    problem = cell.new_run(0).unreduced()
    point = problem.to_parameters(problem.start)
    rule = optax.sgd(0.02, 0.5) if method == "gd" else optax.adam(0.02, 0.5)
    with jax.enable_x64():
        memory = rule.init(point)
        for _ in range(10):
            gradient = differences(problem.loss, point) + 0.1 * problem.penalised * point
            # Adam would blow the differences' rounding up to a whole step.
            update, memory = rule.update(np.where(abs(gradient) > 1e-9, gradient, 0), memory)
            point = problem.retract(point + np.asarray(update))
    assert_allclose(trained(cell), point, atol=1e-5)


def test_sgd_is_a_plain_loop_on_the_literal_parameters():
    cell = cell_of(af.Diagonal(depth=1, b0=0.7, **SMALL), 15, method="sgd", step=0.05, batch=4)
    samples, j = cell.new_run(0).objective, np.arange(6)
    design = np.where(j, np.sqrt(2), 1) * np.cos(np.pi * np.outer(samples.x, j))
    beta, theta, b = np.zeros(6), 1 / (1.0 + j), np.full(6, 0.7)
    for batch in cell.streams(0).batches().integers(40, size=(300, 4)):
        pull = 0.05 * (samples.y[batch] - design[batch] @ (beta * theta * b)) @ design[batch] / 4
        beta, theta, b = beta + pull * theta * b, theta + pull * beta * b, b + pull * beta * theta
    assert_allclose(trained(cell), np.concatenate([beta, theta, b]), rtol=1e-9)


@every_model
def test_the_gradients_of_single_samples_average_to_the_whole(model):
    problem = cell_of(model, 1, method="flow").new_run(0).unreduced()
    point = problem.retract(problem.to_parameters(problem.start) + 0.1)
    each = [problem.gradient(point, np.array([i])) for i in range(40)]
    assert_allclose(np.mean(each, axis=0), differences(problem.loss, point), atol=1e-6)
    assert np.ptp(each, axis=0).max() > 0.01


@every_model
def test_gd_converges_to_the_flow_at_first_order(model):
    settings = {"loss": "empirical", "n": 40, "runs": 1, "time": {"stop": 1, "points": 1}}
    flow = af.simulate(model, tolerance=1e-10, **settings).risk[0, -1]
    steps = af.simulate(model, training={"method": "gd", "step": [0.0005, 0.001]}, **settings)
    fine, coarse = (steps.risk[:, 0, -1] - flow).values
    assert coarse / fine == pytest.approx(2, abs=0.05)


def test_fixed_features_are_stable_up_to_two_over_the_largest_eigenvalue():
    samples, j = cell_of(MODELS["fixed"], 1, method="flow").new_run(0).objective, np.arange(6)
    features = np.where(j, np.sqrt(2), 1) * np.cos(np.pi * np.outer(samples.x, j)) / (1 + j)
    limit = 2 / np.linalg.eigvalsh(features.T @ features / 40)[-1]
    with pytest.warns(match="1 of 2 runs failed.*diverged"):
        runs = af.simulate(
            MODELS["fixed"],
            loss="empirical",
            n=40,
            runs=1,
            time={"stop": 4000, "points": 1},
            training={"method": "gd", "step": [0.99 * limit, 1.01 * limit]},
        )
    assert runs.status.values.ravel().tolist() == ["ok", "failed"]
    assert np.isposinf(runs.risk[1, :, -1]).all()


def test_the_mean_error_of_sgd_follows_its_exact_recursion():
    step, batch = 0.4, 2
    cell = cell_of(af.Fixed(sigma=0, **SMALL), 4, n=12, method="sgd", step=step, batch=batch)
    problem, j = cell.new_run(0), np.arange(6)
    rows = np.where(j, np.sqrt(2), 1) * np.cos(np.pi * np.outer(problem.objective.x, j)) / (1 + j)
    truth, h = np.eye(6)[0], rows.T @ rows / 12
    c = np.outer(truth, truth)
    for _ in range(10):
        fourth = rows.T * np.einsum("ij,jk,ik->i", rows, c, rows) @ rows / 12
        c = c - step * (h @ c + c @ h) + step**2 * ((1 - 1 / batch) * h @ c @ h + fourth / batch)
    risks = []
    for seed in range(1500):
        _, path = cell.trainer.train(problem, cell.times, 1, np.random.default_rng(seed))
        error = problem.to_parameters(path.states[-1]) - truth
        risks.append(error @ h @ error)
    margin = 3 * np.std(risks) / np.sqrt(1500)
    assert abs(np.mean(risks) - np.trace(h @ c)) < margin < 0.15 * np.trace(h @ c)


def test_lbfgs_finds_the_ridge_solution():
    cell = cell_of(MODELS["fixed"], 500, method="lbfgs", weight_decay=0.1)
    samples, j = cell.new_run(0).objective, np.arange(6)
    rows = np.where(j, np.sqrt(2), 1) * np.cos(np.pi * np.outer(samples.x, j)) / (1 + j)
    ridge = np.linalg.solve(rows.T @ rows / 40 + 0.1 * np.eye(6), rows.T @ samples.y / 40)
    assert_allclose(trained(cell), ridge, atol=1e-6)


@every_model
@pytest.mark.parametrize("loss", ["sequence", "empirical"])
def test_lbfgs_ends_at_a_stationary_point(model, loss):
    cell = cell_of(model, 3000, loss, method="lbfgs", weight_decay=0.01)
    problem, point = cell.new_run(0).unreduced(), trained(cell)
    assert abs(differences(problem.loss, point) + 0.01 * problem.penalised * point).max() < 1e-4


def test_single_precision_does_not_move_the_result():
    settings = {"loss": "empirical", "n": 600, "runs": 3, "training": {"method": "lbfgs"}}
    double, single = (
        af.simulate(af.Quadratic(precision=each, tangent_fem=False), **settings).risk[:, -1]
        for each in ("double", "single")
    )
    assert_allclose(single, double, rtol=2e-3)
    assert not single.equals(double)


@every_model
def test_no_trainer_changes_a_runs_truth_start_or_data(model):
    training = {"method": ["flow", "gd", "sgd", "adam", "lbfgs"], "step": 0.004, "batch": 40}
    runs = af.simulate(model, loss="empirical", n=40, runs=2, time={"stop": 1}, training=training)
    assert_allclose(runs.fem.isel(step=0), np.tile(runs.fem[0, :, 0], (5, 1)), rtol=1e-9)
    steps, flow = (runs.risk.sel(trainer=name).isel(step=-1) for name in ("gd", "flow"))
    assert steps.dims == ("seed",)
    assert_allclose(steps, flow, 0.1)


def test_the_recorded_times_do_not_change_the_batches():
    training = {"method": "sgd", "step": 0.01, "batch": 3}
    few, many = (
        af.simulate(
            MODELS["single"], loss="empirical", n=40, runs=2, time=time, training=training
        ).risk[:, -1]
        for time in ({"stop": 7, "points": 1}, {"stop": 7, "points": 30})
    )
    assert_array_equal(few, many)


@pytest.mark.parametrize(
    ("loss", "training", "words"),
    [
        ("population", {"method": "sgd", "step": 0.1, "batch": 4}, "training.batch.*population"),
        ("empirical", {"method": "sgd", "step": 0.1, "batch": 41}, "training.batch.*exceeds n"),
        ("empirical", {"method": "sgd", "step": 0.1}, "training.batch: this key is required"),
        ("empirical", {"method": "gd", "step": 0.1, "batch": 4}, "training.batch: for gd"),
        ("empirical", {"step": 0.1}, "training.step: for flow"),
        ("empirical", {"method": "gd", "step": 1e-12}, "training.step"),
        ("empirical", {"method": "adma"}, "Did you mean 'adam'"),
    ],
)
def test_a_combination_without_meaning_is_refused(loss, training, words):
    with pytest.raises(UserError, match=words):
        af.simulate(MODELS["fixed"], loss=loss, n=40, training=training)


def test_swept_methods_each_record_their_own_momentum():
    training = {"method": ["gd", "adam"], "step": 0.1}
    runs = af.simulate(MODELS["diagonal"], loss="sequence", n=30, runs=1, training=training)
    recorded = json.loads(runs.attrs["training"])
    assert recorded["momentum"] == {"gd": 0, "adam": 0.9} and recorded["step"] == 0.1


def test_lbfgs_does_not_take_an_infinite_trial_loss_for_convergence():
    class Walled:
        """√(1 + (x − 3)²), whose nearly straight start sends a trial point beyond the wall."""

        start, penalised, fitted = np.array([-30.0]), 1, 0
        to_parameters = to_state = staticmethod(np.copy)

        def loss_and_gradient(self, x):
            loss = np.hypot(1, x[0] - 3)
            return loss if x[0] < 10 else np.inf, (x - 3) / loss

    path = load_trainer("lbfgs")().descend(Walled(), np.array([0, 200]), 1e-9, None)
    assert path.status == "ok" and path.states[-1, 0] == pytest.approx(3, abs=1e-4)
