"""Is numerical error clearly below sampling error? `make verify`, or give a configuration file.

From each experiment it takes the first and last cell under each loss, and repeats their first
runs with a tolerance 100 times tighter and, where there is one, a doubled truncation. It reports
the largest change of mean FEM or risk, at any time, in standard errors of the whole experiment.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import save

from adaptive_features.models.diagonal.regression import CosineModel
from adaptive_features.pipeline.config.presets import preset_file
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.simulation.cell import Cell
from adaptive_features.simulation.own_runs import simulate_block

SAMPLE = 40
LIMIT = 0.5  # standard errors; this much adds 12% to the total error
# Where runs hardly differ, a standard error counts as at least these shares of the value, and of
# its start.
RELATIVE_FLOOR, ABSOLUTE_FLOOR = 2e-3, 1e-7


def refinements(cell):
    """A name, the refined cell, and whether refining draws part of the noise anew."""
    if cell.trainer.method == "flow":
        yield "tolerance", replace(cell, tolerance=cell.tolerance / 100), False
    model = cell.model
    if isinstance(model, CosineModel) and not model.cut_truth:
        sampled = model.samples_tail(cell.loss, cell.n)
        doubled = {
            "J": 2 * model.truncation(cell.loss, cell.n),
            "tail": "sampled" if sampled else "dropped",
        }
        yield "truncation", replace(cell, model=model.model_copy(update=doubled)), sampled
    elif getattr(model, "infinite_link", False):
        yield (
            "truncation",
            replace(cell, model=model.model_copy(update={"degree": 2 * model.degree})),
            False,
        )


def largest_change(base, refined, runs, redrawn):
    """The variable, the change and the standard error where their ratio is largest."""
    found = []
    for name in ("fem", "risk"):
        values, changes = base[name], refined[name] - base[name]
        change = np.abs(changes.mean(axis=0))
        if redrawn:  # then only what exceeds the noise of the new draws is numerical
            change = np.maximum(change - 3 * changes.std(axis=0, ddof=1) / np.sqrt(len(values)), 0)
        floor = RELATIVE_FLOOR * values.mean(axis=0) + ABSOLUTE_FLOOR * values[:, 0].mean()
        error = np.maximum(values.std(axis=0, ddof=1) / np.sqrt(runs), floor)
        step = np.argmax(change / error)  # a NaN, from a failed run, wins
        found.append(
            (np.nan_to_num(change[step] / error[step], nan=np.inf), name, change[step], error[step])
        )
    return max(found)


def check(name, at, cell, runs):
    # Coupling keeps the law, but its draws change with the truncation.
    cell, sample = replace(cell, save=(), coupled=False), range(max(2, min(runs, SAMPLE)))
    base, rows = simulate_block(cell, sample), []
    where = " ".join(f"{key}={value}" for key, value in at.items()).removeprefix("loss=")
    for kind, refined, redrawn in refinements(cell):
        ratio, variable, change, error = largest_change(
            base, simulate_block(refined, sample), runs, redrawn
        )
        line = (
            f"{name:22} {where:42} {kind:10} {variable:4} {change:8.1e} {error:8.1e} {ratio:6.3f}"
        )
        rows.append((ratio, f"{line}  FAILS" if ratio > LIMIT else line))
    return rows


def main(file):
    plan, chosen = Plan(file), []
    for name, experiment in plan.experiments.items():
        request = experiment.request
        for loss in () if request.is_control else experiment.outline.grid["loss"]:
            cells = [each for each in experiment.outline.cells if each.loss == loss]
            for each in cells[:1] + cells[1:][-1:]:
                cell = Cell.of(each, request.source.load())
                chosen.append((name, each.at, cell, request.settings.runs))
    print(
        f"{'experiment':22} {'cell':42} {'refined':10} {'':4} {'change':>8} {'std err':>8}  ratio"
    )
    ratios = []
    with ProcessPoolExecutor() as pool:
        for rows in pool.map(check, *zip(*chosen, strict=True)):
            for ratio, line in rows:
                ratios.append(ratio)
                print(line, flush=True)
    failures = sum(ratio > LIMIT for ratio in ratios)
    print(f"{failures} of {len(ratios)} checks exceed {LIMIT}; the largest is {max(ratios):.2f}.")
    summary = {
        "Checks": len(ratios),
        "Failed": failures,
        "Largest change, in standard errors": f"{max(ratios):.2f}",
    }
    save(f"verify_{file.stem}", [{"Configuration": file.name} | summary])
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else preset_file("papers")))
