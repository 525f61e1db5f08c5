"""The cost of presets from empty: `python benchmarks/pipeline.py FOLDER PRESET ...`.

Each runs into FOLDER/PRESET, which must be new. The peer, against which the pipeline's overhead
shows, is the CPU time that its jobs themselves report.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from tables import save

PAPER = "paper_figure_2", "paper_figure_3", "paper_figure_4", "poster_spectrum", "poster_risk"


def afp_run(*arguments, cwd=None):
    """Elapsed and CPU seconds."""
    began, cpu = time.perf_counter(), sum(os.times()[:4])
    command = [sys.executable, "-m", "adaptive_features.cli", "run", *arguments]
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)
    return time.perf_counter() - began, sum(os.times()[:4]) - cpu


def usage(root, stage="*", name="*"):
    """The CPU seconds of a stage's jobs, and the peak megabytes of the largest."""
    logs = "".join(path.read_text() for path in root.glob(f"logs/{stage}/{name}.log"))
    seconds, peaks = zip(*re.findall(r"([\d.]+) CPU s, (\d+) MB at the peak", logs), strict=True)
    return sum(map(float, seconds)), max(map(int, peaks))


def measure(root, preset):
    """A row for each command. Those of `papers` are the two of the Makefile, and add up."""
    root.mkdir(parents=True)
    os.environ["XDG_CACHE_HOME"] = str(root.absolute() / ".afp")  # so that the kernels compile anew
    commands = {"make paper": PAPER, "make figures": ()} if preset == "papers" else {preset: ()}
    elapsed = cpu = 0
    for name, figures in commands.items():
        arguments = *figures, "--preset", preset, "--out", root
        more_elapsed, more_cpu = afp_run(*arguments)
        elapsed, cpu, (jobs, peak) = elapsed + more_elapsed, cpu + more_cpu, usage(root)
        rerun, _ = afp_run(*arguments)
        size = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
        yield {
            "Run": name,
            "Elapsed": f"{elapsed:.0f} s",
            "CPU": f"{cpu:.0f} s",
            "Of that, in jobs": f"{jobs:.0f} s",
            "Largest job": f"{peak} MB",
            "Results": f"{size / 1e6:.0f} MB",
            "Rerun": f"{rerun:.1f} s",
        }


def profile(root):
    """The CPU time of the jobs, by model and loss or by stage. Small shares are left out."""
    cells = {tuple(log.name.split("-")[:2]) for log in root.glob("logs/simulate/*.log")}
    seconds = {
        ", ".join(cell): usage(root, "simulate", "-".join([*cell, "*"]))[0] for cell in cells
    }
    seconds |= {stage: usage(root, stage)[0] for stage in ("analyse", "draw")}
    total, _ = usage(root)
    for name in sorted(seconds, key=seconds.get, reverse=True):
        if (share := seconds[name] / total) > 0.02:
            yield {"Jobs": name, "CPU": f"{seconds[name]:.0f} s", "Share": f"{share:.0%}"}


if __name__ == "__main__":
    for preset in sys.argv[2:]:
        save(f"pipeline_{preset}", measure(Path(sys.argv[1], preset), preset))
        save(f"profile_{preset}", profile(Path(sys.argv[1], preset)))
