"""The command `afp run`, and the configuration and results folder that a command names."""

import argparse
import shutil
import signal
import sys
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.config.presets import default_file, preset_file
from adaptive_features.pipeline.engine import launch
from adaptive_features.pipeline.engine.driver import Driver
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report import inventory
from adaptive_features.pipeline.slurm import detaching, partitions
from adaptive_features.store.files import Store
from adaptive_features.store.index import read_index


def configuration_and_results(options: argparse.Namespace) -> tuple[Path, Path]:
    root = options.out.expanduser().resolve()
    read_index(root)
    if options.config or options.preset:
        return (options.config or preset_file(options.preset)).expanduser(), root
    print(f"Configuration: {(file := default_file(root))}", flush=True)
    return file, root


def open_plan(options: argparse.Namespace) -> tuple[Plan, Store]:
    file, root = configuration_and_results(options)
    return Plan(file, root), Store(root)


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
    capacity = launch.capacity(options.cores, on_slurm=options.slurm, arguments=options.snakemake)
    driver = Driver(plan, store.root, options.figures, capacity, is_forced=options.force)
    if options.dry_run:
        print(*inventory.summary(driver.work), sep="\n")
        return
    if not (options.slurm or options.snakemake):
        launch.require_gpus(driver.work)
    if options.detach:
        print(*_summary(driver.work), *_detach(driver.work, options), sep="\n")
        return
    _bring_up_to_date(driver, options)
    if driver.has_run_a_job or not options.snakemake:
        if plan.configuration.about:
            print(plan.configuration.about)
        print("Done." if driver.has_run_a_job else "Nothing to do: every result is up to date.")
        print(f"Figures: {options.out / 'figures'}\nReport:  {options.out / 'report.html'}")
        if plan.numbers:
            print(f"Numbers: {options.out / 'numbers.csv'}, and numbers.tex")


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


def _bring_up_to_date(driver: Driver, options: argparse.Namespace) -> None:
    # `kill` and a closed terminal act as Ctrl-C does, unless the shell has them ignored.
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, signal.default_int_handler)
    # Further arguments may make this a dry run. The Snakefile then decides whether to wait.
    with driver.take_folder(waits=not (arguments := options.snakemake)):
        if not arguments and driver.is_up_to_date():
            driver.skip_snakemake()
            return
        stream = sys.stderr if arguments else sys.stdout
        print(*_summary(driver.work), sep="\n", file=stream, flush=True)
        has_succeeded = launch.execute(
            driver, options.engine, cores=options.cores, arguments=arguments
        )
    if not has_succeeded or (driver.left and not arguments):
        problems = list(driver.errors)
        if shutil.disk_usage(driver.root).free < 10e6:
            problems.append("The disk is full.")
        log = f"Snakemake's log: {driver.root / launch.LOG}"
        where = "See Snakemake's output above." if arguments else log
        # A loop that always raises comes first: it may be why a figure lacks its numbers.
        lines = [*driver.broken_cells, *(problems or ["the run did not finish"])]
        raise UserError("\n".join([*lines, f"Finished results are kept. {where}"]))
    if driver.broken_cells:
        raise UserError("\n".join([*driver.broken_cells, "The same command tries them again."]))
