"""The command `afp run`."""

import argparse
import signal
import sys
from pathlib import Path

from adaptive_features.cli.opening import open_plan
from adaptive_features.core.errors import UserError
from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.engine import launch
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report import inventory
from adaptive_features.pipeline.report.publish import is_published
from adaptive_features.pipeline.slurm import detaching, orphans, partitions
from adaptive_features.store.files import Store, read_json, write_json


def run(options: argparse.Namespace) -> None:
    for name in options.figures:
        if name.endswith((".yaml", ".yml")) and Path(name).is_file():
            raise UserError(f"to run that file, write `afp run --config {name}`")
    if options.detach and not options.slurm:
        raise UserError("--detach makes this command a SLURM job, so it needs --slurm")
    if options.slurm and not options.dry_run:
        detaching.leave_surrounding_job()
        partitions.require_slurm()
    plan, store = open_plan(options)
    # Before the folder exists or is locked, so that a refused plan leaves nothing behind.
    work = _work(plan, store, options)
    if options.dry_run:
        print(*inventory.summary(work), sep="\n")
        return
    if not (options.slurm or options.snakemake):
        launch.require_gpus(work)
    lines = _summary(work)
    if options.detach:
        print(*lines, *_detach(work, options), sep="\n")
        return
    # `kill` and a closed terminal act as Ctrl-C does, unless the shell has them ignored.
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, signal.default_int_handler)
    with workspace.lock(store.root):
        plans, is_needed = store.root / workspace.PLANS, work.wants
        # Further arguments for Snakemake may make this a dry run. The Snakefile then decides
        # whether to wait for earlier jobs.
        if not options.snakemake and orphans.settle(plans, is_needed):
            work = _work(plan, Store(store.root), options)
            lines = _summary(work)
        if not orphans.with_jobs(plans):
            workspace.clear_leftovers(store.root)
        try:
            worked = _bring_up_to_date(work, options, lines)
        finally:
            plan.keep()
            for line in inventory.set_aside(work):
                print(line, file=sys.stderr)
    for line in inventory.warnings(work):
        print(line, file=sys.stderr)
    if worked and (broken := inventory.broken_cells(work)):
        raise UserError("\n".join([*broken, "The same command tries them again."]))
    if worked or not options.snakemake:
        if plan.configuration.about:
            print(plan.configuration.about)
        print("Done." if worked else "Nothing to do: every result is up to date.")
        print(f"Figures: {options.out / 'figures'}\nReport:  {options.out / 'report.html'}")
        if plan.numbers:
            print(f"Numbers: {options.out / 'numbers.csv'}, and numbers.tex")


def _work(plan: Plan, store: Store, options: argparse.Namespace) -> Work:
    capacity = launch.capacity(options.cores, on_slurm=options.slurm, arguments=options.snakemake)
    under_way = orphans.under_way(store.root / workspace.PLANS)
    return Work(
        plan, store, options.figures, capacity, is_forced=options.force, under_way=under_way
    )


def _summary(work: Work) -> list[str]:
    return inventory.summary(work) if work.missing or work.is_forced else []


def _detach(work: Work, options: argparse.Namespace) -> list[str]:
    execution = work.plan.configuration.execution
    # argparse also takes any unambiguous start of an option.
    typed = [each for each in options.typed if not ("--detach".startswith(each) and each[2:])]
    # What Snakemake's graph takes, and the figures, which the command draws itself.
    drawing = max((job.memory for job in work.jobs if job.stage == "draw"), default=0)
    with workspace.lock(work.store.root):
        work.plan.keep()
    return detaching.submit(
        [*typed, *(["--", *options.snakemake] if options.snakemake else [])],
        work.store.root,
        site=detaching.site_options(execution.slurm_resources, options.snakemake),
        minutes=execution.max_minutes,
        megabytes=round(1500 + 0.1 * len(work.jobs) + 1.5 * drawing / 1e6),
    )


def _bring_up_to_date(work: Work, options: argparse.Namespace, summary: list[str]) -> bool:
    """False if there was nothing to do, which Snakemake would take seconds to find."""
    if summary or options.snakemake or not is_published(work.store, work.publication):
        print(*summary, sep="\n", file=sys.stderr if options.snakemake else sys.stdout, flush=True)
        settings = {"cores": options.cores, "on_slurm": options.slurm}
        return launch.execute(work, options.engine, arguments=options.snakemake, **settings)
    work.store.remember_checks()
    if read_json(work.store.root / workspace.LAST_RUN) != work.as_last_run():
        write_json(work.store.root / workspace.LAST_RUN, work.as_last_run())
    return False
