"""Start Snakemake on a frozen plan, show its progress, and say how it ended."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from adaptive_features import _BUNDLE, SNAKEFILE
from adaptive_features.core.errors import UserError
from adaptive_features.pipeline import gpus, workspace
from adaptive_features.pipeline.engine import outcome
from adaptive_features.pipeline.engine.process import Engine, require_snakemake
from adaptive_features.pipeline.engine.progress_line import show_progress
from adaptive_features.pipeline.engine.write_manifest import freeze
from adaptive_features.pipeline.jobs import services
from adaptive_features.pipeline.manifest import SimulateJob
from adaptive_features.pipeline.plan.cutting import SLURM_JOBS, Capacity
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report.inventory import broken_cells
from adaptive_features.pipeline.slurm import queue, state_files
from adaptive_features.pipeline.user_code import checkpoints


def execute(
    work: Work,
    engine: Engine,
    *,
    cores: int | None,
    on_slurm: bool,
    arguments: Sequence[str],
) -> bool:
    """Call with the folder's lock held. False if `arguments` made it a dry run or the like."""
    require_snakemake()
    root, plan = work.store.root, freeze(work)
    command = ["--snakefile", SNAKEFILE]
    if work.is_forced:
        command.append("--forceall")
    if on_slurm:
        command += ["--profile", str(_BUNDLE / "profiles/slurm"), "--local-cores", str(cores or 1)]
    else:
        command += ["--cores", str(cores or "all")]
    log = root / "logs/snakemake.log"
    log.parent.mkdir(exist_ok=True)
    seconds = {job.name: job.seconds for job in work.due}
    # Further arguments may make it a dry run, or have it redo other jobs.
    are_sure = not (on_slurm or arguments)
    with services.start(plan, work.due, are_sure=are_sure, may_fork=not arguments):
        while True:
            reached, shown = _reached(work), None if arguments else log
            failed = run_snakemake(engine, [*command, *arguments], plan, seconds, shown)
            # Snakemake gives a job up after its retries, even one that only needs more time.
            may_go_on = failed and on_slurm and not queue.refusal(plan.parent)
            if not (may_go_on and _has_advanced(work, plan, reached)):
                break
            plan.with_name(state_files.CLOSED).unlink(missing_ok=True)
            engine = Engine()

    worked = plan.with_name("progress").exists()
    if worked or not arguments:
        left = outcome.unfinished(work, plan)
        problems = outcome.conclude(work, plan, left)
    else:
        left, problems = [], queue.refusal(plan.parent)
    if failed or (left and not arguments):
        if shutil.disk_usage(root).free < 10e6:
            problems.append("The disk is full.")
        where = "See Snakemake's output above." if arguments else f"Snakemake's log: {log}"
        # A loop that always raises comes first: it may be why a figure lacks its numbers.
        lines = [*broken_cells(work), *(problems or ["the run did not finish"])]
        raise UserError("\n".join([*lines, f"Finished results are kept. {where}"]))
    return worked


def capacity(cores: int | None, *, on_slurm: bool, arguments: Sequence[str] = ()) -> Capacity:
    """`arguments` are those for Snakemake."""
    if on_slurm:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--jobs", "-j", default="")
        jobs = parser.parse_known_args(arguments)[0].jobs
        return Capacity(int(jobs) if jobs.isdecimal() else SLURM_JOBS, is_cluster=True)
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return Capacity(cores or available or 1)


def require_gpus(work: Work) -> None:
    """For a run on this machine."""
    for name in {job.owner for job in work.due if job.stage == "simulate"}:
        if (asked := work.experiments[name].settings.resources.gpus) != "auto":
            gpus.require(asked, name)


def _reached(work: Work) -> set[tuple[str, int, str, int]]:
    """How far each run that has a checkpoint has come, after its key and its seed."""
    root = work.store.root
    return {
        (key, int(file.stem), header.plan + file.suffix, header.times)
        for key in checkpoints.keys(root) & work.cells.keys()
        for file, header in checkpoints.headers(root, key).items()
    }


def _has_advanced(work: Work, plan: Path, before: set[tuple[str, int, str, int]]) -> bool:
    """Whether an unfinished job has come further, and has met no error."""
    moved = {(key, seed) for key, seed, *_ in _reached(work) - before}
    return any(
        work.store.failure(job.outputs[0]).get("plan") != plan.parent.name
        for job in outcome.unfinished(work, plan)
        if isinstance(job, SimulateJob) and any((job.key, seed) in moved for seed in job.seeds)
    )


def _environment(plan: Path) -> dict[str, str]:
    # A site's profile is meant for other workflows. One can still be named after `--`.
    environment = {key: value for key, value in os.environ.items() if key != "SNAKEMAKE_PROFILE"}
    # Snakemake changes folder, so a relative entry would lose its meaning.
    if entries := environment.get("PYTHONPATH"):
        absolute = (str(Path(entry).absolute()) for entry in entries.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    cache = Path(environment.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        environment["XDG_CACHE_HOME"] = str(plan.parents[2] / "cache")
    return environment | {workspace.plan_variable(""): str(plan)}


def run_snakemake(
    engine: Engine, arguments: list[str], plan: Path, seconds: dict[str, float], log: Path | None
) -> int:
    snakemake = engine.process
    engine.begin(arguments, plan.parents[3], _environment(plan), log)
    try:
        show_progress(snakemake, plan.parent, seconds if log else {})
    finally:
        if snakemake.poll() is None:
            queue.stop_submitting(plan.parent)
        engine.close()  # every file is whole or absent, so there is nothing else to wait for
        if snakemake.returncode:
            queue.cancel(plan.parent)
        else:
            plan.with_name(state_files.ENDED).touch()
    return snakemake.returncode
