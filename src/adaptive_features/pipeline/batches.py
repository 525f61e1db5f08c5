"""Pack jobs into processes, and freeze them to files that the rules and the workers read."""

import json
import math
import re
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

from adaptive_features.pipeline.fingerprints import PACKAGE, fingerprint
from adaptive_features.pipeline.jobs import Job, Work
from adaptive_features.pipeline.publish import is_published
from adaptive_features.pipeline.workspace import KERNELS, RUNS
from adaptive_features.results.files import digest

STAGES = ("simulate", "analyse", "draw")
_PROCESS_MB = 500  # Python, the libraries and, on a cluster, Snakemake itself
_SHORTEST_BATCH = 8  # seconds; a process takes about two to start


def pack(jobs: list[Job], pack_seconds: float) -> list[list[Job]]:
    """Neighbours share a process. A small plan still gets enough batches to use a few cores."""
    total = sum(job.seconds for job in jobs)
    capacity = min(pack_seconds, max(_SHORTEST_BATCH, total / 4))
    batches: list[list[Job]] = []
    filled = math.inf
    for job in jobs:
        # Start anew once most of this job would lie past the end.
        if filled + job.seconds / 2 > capacity:
            batches.append([])
            filled = 0
        batches[-1].append(job)
        filled += job.seconds
    return batches


def freeze(work: Work) -> Path:
    """Write one run's folder: a file for each batch, and the workflow that links them."""
    run = f"{RUNS}/{uuid.uuid4().hex[:12]}"
    folder = work.store.root / run
    folder.mkdir(parents=True)
    mathematics = (
        file for part in ("core", "bases", "models") for file in (PACKAGE / part).glob("*.py")
    )
    kernels = f"{KERNELS}/{fingerprint(map(str, mathematics))}"
    execution = work.plan.configuration.execution
    batches: dict[str, dict[str, Any]] = {}

    def add(name: str, content: dict[str, Any], needs: set[str], jobs: list[Job]) -> None:
        content |= {"kernels": kernels, "log": f"logs/{name}.log"}
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
        memory = max((job.memory for job in jobs), default=0)
        batches[name] = {
            "needs": sorted(needs),
            "jobs": len(jobs),
            "mem_mb": math.ceil(_PROCESS_MB + 1.5 * memory / 1e6),
            "minutes": math.ceil(5 + 4 * sum(job.seconds for job in jobs) / 60),
        }

    compiles = {model["source"]["name"]: model for job in work.jobs for model in job.compiles}
    if compiles:
        add("compile", {"stage": "compile", "models": list(compiles.values())}, set(), [])
    maker: dict[str, str] = {}
    for stage in STAGES:
        for jobs in pack([job for job in work.jobs if job.stage == stage], execution.pack_seconds):
            tasks = [task for job in jobs for task in job.tasks]
            outputs = [path for task in tasks for path in task["outputs"]]
            label = re.sub(r"[^\w-]", "_", jobs[0].label, flags=re.ASCII)
            name = f"{stage}-{label}-{digest(outputs)[:8]}"
            needs = {maker[path] for task in tasks for path in task["inputs"] if path in maker}
            needs |= {"compile" for job in jobs if job.compiles}
            add(name, {"stage": stage, "jobs": [asdict(job) for job in jobs]}, needs, jobs)
            maker |= dict.fromkeys(outputs, name)

    publication = work.plan.publication()
    if batches or not is_published(work.store, publication):
        content = {"stage": "publish", "publication": publication, "required": work.required}
        add("publish", content, set(batches), [])

    slurm = execution.model_dump(include={"slurm_account", "slurm_partition"}, exclude_none=True)
    workflow = {"run": run, "batches": batches, "threads": execution.threads, "slurm": slurm}
    (folder / "workflow.json").write_text(json.dumps(workflow), encoding="utf-8")
    return folder / "workflow.json"
