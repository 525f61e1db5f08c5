"""How a run of Snakemake ended: which jobs are unfinished, and why."""

from contextlib import suppress
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.manifest import NUMBER, AnalyseJob, FrozenPlan, Job
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report.inventory import log_of
from adaptive_features.pipeline.report.publish import is_published, publish
from adaptive_features.pipeline.slurm import queue
from adaptive_features.pipeline.user_code import checkpoints
from adaptive_features.store.files import Store

MOST_REASONS = 3


def unfinished(work: Work, plan: Path) -> list[Job]:
    """The jobs that were due, and have left no new, sound file."""
    store, schedule = Store(work.store.root, work.store.outdated), FrozenPlan.read(plan).schedule
    return [
        job
        for job in work.due
        if store.edition(job.outputs[0]) == schedule[job.name].edition
        or not all(map(store.is_sound, job.outputs))
    ]


def conclude(work: Work, plan: Path, left: list[Job]) -> list[str]:
    """Publish what is finished and nothing stale. Say why the jobs that are `left` failed."""
    store, publication = Store(work.store.root, work.store.outdated), work.publication
    with suppress(OSError, UserError):
        if not is_published(store, publication):
            publish(store, publication)
    checkpoints.remove_empty_folders(store.root)
    refusal, reasons = queue.refusal(plan.parent), dict[str, Path]()
    unmade = {path for job in left for path in job.outputs}
    for job in work.jobs:
        failure = store.failure(job.outputs[0])
        error = failure["error"] if failure.get("plan") == plan.parent.name else None
        if error:
            unmade.update(job.outputs)
        elif refusal or unmade.isdisjoint(job.outputs) or not unmade.isdisjoint(job.inputs):
            continue  # we have cancelled it, it is done, or it never started
        log = log_of(store, job.outputs[0]) if len(reasons) < MOST_REASONS else None
        if log and (error or log.stat().st_mtime >= plan.stat().st_mtime):
            cause = error or "its job was killed or ran out of memory, time or disk"
            owner = "experiment" if job.stage == "simulate" else "figure"
            owner = NUMBER if isinstance(job, AnalyseJob) and job.analysis.kind == NUMBER else owner
            reasons.setdefault(f"{owner} {job.owner!r}: {cause}", log)
    return refusal + [f"{why}\n  log: {log}" for why, log in reasons.items()]
