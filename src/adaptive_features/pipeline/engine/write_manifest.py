"""Prepare a results folder for Snakemake, and write the `Manifest` that its rules read."""

import json
import math
import os
import shutil
import sys
import uuid
from pathlib import Path

from adaptive_features.pipeline.config.schema import Resources
from adaptive_features.pipeline.keys import stored_code
from adaptive_features.pipeline.manifest import Job, Manifest, Scheduling, SimulateJob
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report.publish import is_intact, is_published
from adaptive_features.pipeline.slurm import state_files
from adaptive_features.pipeline.user_code import checkpoints
from adaptive_features.pipeline.workspace import LAST_RUN, PLANS, REPORTS, STAMPS
from adaptive_features.simulation.kernels import code_version
from adaptive_features.store.files import digest, replacing, write_json
from adaptive_features.store.outcomes import outcomes_in

_PROCESS_MB = 900  # Python, the libraries and, on a cluster, two processes of Snakemake
_LONG_AGO = 350_000_000 * 10**9  # in 1981, since a ZIP file holds no time before 1980
# For each of these sizes, profiles/slurm declares several groups, called lanes here.
GROUP_SIZES, GROUP_LANES = (16, 4), 48


def write_manifest(work: Work, *, has_lock: bool = True) -> Path:
    """Without the folder's lock, the plan serves only for a look, such as a dry run."""
    store, execution, publication = work.store, work.plan.configuration.execution, work.publication
    copies = {k: v for figure in work.figures.values() for k, v in figure.copies.items()}
    stamps = {
        name: not is_intact(store, name, store.seal(cached).get("sha256"))
        for name, cached in copies.items()
    }
    stamps = {"again": True, "report": not is_published(store, publication)} | stamps
    for name, due in stamps.items():
        if has_lock or not store.exists(f"{STAMPS}/{name}"):
            _stamp(store.root / STAMPS / name, due=due)
        if has_lock and name == "again":
            latest = (store.root / STAMPS / name).stat().st_mtime_ns - 10**6
            _put_times_in_order(work, copies, latest)
    if has_lock:
        _remove_finished_checkpoints(work)
    to_compile = _to_compile(work)
    lanes = {name: place % GROUP_LANES for place, name in enumerate(work.experiments)}
    manifest = Manifest(
        jobs={job.name: job for job in work.jobs},
        schedule={job.name: _scheduling(work, job, lanes, to_compile) for job in work.jobs},
        codes={name: each.code for name, each in work.experiments.items()},
        to_compile=to_compile,
        copies=copies,
        outdated=store.outdated,
        publication=publication,
        slurm=execution.slurm_resources,
        kernels=code_version(),
        stored_code=_stored_code(work) if has_lock else {},
        search_path=[str(Path(entry).absolute()) for entry in sys.path],
    )
    file = store.root / PLANS / uuid.uuid4().hex[:12] / "plan.json"
    with replacing(file) as temporary:
        temporary.write_text(json.dumps(manifest, default=vars), encoding="utf-8")
    schedule = manifest.schedule.values()
    stated = {f"-t {each.minutes}" for each in schedule if each.has_stated_minutes}
    stated |= {f"--mem {each.mem_mb}" for each in schedule if each.mem_mb == each.max_mem_mb}
    file.with_name(state_files.STATED).write_text("\n".join(stated))
    file.with_name(state_files.MAX_MINUTES).write_text(str(execution.max_minutes or ""))
    # The first job moves this file into place, so that a dry run does not count as the last run.
    write_json(file.with_name(Path(LAST_RUN).name), work.as_last_run())
    return file


def _remove_finished_checkpoints(work: Work) -> None:
    """A job that was killed just after it had written its file has left its checkpoints."""
    for key in checkpoints.keys(work.store.root) & work.cells.keys():
        paths = work.files.of(work.cells[key].path)
        stored = (
            each
            for path in paths
            if work.store.is_sound(path)
            for each in outcomes_in(work.store, path).items()
        )
        finished = {seed for seed, outcome in stored if not outcome.has_raised}
        for file in checkpoints.files_of(work.store.root, key):
            if int(file.stem) in finished:
                file.unlink()


def _stored_code(work: Work) -> dict[str, str]:
    plan, stored = work.plan, {}
    codes = [each.code for each in work.experiments.values()]
    codes += [each.own.code for each in work.products if each.own]
    configuration = plan.file.name if plan.file else "config.yaml", plan.text
    for code in codes:
        if (project := code.project) and digest(project) not in stored:
            name = stored_code.write(work.store, project, configuration, code.libraries)
            code.require_unchanged(stored_too=True)  # so the copy is what the keys stand for
            stored[digest(project)] = name
    return stored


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
                _set_time(root / name, times[name])


def _set_time(file: Path, nanoseconds: int) -> None:
    """Only its owner may, so another user's file gives way to a copy."""
    if file.stat().st_uid != os.getuid():
        with replacing(file) as copy:
            shutil.copyfile(file, copy)
    os.utime(file, ns=(nanoseconds, nanoseconds))


def _to_compile(work: Work) -> list[str]:
    """The built-in models that have kernels, and runs to make."""
    due = (work.experiments[job.owner] for job in work.due if job.stage == "simulate")
    models = (e.outline.model for e in due if not e.file and e.outline.has_kernels)
    return list(dict.fromkeys(models))


def _stamp(path: Path, *, due: bool) -> None:
    """Write a job's stamp: an input that is newer than its output exactly if the job is `due`.

    After a switch of configuration, `figures/NAME.pdf` is stale, but its modification time does not
    tell Snakemake so.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(uuid.uuid4().hex)
    if not due:
        _set_time(path, _LONG_AGO)


def _megabytes(stated: Resources) -> int:
    return math.ceil(1000 * (stated.memory_gb or 0))


def _scheduling(work: Work, job: Job, lanes: dict[str, int], compiled: list[str]) -> Scheduling:
    """`compiled` lists the models whose kernels are built, in that order."""
    store, execution, first = work.store, work.plan.configuration.execution, job.outputs[0]
    cap, minutes = execution.max_minutes or 10**6, math.ceil(4 * job.seconds / 60)
    size, priority, stated, stated_minutes = 1, 100, Resources(), 0
    if isinstance(job, SimulateJob):
        stated = (experiment := work.experiments[job.owner]).settings.resources
        runs = 1 if experiment.stated_block else work.runs_to_make(first)
        stated_minutes = (stated.minutes or 0) * runs
        # Short simulations share a SLURM job. They are of one experiment, whose fate they share.
        fitting = (k for k in GROUP_SIZES if k * job.seconds <= execution.pack_seconds)
        # Stated resources rule out a group, which would add up its members' requests.
        if stated == Resources() and job.is_timed:
            size = next((k for k in fitting if k * minutes <= cap), 1)
        # Jobs without kernels go first, so that they run while the others' kernels compile.
        if job.model in compiled:
            priority -= 1 + compiled.index(job.model)
        # One user's model after another, so that few warm processes are in memory at once.
        if job.file:
            priority -= min(1 + work.own_files.index(job.file), 50)
    stated_mb = _megabytes(stated)
    return Scheduling(
        is_due=work.is_forced or not work.missing.isdisjoint(job.outputs),
        is_redone=any(path in work.missing and store.exists(path) for path in job.outputs),
        edition=store.edition(first),
        priority=priority,
        group=f"pack{lanes[job.owner]}x{size}" if size > 1 else None,
        mem_mb=int(stated_mb or math.ceil(_PROCESS_MB + 1.5 * job.memory / 1e6)),
        max_mem_mb=int(stated_mb or 10**9),
        minutes=stated_minutes or (minutes if size > 1 else minutes + state_files.START_MINUTES),
        max_minutes=stated_minutes or cap // size,
        has_stated_minutes=bool(stated_minutes),
        threads=stated.threads or execution.threads,
        gpus=stated.most_gpus,
        gpu_is_optional=stated.gpus == "auto",
        gpu_model=stated.gpu_model,
        partition=stated.partition or execution.slurm_partition,
    )
