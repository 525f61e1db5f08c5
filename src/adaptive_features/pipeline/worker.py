"""Run one frozen batch: `python -m adaptive_features.pipeline.worker RECEIPT THREADS`.

The batch lies beside its receipt. A task that raises is recorded as failed and the others go
on, because it would only fail again. The last batch then reports it. A batch that is killed or
runs out of memory leaves no receipt, so Snakemake can retry it with more resources.
"""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.fingerprints import fingerprint
from adaptive_features.results.files import DamagedFile, Store

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NPROC",  # JAX
)
Json = dict[str, Any]

# Each stage imports its libraries when it starts: after the thread counts are set, and only
# the ones that it needs.


def simulate(store: Store, task: Json, context: Json) -> None:
    from adaptive_features.core.simulation import Cell
    from adaptive_features.models import ModelSource
    from adaptive_features.results.blocks import block_dataset, write_trajectory

    source, settings = ModelSource(**context["source"]), task["cell"]
    cell = Cell(**settings | {"model": source.load()(**settings["model"])})
    block = block_dataset(cell, range(*task["runs"]), source.name, context["fingerprint"])
    _require_planned_code(context)
    write_trajectory(store, task["outputs"][0], block)


def analyse(store: Store, task: Json, context: Json) -> None:
    from adaptive_features.analyses.findings import analyse_experiments

    analysis = import_module(f"adaptive_features.analyses.{context['kind']}").analyse
    table, claims = analyse_experiments(
        analysis, store, context["experiments"], context["sources"], context["options"]
    )
    _require_planned_code(context)
    for name, text in zip(task["outputs"], (table, json.dumps(claims)), strict=True):
        with store.writing(name) as temporary:
            temporary.write_text(text, encoding="utf-8")


def draw(store: Store, task: Json, context: Json) -> None:
    from adaptive_features.figures.page import render

    formats = [name.rpartition(".")[2] for name in task["outputs"]]
    pictures = render(
        store.verified(context["table"]), context["columns"], formats, **context["style"]
    )
    _require_planned_code(context)
    for name, picture in zip(task["outputs"], pictures, strict=True):
        with store.writing(name) as temporary:
            temporary.write_bytes(picture)


def _require_planned_code(context: Json) -> None:
    if fingerprint(context["code"]) != context["fingerprint"]:
        raise UserError("the code changed after this job was planned: run the same command again")


def _attempt(make: Callable[..., None], store: Store, task: Json, context: Json, log: str) -> str:
    if all(store.is_sound(name) for name in task["outputs"]):
        return "already there"
    if not all(store.is_sound(name) for name in task["inputs"]):
        return "skipped, since an input is missing"
    try:
        _require_planned_code(context)
        make(store, task, context)
    except MemoryError:
        raise
    except Exception as error:
        from adaptive_features.core.user_code import describe_failure

        traceback.print_exc()
        reason = describe_failure(error, context.get("source", {}).get("file"))
        if isinstance(error, DamagedFile):
            store.remove(error.name)
        with suppress(OSError):  # the failure may be that nothing can be written there
            store.record_failure(task["outputs"][0], reason, log)
        return f"FAILED: {reason}"
    return "done"


def run_batch(store: Store, batch: Json) -> None:
    if batch["stage"] == "compile":
        from adaptive_features.models import ModelSource

        for each in batch["models"]:
            ModelSource(**each["source"]).load()(**each["model"]).compile()
    elif batch["stage"] == "publish":
        from adaptive_features.pipeline.publish import publish, unfinished

        publish(store, batch["publication"])
        if problems := unfinished(store, batch["required"]):
            sys.exit("\n".join(problems))
    else:
        make = {"simulate": simulate, "analyse": analyse, "draw": draw}[batch["stage"]]
        for job in batch["jobs"]:
            for task in job["tasks"]:
                began = time.process_time()
                outcome = _attempt(make, store, task, job["context"], batch["log"])
                seconds = time.process_time() - began
                print(f"{task['outputs'][0]}: {outcome} ({seconds:.2f} s)", flush=True)


def main() -> None:
    import resource

    receipt, threads = Path(sys.argv[1]).absolute(), sys.argv[2]
    batch, root = json.loads(receipt.with_suffix(".json").read_bytes()), receipt.parents[3]
    os.environ |= dict.fromkeys(THREAD_VARIABLES, threads)
    # Files are never changed in place, and HDF5's locks fail on some network file systems.
    os.environ |= {
        "AFP_KERNEL_CACHE": str(root / batch["kernels"]),
        "HDF5_USE_FILE_LOCKING": "FALSE",
    }
    run_batch(Store(root), batch)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"in all: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {megabytes:.0f} MB at the peak")
    receipt.touch()


if __name__ == "__main__":
    main()
