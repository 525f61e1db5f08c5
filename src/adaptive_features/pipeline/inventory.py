"""What a results folder holds, lacks and no longer needs."""

from collections import Counter

from adaptive_features.pipeline.batches import STAGES, pack
from adaptive_features.pipeline.jobs import Work
from adaptive_features.pipeline.plan import Plan
from adaptive_features.pipeline.report import count_outcomes
from adaptive_features.pipeline.workspace import cached_files
from adaptive_features.results.files import FAILURE, SEAL, Store, read_json

_CAUSES = {
    "diverged": "diverged: the parameters or the risk stopped being finite",
    "stalled": "stalled: the integrator could not keep its tolerance. A feature map with kinks, "
    "such as a ReLU, needs `tolerance: 1e-3`. Another may need smaller features, or more "
    "`max_gradients`",
    "indefinite": "had an indefinite corrected loss: raise n, or lower J",
}


def summary(work: Work) -> list[str]:
    """A few lines on what would run and what is cached."""
    lines = [f"Damaged, and will be recomputed: {work.store.root / path}" for path in work.damaged]
    files = {
        "simulate": {path for path in work.required if path.endswith(".nc")},
        "analyse": {figure.table for figure in work.figures.values()},
        "draw": {figure.pictures["png"] for figure in work.figures.values()},
    }
    for stage, noun in zip(STAGES, ("trajectory files", "tables", "figures"), strict=True):
        jobs = [job for job in work.jobs if job.stage == stage]
        due = files[stage].intersection(p for job in jobs for t in job.tasks for p in t["outputs"])
        line = f"{stage + ':':9} {len(due)} {noun} to make, {len(files[stage] - due)} cached"
        if jobs:
            processes = len(pack(jobs, work.plan.configuration.execution.pack_seconds))
            seconds = sum(job.seconds for job in jobs)
            line += f" (jobs: {len(jobs)}, processes: {processes}, roughly {seconds:,.0f} CPU s)"
        lines.append(line)
    return lines


def failed_runs(work: Work) -> list[str]:
    """A warning for each experiment in which some runs failed."""
    lines = []
    for name in work.experiments:
        paths = [each.path for each in work.plan.trajectories[name]]
        reasons: Counter[str] = Counter()
        for path in paths:
            reasons.update(work.store.seal(path).get("failures", {}))
        if reasons:
            total = count_outcomes(work.store, paths)["runs"]
            lines.append(f"warning: {reasons.total()} of the {total} runs of {name!r} failed:")
            lines += [f"  {n} {_CAUSES.get(reason, reason)}" for reason, n in reasons.items()]
    return lines


def status(plan: Plan, store: Store) -> list[str]:
    width = max(len("experiment"), *map(len, plan.sweeps))
    lines = [f"{'experiment':{width}}  files: done  missing  failed   runs: done  stuck  failed"]
    notes = {}
    for name, trajectories in plan.trajectories.items():
        done, failed = [], 0
        for path in (each.path for each in trajectories):
            if store.is_sound(path, thorough=True):
                done.append(path)
            elif failure := store.failure(path):
                failed += 1
                notes[failure["error"]] = (
                    f"{name}: {failure['error']} (log: {store.root / failure['log']})"
                )
            elif store.exists(path):
                notes[path] = f"{name}: {store.root / path} is damaged: delete it and run again"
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
    return sorted(n for n in found - plan.paths() if store.is_sound(n) or not store.exists(n))
