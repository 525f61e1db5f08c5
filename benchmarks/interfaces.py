"""Each feature through each interface, on a small and a large input.

`python benchmarks/interfaces.py [models] [commands] [functions]` makes those tables, or all.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tables import save

import adaptive_features as af

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
AFP = [sys.executable, "-m", "adaptive_features.cli"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", af.SNAKEFILE, "--cores", "2"]
SEQUENCE = {"losses": ["sequence"]}
# The model, its class, its settings, and the runs at each of three n in the large input.
MODELS = {
    "A closed form": ("fixed", "adaptive_features.Fixed", SEQUENCE, 3000),
    "A compiled flow": ("single_index", "adaptive_features.SingleIndex", SEQUENCE, 150),
    "Steps of Adam": (
        "quadratic",
        "adaptive_features.Quadratic",
        {"losses": ["empirical"], "training": {"method": "adam", "step": 0.01}, "time": [1, 5]},
        100,
    ),
    "A variant": ("span_dimension/model.py", "model.Scattered", SEQUENCE, 600),
    "A feature map in JAX": (
        "two_layer.py",
        "two_layer.TwoLayer",
        {"losses": ["empirical"], "time": [1, 10, 30], "parameters": {"N": 1500}},
        100,
    ),
    "A loop on a data set": (
        "own_data/numpy_loop.py",
        "numpy_loop.Network",
        {"losses": ["empirical"], "time": [3, 30, 300], "parameters": {"N": 500}},
        100,
    ),
}
SIZES = [150, 250, 350]


def seconds(command, folder):
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return f"{time.perf_counter() - began:.1f}"


def configure(folder, experiment, seed):
    content = {"seed": seed, "experiments": {"a": experiment}}
    (folder / "config.yaml").write_text(json.dumps(content))


def models(folder):
    """The commands also store the runs and draw their overview. Each has a root seed of its own."""
    for name, (model, kind, settings, many) in MODELS.items():
        row = {"Model": name}
        for size, sweep in {
            "first": {"n": SIZES[:1], "runs": 2},
            "small": {"n": SIZES[:1], "runs": 3},
            "large": {"n": SIZES, "runs": many},
        }.items():
            experiment = {"model": model, **settings, **sweep}
            arguments = {key.replace("losses", "loss"): v for key, v in (settings | sweep).items()}
            module, _, class_name = kind.partition(".")
            script = (
                f"import sys; sys.path.append({str(Path(model).parent)!r})\n"
                f"from {module} import {class_name}; from adaptive_features import simulate\n"
                f"simulate({class_name}(), **{arguments!r})"
            )
            commands = {"afp": [*AFP, "run"], "snakemake": SNAKEMAKE}
            commands["simulate"] = [sys.executable, "-c", script]
            for interface, command in commands.items():
                configure(folder, experiment, seed=len(row))
                if size != "first" or interface == "afp":
                    row[f"{size.title()}: `{interface}`"] = seconds(command, folder)
        yield row | {"Runs in the large input": len(SIZES) * many}


def commands(folder):
    arguments = {
        "`afp run`, with nothing to do": [*AFP, "run"],
        "`afp run --dry-run`": [*AFP, "run", "--dry-run"],
        "`afp status`": [*AFP, "status"],
        "`afp debug`": [*AFP, "debug"],
        "`afp archive`": [*AFP, "archive", "results.zip"],
        "`snakemake`, with nothing to do": SNAKEMAKE,
        "`afp adopt`, after an edit": [*AFP, "adopt"],
        "`afp clean`, after that": [*AFP, "clean"],
    }
    rows = {name: {"Command": name} for name in arguments}
    for size, widths in {"1 file": [8], "300 files": list(range(2, 102))}.items():
        shutil.rmtree(folder / "results", ignore_errors=True)
        (folder / "results.zip").unlink(missing_ok=True)
        sweep = {"n": SIZES[: len(widths)], "runs": 2, "block": 2, "time": [1, 2]}
        model = {"model": "own_data/numpy_loop.py", "parameters": {"N": 500, "width": widths}}
        configure(folder, model | sweep, seed=0)
        seconds([*AFP, "run"], folder)
        for name, command in arguments.items():
            if "adopt" in command:
                with (folder / model["model"]).open("a") as file:
                    file.write("EDITED = True\n")
            rows[name][f"{size}, s"] = seconds(command, folder)
    return rows.values()


class Counter(af.LoopModel):
    def train(self, times):
        for t in times:
            yield {"count": t}


def calls(scale, folder):
    """`scale` is 1 for the small input, and 10 for the large."""
    rng, model, kept = np.random.default_rng(5), af.Fixed(), {"save": ["coefficients"]}
    pair = af.simulate(model, loss=["sequence", "empirical"], n=60, runs=50 * scale, **kept)
    first, second = pair.sel(loss="sequence"), pair.sel(loss="empirical")
    sweep = af.simulate(model, loss="sequence", n=[70, 200, 600, 1800], runs=100 * scale)
    features = np.tanh(rng.standard_normal((2000 * scale, 30)) @ rng.standard_normal((30, 300)))
    labels = features[:, :5].sum(axis=1) + rng.standard_normal(len(features))
    stored = {"model": "fixed", **SEQUENCE, "n": SIZES, "runs": 100 * scale, "block": 10}
    configure(folder, stored, seed=0)
    seconds([*AFP, "run"], folder)

    def final_risk(runs):
        return runs.risk.isel(step=-1).median("seed")

    return {
        "`compare`: 50 or 500 predictors": lambda: af.compare(first, second),
        "`compare`, on their FEM": lambda: af.compare(first, second, on="fem"),
        "`estimate`: 400 or 4,000 runs": lambda: af.estimate(sweep, final_risk),
        "`slope`, of those": lambda: af.slope(sweep, "risk"),
        "`sample_complexity`": lambda: af.sample_complexity(sweep, 0.05),
        "`best`": lambda: af.best(sweep, "risk", over="n"),
        "`first_crossing`": lambda: af.first_crossing(sweep, "risk", 0.1),
        "`feature_error`: 2,000 or 20,000 rows of 300": lambda: af.feature_error(
            features, labels, n=500
        ),
        "`score_features`, of those": lambda: af.score_features(features, labels, n=500),
        "`predict_fem`: 1 or 10 n": lambda: af.predict_fem(
            af.Diagonal(), np.geomspace(3e5, 3e23, scale)
        ),
        "`predict_quadratic_risk`: d = 30 or 300": lambda: af.predict_quadratic_risk(
            1 / np.arange(1, 30 * scale + 1), r=10 * scale, n=np.linspace(50, 600, 20) * scale**2
        ),
        "`check_model`: J = 20 or 200": lambda: af.check_model(
            af.Diagonal(J=20 * scale, cut_truth=True), n=3000
        ),
        "`simulate`: 10,000 or 100,000 yields": lambda: af.simulate(
            Counter(), runs=10 * scale, time={"start": 1, "stop": 9, "points": 999}
        ),
        "`load`: 30 or 300 files": lambda: af.load(folder / "results", "a"),
        "`draw`, of their table": lambda: af.draw(
            folder / "results/tables/a.csv", Figure().add_subplot()
        ),
    }


def functions(folder):
    """The less of two times, since the first call may import or compile."""
    rows = {}
    for size, scale in {"Small, s": 1, "Large, s": 10}.items():
        for name, call in calls(scale, folder).items():
            least = min(timeit.repeat(call, number=1, repeat=2))
            rows.setdefault(name, {"Function": name})[size] = f"{least:.2g}"
    return rows.values()


if __name__ == "__main__":
    for table in (models, commands, functions):
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["XDG_CACHE_HOME"] = scratch  # so that the first command compiles
                project = shutil.copytree(EXAMPLES, Path(scratch, "examples"))
                save(f"interfaces_{table.__name__}", table(project))
