"""The default experiments' training beside its fastest peer: `make benchmark`.

Name the beginnings of cases to run only those. docs/performance.md has the method.
"""

import os

os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NPROC"), "1")
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import copy
import sys
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from peers import fixed_basis, index, quadratic
from tables import save

from adaptive_features import Quadratic
from adaptive_features.models.diagonal.objectives import CosineSamples
from adaptive_features.models.directional.index import IndexModel
from adaptive_features.pipeline.config.presets import preset_file
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.simulation.cell import Cell
from adaptive_features.training.stepping import has_levelled_off

# The largest error of any run at any time, relative to the predictor's size. It is the accuracy
# of the reference tests, and about that of the default experiments.
TARGET = 1e-6
HOPELESS = 1.3  # a peer is given up once it takes this many times as long as the best so far
# One experiment of config.yaml for each model, loss and trainer that it uses, and how many runs.
CASES = [
    ("fixed", "population", 50),
    ("paper_fixed", "sequence", 50),
    ("paper_fixed", "empirical", 10),
    ("fixed_fluctuations", "corrected", 50),
    ("sparse", "sequence", 20),
    ("sparse", "empirical", 20),
    ("rates", "sequence", 10),
    ("paper_diagonal", "empirical", 10),
    ("diagonal_fluctuations", "corrected", 50),
    ("depth_rates", "sequence", 4),
    ("single_escape", "population", 10),
    ("single_index", "sequence", 20),
    ("single_index", "empirical", 20),
    ("multi_dynamics", "population", 10),
    ("multi_dynamics", "sequence", 10),
    ("quadratic_plateau", "population", 4),
    ("quadratic_paths", "empirical", 2),
    ("low_ranks", "empirical", 10),
    ("poster", "empirical", 1),
]


class Result(NamedTuple):
    seconds: float
    error: float
    name: str = ""


def middle_cell(experiment, loss):
    """At the middle value of every dimension, or the upper of the two."""
    at = {axis: values[len(values) // 2] for axis, values in experiment.outline.grid.items()}
    (placed,) = (each for each in experiment.outline.cells if each.at == at | {"loss": loss})
    return replace(Cell.of(placed, experiment.request.source.load()), coupled=False)


def timed(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def least_time(function, first):
    return min([first, *(timed(function)[0] for _ in range(min(5, int(2 / first))))])


def our_flows(flows, times, tolerance):
    if isinstance(getattr(flows[0], "objective", None), CosineSamples):
        # Shallow copies, so that no repeat finds its Gram moments already computed.
        flows = [copy.copy(flow) for flow in flows]
        for flow in flows:
            flow.objective = copy.copy(flow.objective)
    return [flow.coefficients(flow.solve(times, tolerance).states) for flow in flows]


def tuned(solve, reference, best=np.inf):
    """At the loosest tolerance that meets the target."""
    size = np.linalg.norm(reference, axis=-1).max(axis=-1, keepdims=True)
    tolerance = 1000 * TARGET
    while tolerance > 1e-13:
        seconds, found = timed(partial(solve, tolerance))
        error = np.max(np.linalg.norm(found - reference, axis=-1) / size)
        if seconds > HOPELESS * best + 0.01:  # a first call has costs of its own
            break
        if error <= TARGET:
            return Result(least_time(partial(solve, tolerance), seconds), error)
        tolerance /= np.clip(np.nan_to_num(error / TARGET, nan=10), 2, 100)
    return Result(np.inf, np.nan)


def compare_flows(cell, runs):
    family = index if isinstance(cell.model, IndexModel) else fixed_basis
    if isinstance(cell.model, Quadratic):  # without its stopping rule, both sides go as far
        family = quadratic
        cell = replace(cell, model=cell.model.model_copy(update={"stop_early": False}))
    cell.model.compile()
    flows = [cell.new_run(seed) for seed in range(runs)]
    reference = np.array(our_flows(flows, cell.times, 1e-12))
    ours, best = tuned(partial(our_flows, flows, cell.times), reference), Result(np.inf, np.nan)
    for name, compiled in family.peers(flows, cell.times):
        found = tuned(compiled(), reference, best.seconds)._replace(name=name)
        print(f"  {name}: {found.seconds:.3g} s", flush=True)
        best = min(best, found, key=lambda result: result.seconds)
    return ours, best


def compare_minimisers(cell, runs):
    """Each side is timed until it reaches the higher of the losses at which the two would stop.

    The error is the mean share by which that loss exceeds the one at which ours would.
    """
    flows = [cell.new_run(seed) for seed in range(runs)]
    inputs = [quadratic.inputs(flow) for flow in flows]
    our_paths = [our_losses(cell, flow) for flow in flows]
    pairs = []
    for name, compiled in quadratic.minimisers(flows[0]):
        minimise, ours, theirs, errors = compiled(), [], [], []
        for flow, start, our_path in zip(flows, inputs, our_paths, strict=True):
            goal = max(our_path[-1], last_loss(cell, partial(minimise, *start)))
            times = np.array([0.0, np.argmax(our_path <= goal)])
            ours.append(partial(cell.trainer.train, flow, times, cell.tolerance, None))
            theirs.append(partial(minimise, *start, lambda loss, goal=goal: not loss > goal))
            errors.append(goal / our_path[-1] - 1)
        seconds = (
            sum(least_time(each, timed(each)[0]) for each in side) for side in (ours, theirs)
        )
        pairs.append([Result(each, np.mean(errors), name) for each in seconds])
    return min(pairs, key=lambda pair: pair[1].seconds / pair[0].seconds)


def our_losses(cell, flow):
    """After each iteration, until the experiment's rule stops it."""
    run, path = cell.trainer.train(flow, np.arange(cell.times[-1] + 1), cell.tolerance, None)
    states = path.states[: int(path.stop_time or cell.times[-1]) + 1]
    return np.array([run.objective.value(run.matrices(state)) for state in states])


def last_loss(cell, minimise):
    """Of a peer that stops by the experiment's rule."""
    losses = []

    def is_done(loss):
        losses.append(loss)
        return has_levelled_off(losses, cell.tolerance, 0) or len(losses) >= cell.times[-1]

    minimise(is_done)
    return losses[-1]


def measure(plan, name, loss, runs):
    cell = middle_cell(plan.experiments[name], loss)
    compare = compare_flows if cell.trainer.method == "flow" else compare_minimisers
    ours, peer = compare(cell, runs)
    return {
        "case": f"{name}/{loss}",
        "seconds": ours.seconds,
        "peer_seconds": peer.seconds,
        "error": ours.error,
        "peer_error": peer.error,
        "peer": peer.name,
    }


def main(words):
    plan = Plan(preset_file("papers"))
    cases = [
        case
        for case in CASES
        if not words or any("/".join(case[:2]).startswith(word) for word in words)
    ]
    rows = save("benchmark", (measure(plan, *case) for case in cases))
    ratios = [row["peer_seconds"] / row["seconds"] for row in rows]
    print(f"Geometric mean {np.exp(np.mean(np.log(ratios))):.1f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
