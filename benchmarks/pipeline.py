"""The cost of a run from empty: `python benchmarks/pipeline.py {1|2|process} [FIGURE ...]`.

A number is the cores that `afp run` gets. `process` does the same work in one process, with no
Snakemake, as the peer against which the pipeline's overhead shows.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def in_one_process(root, figures):
    from adaptive_features.store.files import Store
    from adaptive_features.workflow import batches, jobs, plan
    from adaptive_features.workflow import stages as worker

    store = Store(root)
    workflow = batches.freeze(jobs.Work(plan.Plan(plan.preset_file("papers")), store, figures))
    with contextlib.redirect_stdout(None):
        for name in json.loads(workflow.read_bytes())["batches"]:
            worker.run_batch(store, json.loads(workflow.with_name(f"{name}.json").read_bytes()))


def afp_run(root, figures, cores):
    command = [
        sys.executable,
        "-m",
        "adaptive_features.cli",
        "run",
        "--out",
        root,
        "--cores",
        cores,
    ]
    subprocess.run([*command, *figures], check=True, capture_output=True)


def main(mode, *figures):
    if mode != "process" and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(mode)])
    with tempfile.TemporaryDirectory() as scratch:
        root, began = Path(scratch), time.perf_counter()
        if mode == "process":
            in_one_process(root, figures)
        else:
            afp_run(root, figures, mode)
        print(f"{time.perf_counter() - began:.0f} s elapsed, {sum(os.times()[:4]):.0f} CPU s")
        if mode != "process":
            logs = "".join(path.read_text() for path in root.glob("logs/*.log"))
            peaks = [int(peak) for peak in re.findall(r"(\d+) MB at the peak", logs)]
            size = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
            began = time.perf_counter()
            afp_run(root, figures, mode)
            print(
                f"{len(peaks)} processes, the largest {max(peaks)} MB; results {size / 1e6:.0f} MB"
            )
            print(f"A rerun with nothing to do: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
