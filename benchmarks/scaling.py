"""Time and memory at ten times the runs, n and J, and the time to plan 10,000 jobs."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BASE = {
    "model": "diagonal",
    "losses": ["empirical", "sequence"],
    "n": 1000,
    "runs": 200,
    "time": {"points": 10},
    "parameters": {"J": 512},
    "save": "coefficients",
}
CHANGES = {
    "base": {},
    "runs": {"runs": 2000},
    "n": {"n": 10_000, "parameters": {"J": 512, "cut_truth": True}},
    "J": {"parameters": {"J": 5120}},
}


def run(folder, configuration, *arguments):
    (folder / "config.yaml").write_text(json.dumps(configuration))
    command = [sys.executable, "-m", "adaptive_features.cli", "run", "--config", "config.yaml"]
    began = time.perf_counter()
    subprocess.run([*command, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def usage(folder, stage):
    """CPU seconds of the stage's tasks, and the peak megabytes of any of its processes."""
    logs = "".join(path.read_text() for path in folder.glob(f"results/logs/{stage}-*.log"))
    seconds = sum(map(float, re.findall(r"done \(([\d.]+) s\)", logs)))
    return f"{seconds:7.1f} s {max(map(int, re.findall(r'([0-9]+) MB at the peak', logs))):5} MB"


def main():
    print(f"{'ten times':10} {'simulate':>18} {'analyse':>18}")
    for name, change in CHANGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            figures = {"path_equivalence": {"experiments": "a"}}
            run(Path(scratch), {"experiments": {"a": BASE | change}, "figures": figures})
            print(
                f"{name:10} {usage(Path(scratch), 'simulate')} {usage(Path(scratch), 'analyse')}",
                flush=True,
            )

    many = {
        "a": {
            "model": "fixed",
            "losses": "sequence",
            "n": list(range(100, 110)),
            "runs": 1000,
            "block": 1,
        }
    }
    for packed in (40, 0):
        with tempfile.TemporaryDirectory() as scratch:
            configuration = {"experiments": many, "execution": {"pack_seconds": packed}}
            seconds = run(Path(scratch), configuration, "--", "--dry-run", "--quiet")
            print(f"Plan and graph of 10,000 jobs at pack_seconds {packed}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
