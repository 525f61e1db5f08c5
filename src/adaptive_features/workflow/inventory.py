"""What a results folder holds, lacks and no longer needs."""

from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.store.files import FAILURE, SEAL, Store, read_json
from adaptive_features.store.index import read_index
from adaptive_features.workflow import slurm
from adaptive_features.workflow.freeze import key_of
from adaptive_features.workflow.jobs import Job, Work, mark_outdated
from adaptive_features.workflow.plan import Plan
from adaptive_features.workflow.publish import is_published, publish
from adaptive_features.workflow.report import count_outcomes
from adaptive_features.workflow.workspace import LAST_RUN, cached_files

_CAUSES = {
    "diverged": "diverged: the parameters or the risk blew up, as too large a step makes them",
    "stalled": "stalled: the integrator could not keep its tolerance. A feature map with kinks, "
    "such as a ReLU, needs `tolerance: 1e-3`. Another may need smaller features, or more "
    "`max_gradients`",
    "indefinite": "had an indefinite corrected loss: raise n, or lower J",
}


def due(work: Work, *, force: bool) -> list[Job]:
    return [job for job in work.jobs if force or not work.missing.isdisjoint(job.outputs)]


def summary(work: Work, *, force: bool = False) -> list[str]:
    """A few lines on what would run and what is cached."""
    store, lines = work.store, list(work.changes)
    for path in sorted(filter(store.exists, work.missing)):
        if damage := store.damage(path):
            lines.append(f"{store.root / path} {damage}, and will be recomputed")
    if raised := sum(store.seal(path)["raised"] for path in work.raised):
        lines.append(f"Runs that raised an error, and will be tried again: {raised}")
    for stage, noun in (
        ("simulate", "trajectory files"),
        ("analyse", "tables"),
        ("draw", "figures"),
    ):
        jobs = [job for job in due(work, force=force) if job.stage == stage]
        cached = sum(job.stage == stage for job in work.jobs) - len(jobs)
        cost = f" (roughly {sum(job.seconds for job in jobs):,.0f} CPU s)" * bool(jobs)
        lines.append(f"{stage + ':':9} {len(jobs)} {noun} to make, {cached} cached{cost}")
    return lines


def log_of(store: Store, path: str) -> Path | None:
    return next(store.root.glob(f"logs/*/*_{key_of(path)}.log"), None)


def unfinished(work: Work, plan: Path, *, force: bool = False) -> list[Job]:
    """The jobs that were due, and have left no new, sound file."""
    store, frozen = Store(work.store.root, work.store.outdated), read_json(plan)["jobs"]
    return [
        job
        for job in due(work, force=force)
        if store.edition(job.outputs[0]) == frozen[key_of(job.outputs[0])]["edition"]
        or not all(map(store.is_sound, job.outputs))
    ]


def conclude(work: Work, plan: Path, *, force: bool = False) -> list[str]:
    """After any run: publish what is finished and nothing stale. Say which jobs failed, and why."""
    store, publication = Store(work.store.root, work.store.outdated), work.plan.publication()
    with suppress(OSError, UserError):
        if not is_published(store, publication):
            publish(store, publication)
    reasons: dict[str, Path | None] = {}
    unmade = {path for job in unfinished(work, plan, force=force) for path in job.outputs}
    for job in work.jobs:
        failure, log = store.failure(job.outputs[0]), None
        if failure.get("plan") != plan.parent.name:
            if unmade.isdisjoint(job.outputs):
                continue
            failure = {}
        unmade.update(job.outputs)
        if len(reasons) < 3 and (failure or unmade.isdisjoint(job.inputs)):
            log = log_of(store, job.outputs[0])
        if log and (failure or log.stat().st_mtime >= plan.stat().st_mtime):
            cause = failure.get("error") or "its job was killed or ran out of memory, time or disk"
            owner = "experiment" if job.stage == "simulate" else "figure"
            reasons.setdefault(f"{owner} {job.owner!r}: {cause}", log)
    return slurm.refusal(plan.parent) + [f"{why}\n  log: {log}" for why, log in reasons.items()]


def warnings(work: Work) -> list[str]:
    """One for each experiment in which some runs failed, and each figure that lacks a glyph."""
    lines = []
    for name, sweep in work.sweeps.items():
        paths = [each.path for each in sweep.trajectories]
        reasons: Counter[str] = Counter()
        for path in paths:
            reasons.update(work.store.seal(path).get("failures", {}))
        if reasons:
            total = count_outcomes(work.store, paths)["runs"]
            lines.append(f"warning: {reasons.total()} of the {total} runs of {name!r} failed:")
            lines += [f"  {n} {_CAUSES.get(reason, reason)}" for reason, n in reasons.items()]
    for name, figure in work.figures.items():
        if lacking := work.store.seal(figure.pictures["png"]).get("lacking"):
            lines.append(f"warning: the font has no glyph for {lacking}, so {name!r} shows boxes")
    return lines


def broken_cells(work: Work) -> list[str]:
    """A line for each experiment that has a cell in which every run raised an error."""
    lines = []
    for name, sweep in (each for each in work.sweeps.items() if each[1].source.file):
        cells = defaultdict(list)
        for each in sweep.trajectories:
            cells[", ".join(f"{key}={value}" for key, value in each.at.items())].append(each.path)
        for place, paths in cells.items():
            seals = [work.store.seal(path) for path in paths]
            if sum(seal.get("raised", 0) for seal in seals) == sweep.settings.runs:
                cause, log = next(iter(seals[0]["failures"])), log_of(work.store, paths[0])
                lines.append(f"every run of {name!r} at {place} raised: {cause}\n  log: {log}")
                break
    return lines


def set_aside(work: Work) -> list[str]:
    moved = sorted(work.store.files_set_aside() - work.aside_before)
    return [f"Not as we wrote it, so set aside: {path}" for path in moved]


def status(plan: Plan, store: Store) -> list[str]:
    width = max(len("experiment"), *map(len, plan.sweeps))
    lines = [f"{'experiment':{width}}  files: done  missing  failed   runs: done  stuck  failed"]
    notes = {change: change for change in mark_outdated(plan, store)}
    for name, sweep in plan.sweeps.items():
        trajectories, done, failed = sweep.trajectories, [], 0
        for path in (each.path for each in trajectories):
            if store.is_sound(path, thorough=True):
                done.append(path)
            elif failure := store.failure(path):
                failed += 1
                notes[failure["error"]] = f"{name}: {failure['error']} (log: {log_of(store, path)})"
            elif store.exists(path) and (damage := store.damage(path)):
                notes[path] = f"{name}: {store.root / path} {damage}: run again"
        runs = count_outcomes(store, done)
        missing = len(trajectories) - len(done) - failed
        lines.append(
            f"{name:{width}}  {len(done):11}  {missing:7}  {failed:6}"
            f"  {runs['runs']:11}  {runs['stuck']:5}  {runs['failed']:6}"
        )
    due = [name for name, each in plan.figures.items() if not all(map(store.is_sound, each.paths))]
    made = f"Figures: {len(plan.figures) - len(due)} done"
    return [*lines, made + (f"; missing: {', '.join(due)}" if due else ""), *notes.values()]


def unneeded(plan: Plan, store: Store) -> list[str]:
    """Files that the pipeline wrote, as their seals prove, and that the plan does not name."""
    found = set()
    for suffix in (SEAL, FAILURE):
        for path in cached_files(store.root, f"*{suffix}"):
            name = path.relative_to(store.root).as_posix().removesuffix(suffix)
            if read_json(path).get("name") == name:
                found.add(name)
    # A file that no longer matches its seal may be someone's own work under that name.
    others = sorted(found - plan.paths())
    return [n for n in others if not (store.exists(n) and store.damage(n, thorough=True))]


def of_last_run(store: Store) -> set[str]:
    """What it made or was making, and what `load` would give of it."""
    index = read_index(store.root)
    records = index.get("experiments", {})
    current = (record for name, record in records.items() if name not in index.get("earlier", ()))
    planned = read_json(store.root / LAST_RUN).get("paths", [])
    return {*planned, *(file["path"] for record in current for file in record["files"])}
