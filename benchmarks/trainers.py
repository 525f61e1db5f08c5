"""Steps beside a hand-written `jax.lax.scan`, and the poster's trainer beside `sgemm`."""

import os

os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NPROC"), "1")
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import itertools
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from peers import quadratic
from tables import save, with_interval

import adaptive_features as af
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.plain_cell import Times
from adaptive_features.statistics import estimates
from adaptive_features.training import load_trainer

POSTER = {"d": 200, "m_star": 120, "tangent_fem": False}
STEP, STEPS, RECORDS = 0.01, 10_000, 40


class Network(af.FeatureMapModel):
    width: int = 32

    def inputs(self, rng, count):
        return rng.standard_normal((count, 8))

    def target(self, x):
        return np.sin(2 * x[:, 0])

    def initialise(self, rng):
        return rng.standard_normal((8, self.width)) / np.sqrt(8)

    def features(self, theta, x):
        return jnp.tanh(x @ theta) / np.sqrt(self.width)


def fastest(*functions, repeats=30):
    """The least time of each. They take turns, so that a busy moment hits them alike."""
    times = []
    for function in functions * (repeats + 1):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return np.reshape(times, (-1, len(functions)))[1:].min(axis=0)


def by_hand(model, rule, start, x, y):
    def loss(parameters):
        return jnp.mean((model.features(parameters[1], x) @ parameters[0] - y) ** 2) / 2

    def step(carried, _):
        updates, memory = rule.update(jax.grad(loss)(carried[0]), carried[1])
        return (optax.apply_updates(carried[0], updates), memory), None

    def record(carried, _):
        carried = jax.lax.scan(step, carried, length=STEPS // RECORDS)[0]
        return carried, carried[0]

    return jax.lax.scan(record, (start, rule.init(start)), length=RECORDS)[1]


def beside_scan(method, width, n):
    model, trainer = Network(width=width), load_trainer(method)(step=STEP)
    cell = Cell(model, "empirical", n, Times(0.1, STEP * STEPS, RECORDS), 1e-6, trainer=trainer)
    problem, rule = cell.new_run(0), optax.sgd(STEP) if method == "gd" else optax.adam(STEP)
    program = jax.jit(partial(by_hand, model, rule))
    start = problem.start[:width], problem.start[width:].reshape(8, width)

    def ours():
        return trainer.train(problem, cell.times, 1e-6, None)[1].states[-1]

    def theirs():
        with jax.enable_x64():
            return np.concatenate(
                [np.ravel(each[-1]) for each in program(start, problem.x, problem.y)]
            )

    np.testing.assert_allclose(problem.loss(ours()), problem.loss(theirs()), rtol=0.02)
    seconds, peer = fastest(ours, theirs)
    return {
        "Method": method,
        "Width, n": f"{width}, {n}",
        "Ours": f"{seconds:.3f} s",
        "scan": f"{peer:.3f} s",
        "Ratio": f"{seconds / peer:.2f}",
    }


def beside_sgemm(rank, n=16_940, iterations=50):
    """Everything is timed, and only the two large products of each iteration are counted."""
    model, trainer = af.Quadratic(r=rank, **POSTER), load_trainer("scaled_lbfgs")()
    cell = Cell(model, "empirical", n, Times(1, iterations, 1), 1e-12, trainer=trainer)
    train = partial(trainer.train, cell.new_run(0), cell.times, cell.tolerance, None)
    assert train()[1].stop_reason == "horizon"
    left, right = np.random.default_rng(0).standard_normal((2, 2000, 2000), dtype=np.float32)
    seconds, peer = fastest(train, lambda: left @ right, repeats=8)
    ours, sgemm = iterations * 4 * n * 200 * rank / seconds / 1e9, 2 * 2000**3 / peer / 1e9
    return {
        "Rank": rank,
        "The trainer": f"{ours:.0f} GFlop/s",
        "sgemm": f"{sgemm:.0f} GFlop/s",
        "Share": f"{ours / sgemm:.0%}",
    }


def final_risks(method, rank, n, stop, tolerance, precision="single", runs=4):
    model = af.Quadratic(r=rank, phi=0, precision=precision, **POSTER)
    settings = {"time": {"stop": stop, "points": 1}, "training": {"method": method}}
    found = af.simulate(model, loss="empirical", n=n, runs=runs, tolerance=tolerance, **settings)
    return found.risk.values[:, -1] / found.teacher_variance.values


def beside_double(rank, n):
    """The presets' shortcuts: single precision, and an early end."""
    risks = partial(final_risks, "scaled_lbfgs", rank, n, 5000)
    single, double, settled = risks(3e-3), risks(3e-3, "double"), risks(1e-5)
    return {
        "r, n": f"{rank}, {n}",
        "Single over double": with_interval(estimates.mean(single / double), ".3f"),
        "Tolerance 3e-3 over 1e-5": with_interval(estimates.mean(single / settled), ".3f"),
        "Deviation between teachers": f"{double.std(ddof=1) / double.mean():.1%}",
    }


def beside_lbfgs(method, iterations):
    """Both move V, where A = VVᵀ, from one start. Only the scaling and the line search differ."""
    model, trainer = af.Quadratic(r=120, phi=0, **POSTER), load_trainer("scaled_lbfgs")()
    cell = Cell(model, "empirical", 20_000, Times(1, iterations, 1), 1e-12, trainer=trainer)
    run, done = cell.new_run(0), itertools.count(1)
    inputs, began = quadratic.inputs(run), time.perf_counter()
    if method == "scaled_lbfgs":
        trained, path = trainer.train(run, cell.times, cell.tolerance, None)
        misfit = trained.matrices(path.states[-1]) - run.teacher
    else:
        v = quadratic.with_scipy(*inputs, lambda _: next(done) >= iterations)
        misfit = v @ v.T - run.teacher
    risk = (2 * np.sum(misfit**2) + misfit.trace() ** 2) / (2 * np.sum(run.teacher**2))
    return {
        "Method": method,
        "Iterations": iterations,
        "Risk / Var f*": f"{risk:.1e}",
        "Time": f"{time.perf_counter() - began:.1f} s",
    }


if __name__ == "__main__":
    sizes = ((12, 100), (64, 400))
    save("stepping", (beside_scan(method, *size) for method in ("gd", "adam") for size in sizes))
    save("sgemm", map(beside_sgemm, (20, 60, 120, 200)))
    save("precision", (beside_double(20, 8500), beside_double(60, 18_500)))
    methods = ("SciPy's L-BFGS on V", "scaled_lbfgs")
    save("scaled", (beside_lbfgs(method, count) for method in methods for count in (100, 300)))
