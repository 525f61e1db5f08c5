"""Write a plan to one file. The rules and the jobs read that, never the configuration."""

import json
import math
import os
import sys
import uuid
from pathlib import Path
from typing import Any

from adaptive_features.models import built_in_modules
from adaptive_features.store.files import checksum, replacing, write_json
from adaptive_features.workflow.fingerprints import Code, with_imports
from adaptive_features.workflow.jobs import Job, Work
from adaptive_features.workflow.publish import is_published
from adaptive_features.workflow.schema import Execution
from adaptive_features.workflow.workspace import KERNELS, LAST_RUN, PLANS, REPORTS, STAMPS

_PROCESS_MB = 900  # Python, the libraries and, on a cluster, two processes of Snakemake
# profiles/slurm declares a group for each of these sizes in each lane.
GROUP_SIZES, GROUP_LANES = (16, 4), 48


def freeze(work: Work) -> Path:
    """Call with the folder's lock held."""
    store, execution = work.store, work.plan.configuration.execution
    lanes = {name: place % GROUP_LANES for place, name in enumerate(work.sweeps)}
    copies = {k: v for figure in work.figures.values() for k, v in figure.copies.items()}
    publication = work.plan.publication()
    _stamp(again := store.root / STAMPS / "again", due=True)
    _put_times_in_order(work, copies, latest=again.stat().st_mtime_ns - 10**6)
    for name, cached in copies.items():
        same = store.exists(name) and checksum(store.root / name) == store.seal(cached).get(
            "sha256"
        )
        _stamp(store.root / STAMPS / name, due=not same)
    _stamp(store.root / STAMPS / "report", due=not is_published(store, publication))

    jobs, to_compile = {}, _to_compile(work)
    for job in work.jobs:
        first = job.outputs[0]
        past = {
            "again": any(path in work.missing and store.exists(path) for path in job.outputs),
            "edition": store.edition(first),  # of what it would replace
            "has_raised": first in work.raised,
        }
        requests = _requests(job, execution, lanes.get(job.owner, 0))
        # Jobs without kernels go first, so that they run while the others' kernels compile.
        model = work.sweeps[job.owner].source.name if job.stage == "simulate" else None
        wait = 1 + list(to_compile).index(model) if model in to_compile else 0
        jobs[key_of(first)] = vars(job) | requests | past | {"wait": wait}
    frozen = {
        "jobs": jobs,
        "contexts": work.contexts(),
        "to_compile": list(to_compile.values()),
        "copies": copies,
        "outdated": store.outdated,
        "publication": publication,
        "execution": execution.model_dump(exclude_none=True),
        "kernels": kernel_folder(),
        # So that a job finds what planning found.
        "folder": str(Path.cwd()),
        "search_path": [str(Path(entry).absolute()) for entry in sys.path],
    }
    file = store.root / PLANS / uuid.uuid4().hex[:12] / "plan.json"
    with replacing(file) as temporary:
        temporary.write_text(json.dumps(frozen), encoding="utf-8")
    # The first job moves this into place, so that a dry run does not count as the last run.
    write_json(file.with_name(Path(LAST_RUN).name), {"paths": sorted(work.plan.paths())})
    return file


def _put_times_in_order(work: Work, copies: dict[str, str], latest: int) -> None:
    """Snakemake would redo a file that is older than its input, as in a copied folder."""
    root, times = work.store.root, dict[str, int]()
    steps = [(job.inputs, job.outputs) for job in work.jobs]
    steps += [([cached], [name]) for name, cached in copies.items()]
    steps.append(([*work.required, *copies], list(REPORTS)))
    for inputs, outputs in steps:
        earliest = max((times.get(name, 0) for name in inputs), default=0)
        for name in filter(work.store.exists, outputs):
            written = (root / name).stat().st_mtime_ns
            times[name] = min(max(written, earliest), latest)
            if times[name] != written:
                os.utime(root / name, ns=(latest, times[name]))


def kernel_folder() -> str:
    return f"{KERNELS}/{Code.of(with_imports(built_in_modules().values())).fingerprint}"


def _to_compile(work: Work) -> dict[str, str]:
    """The key of one missing trajectory for each built-in model that has kernels."""
    return {
        sweep.source.name: key_of(each.path)
        for sweep in work.sweeps.values()
        if not sweep.source.file and sweep.shape.has_kernels
        for each in sweep.trajectories
        if each.path in work.missing
    }


def key_of(path: str) -> str:
    return Path(path).stem.rpartition("_")[2]


def _stamp(path: Path, *, due: bool) -> None:
    """An input that is newer than its job's output exactly if the output's bytes are wrong.

    Snakemake goes by times, which cannot tell that a fixed name holds another configuration's copy.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(uuid.uuid4().hex)
    if not due:
        os.utime(path, (1, 1))


def _requests(job: Job, execution: Execution, lane: int) -> dict[str, Any]:
    """Short simulations share a SLURM job. They are of one experiment, whose fate they share."""
    cap, minutes = execution.max_minutes or 10**6, math.ceil(4 * job.seconds / 60)
    fitting = (
        k for k in GROUP_SIZES if k * job.seconds <= execution.pack_seconds and k * minutes <= cap
    )
    size = next(fitting, 1) if job.stage == "simulate" else 1
    return {
        "group": f"pack{lane}x{size}" if size > 1 else None,
        "mem_mb": math.ceil(_PROCESS_MB + 1.5 * job.memory / 1e6),
        "minutes": minutes + 5 * (size == 1),
        "max_minutes": cap // size,
    }
