"""Elapsed time on two cores: a tiny sweep after an edit, beside the same as a plain script."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr
from tables import save, with_interval

from adaptive_features.studies.common.estimators import geometric_mean

REPEATS = 12
AFP = [sys.executable, "-m", "adaptive_features.cli", "run", "--cores", "2", "--config"]
COMMANDS = {
    "360 runs and their figure, as a plain script": [sys.executable, "plain.py"],
    "The same sweep, with `afp run`": [*AFP, "sweep.yaml"],
    "With ten times the steps, as a plain script": [sys.executable, "plain.py", "10"],
    "The same, with `afp run`": [*AFP, "longer.yaml"],
    "One run and its figure, with `afp run`": [*AFP, "one.yaml"],
}
PEERS = {
    "The same sweep, with `afp run`": "360 runs and their figure, as a plain script",
    "The same, with `afp run`": "With ten times the steps, as a plain script",
}


def seconds_after_an_edit(command, folder):
    with (folder / "net.py").open("a") as model:
        model.write("EDITED = True\n")
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def ratio(ours, peers):
    """The geometric mean over the rounds, and its 95% interval."""
    ratios = xr.DataArray(np.divide(ours, peers), dims="seed")
    return with_interval(geometric_mean(ratios), ".2f")


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(Path(__file__).with_name("latency"), Path(name, "latency"))
        # In turn, so that a busy spell slows all alike. The first round warms the caches.
        _, *rounds = (
            [seconds_after_an_edit(command, folder) for command in COMMANDS.values()]
            for _ in range(REPEATS + 1)
        )
    measured = dict(zip(COMMANDS, zip(*rounds, strict=True), strict=True))
    for task, seconds in measured.items():
        yield {
            "Task": task,
            "Median, s": f"{statistics.median(seconds):.1f}",
            "Range": f"{min(seconds):.1f} to {max(seconds):.1f}",
            "Ratio to the script": ratio(seconds, measured[PEERS[task]]) if task in PEERS else "",
        }


if __name__ == "__main__":
    save("latency", rows())
