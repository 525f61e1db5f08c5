"""What a results folder holds and lacks, and why work is due."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from adaptive_features.pipeline.plan.planned_experiment import PlannedExperiment
from adaptive_features.pipeline.plan.reasons import changes
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.user_code import checkpoints
from adaptive_features.pipeline.workspace import LAST_RUN
from adaptive_features.store.files import FAILURE, FILES, SET_ASIDE, Store, key_of, read_json
from adaptive_features.store.index import Record, StoredFile, read_index
from adaptive_features.store.outcomes import count_outcomes, outcomes_of

_MOST_SHOWN = 5  # of one experiment's warnings
_CAUSES = {
    "diverged": "diverged: the parameters or the risk blew up, as too large a step makes them",
    "stalled": "stalled: the integrator could not keep its tolerance. A feature map may need "
    "smaller features, a larger `tolerance` or more `max_gradients`",
    "indefinite": "had an indefinite corrected loss: raise n, or lower J",
}


def reasons(work: Work) -> list[str]:
    """Why work is due."""
    store, lines = work.store, list(work.changes)
    if work.is_forced:
        return ["--force makes everything again"]
    for path in sorted(filter(store.exists, work.missing)):
        if damage := store.damage(path):
            lines.append(f"{store.root / path} {damage}, and will be recomputed")
    if work.raised:
        lines.append(f"Runs that raised an error, and will be tried again: {work.raised.total()}")
    before, stored = read_json(store.root / LAST_RUN).get("ingredients", {}), read_index(store.root)
    unmade = {path for path in work.missing if not store.exists(path)}
    due = {name: name for name in work.experiments if unmade.intersection(work.records[name].paths)}
    for each in work.products:  # those whose runs are due follow from them
        if unmade.intersection(each.paths) and work.missing.isdisjoint(work.inputs_of(each)):
            due[each.where] = f"the {each.noun} {each.name}"
    by_reason = defaultdict(list)
    for name, label in due.items():
        if name in before:
            reason = changes(before[name], work.ingredients[name]) or "unfinished, or deleted"
        elif name in work.records and any(map(store.exists, work.records[name].paths)):
            reason = "more seeds or cells than are stored"
        elif name in stored.experiments:
            reason = "stored by an earlier release. `afp adopt` can keep those runs"
        else:
            reason = "new"
        by_reason[reason].append(label)
    for reason, labels in by_reason.items():
        labels[3:] = [f"and {len(labels) - 3} more"] if len(labels) > 4 else labels[3:]
        lines.append(f"{', '.join(labels)}: {reason}")
    return lines


def summary(work: Work) -> list[str]:
    """A few lines on what would run and why, and on what is cached."""
    lines = reasons(work)
    runs = sum(each.experiment.settings.runs for each in work.cells.values())
    for stage, noun in (("simulate", "runs"), ("analyse", "tables"), ("draw", "figures")):
        jobs = [job for job in work.due if job.stage == stage]
        count, total = len(jobs), sum(job.stage == stage for job in work.jobs)
        cost = f"roughly {sum(job.seconds for job in jobs):,.0f} CPU s"
        if stage == "simulate":
            count, total = sum(work.runs_to_make(job.outputs[0]) for job in jobs), runs
            if any(work.timings[key_of(job.name)].is_a_guess for job in jobs):
                cost = "not timed yet"
            cost = f"{len(jobs)} job{'s' * (len(jobs) != 1)}, {cost}"
        cached = f"{max(total - count, 0)} cached" + (f" ({cost})" if jobs else "")
        lines.append(f"{stage + ':':9} {count} {noun} to make, {cached}")
    return lines


def log_of(store: Store, path: str) -> Path | None:
    return next(store.root.glob(f"logs/*/*{Path(path).stem}.log"), None)


def _place(file: StoredFile, seed: int | None = None) -> str:
    parts = [f"{key}={value}" for key, value in file.at.items()]
    return ", ".join(parts if seed is None else [*parts, f"seed {seed}"])


def warnings(work: Work) -> list[str]:
    """What the runs have warned of, which of them failed, and what the figures have to say."""
    lines = []
    for name in work.experiments:
        failed, warned, total = defaultdict(list), defaultdict(list), 0
        for file, seed, outcome in outcomes_of(work.store, work.records[name]):
            total += 1
            for reason in filter(None, [outcome.failure]):
                failed[reason].append((file, seed))
            for text in outcome.warnings:
                warned[text].append((file, seed))
        for text, runs in list(warned.items())[:_MOST_SHOWN]:
            count = f"{len(runs)} of its {total} runs, first at {_place(*runs[0])}"
            lines.append(f"warning: {name!r}: {text} ({count})")
        if len(warned) > _MOST_SHOWN:
            lines.append(f"warning: {name!r}: {len(warned) - _MOST_SHOWN} more are in its logs")
        if failed:
            count = str(sum(map(len, failed.values())))
            lines.append(f"warning: {count} of the {total} runs of {name!r} failed:")
            for reason, runs in failed.items():
                first = f"{'first ' * (len(runs) > 1)}at {_place(*runs[0])}"
                lines.append(f"  {len(runs)} {_CAUSES.get(reason, reason)} ({first})")
    for name, figure in work.figures.items():
        if lacking := work.store.seal(figure.pictures["png"]).get("lacking"):
            lines.append(f"warning: the font has no glyph for {lacking}, so {name!r} shows boxes")
    for each in work.products:
        said = work.store.seal(each.first_made[0]).get("warnings", [])
        lines += [f"warning: {each.noun} {each.name!r}: {text}" for text in said]
    return lines


def broken_cells(work: Work) -> list[str]:
    """A line for each experiment that has a cell in which every run raised an error."""
    lines = []
    for name, experiment in work.experiments.items():
        raised: dict[str, list[tuple[StoredFile, str]]] = defaultdict(list)
        for file, _, outcome in outcomes_of(work.store, work.records[name]):
            raised[_place(file)] += [(file, outcome.failure)] * outcome.has_raised
        for place, runs in raised.items():
            if len(runs) == experiment.settings.runs:
                cause, log = runs[0][1], log_of(work.store, runs[0][0].path)
                lines.append(
                    f"every run of {name!r}{place and ' at '}{place} raised: {cause}\n  log: {log}"
                )
                break
    return lines


def set_aside(work: Work) -> list[str]:
    moved = sorted(work.store.files_set_aside() - work.aside_before)
    of_runs = work.store.root / SET_ASIDE / FILES
    lines = [f"Not as we wrote it, so set aside: {p}" for p in moved if of_runs not in p.parents]
    if len(lines) < len(moved):
        lines.append(f"The earlier files of the runs that started anew are in {of_runs}")
    return lines


def failed_jobs(store: Store, record: Record) -> Iterator[StoredFile]:
    """The files that jobs could not make, of runs that are still missing."""
    made = {
        (key_of(file.path), file.seeds.start) for file in record.files if store.is_sound(file.path)
    }
    for cell in {key_of(file.path): file for file in record.files}.values():
        folder, key = Path(cell.path).parent, key_of(cell.path)
        for marker in sorted((store.root / folder).glob(f"seeds*_{key}.nc{FAILURE}")):
            file = replace(cell, path=f"{folder}/{marker.stem}")
            if file.seeds.start < record.runs and (key, file.seeds.start) not in made:
                yield file


def status(work: Work) -> list[str]:
    store, notes = work.store, dict[str, str]()
    width = max(len("experiment"), *map(len, work.experiments))
    lines = [f"{'experiment':{width}}  runs: done  missing  stuck  failed"]
    for name, experiment in work.experiments.items():
        record = work.records[name]
        sound = [file for file in record.files if store.is_sound(file.path, thorough=True)]
        work.missing.update(set(record.paths) - {file.path for file in sound})
        for file in failed_jobs(store, record):
            error = store.failure(file.path)["error"]
            notes[error] = f"{name}: {error} (log: {log_of(store, file.path)})"
        if saved := _saved_progress(store, experiment):
            notes[name] = f"{name}: {saved}"
        runs = count_outcomes(store, replace(record, files=sound))
        missing = len(experiment.cells) * record.runs - runs["runs"]
        lines.append(
            f"{name:{width}}  {runs['runs']:10}  {missing:7}  {runs['stuck']:5}  {runs['failed']:6}"
        )
    due = [each.name for each in work.products if not all(map(store.is_sound, each.paths))]
    made = f"Figures: {len(work.figures.keys() - due)} done"
    lines.append(made + (f"; missing: {', '.join(due)}" if due else ""))
    return [*lines, *reasons(work), *notes.values()]


def _saved_progress(store: Store, experiment: PlannedExperiment) -> str:
    """The checkpoints of the runs that are under way, or were interrupted."""
    finished, paused = 0, []
    for each in experiment.cells if experiment.file else ():
        for file, header in checkpoints.headers(store.root, key_of(each.path)).items():
            finished += file.suffix == checkpoints.DONE
            if file.suffix == checkpoints.PAUSED:
                paused.append(f"{header.times} of {each.plain.time.points + 1}")
    parts = [f"{finished} finished runs"] if finished else []
    if paused:
        parts.append(
            f"{len(paused)} under way, at {', '.join(dict.fromkeys(paused))} recorded times"
        )
    return f"checkpoints hold {' and '.join(parts)}" if parts else ""
