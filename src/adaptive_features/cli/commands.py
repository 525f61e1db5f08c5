"""What each command of `afp` does. `run` has a file of its own."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from contextlib import nullcontext
from typing import Any, Literal, get_args, get_origin

from adaptive_features import _BUNDLE as BUNDLE
from adaptive_features.cli.running import configuration_and_results, open_plan
from adaptive_features.cli.running import run as run
from adaptive_features.core.errors import UserError
from adaptive_features.core.settings import Settings
from adaptive_features.models import ModelSource, built_in_modules
from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.report import inventory
from adaptive_features.pipeline.report.cleaning import Unneeded
from adaptive_features.pipeline.slurm import detaching, orphans
from adaptive_features.pipeline.user_code import guardian
from adaptive_features.store.index import read_index
from adaptive_features.studies import kinds
from adaptive_features.studies.study import Study
from adaptive_features.training import load_trainer, methods


def debug(options: argparse.Namespace) -> int:
    """Start the run in an interpreter of its own, as a job has."""
    asked = json.dumps([options.experiment, options.seed, options.where])
    arguments = [*map(str, configuration_and_results(options)), asked]
    module = ["-P", "-m", "adaptive_features.pipeline.user_code.running.debugging", *arguments]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the run, or for pdb
    return subprocess.call(guardian.command(guardian.FOREGROUND, sys.executable, *module))


def status(options: argparse.Namespace) -> None:
    plan, store = open_plan(options)
    lines = inventory.status(Work(plan, store))
    lines += orphans.status(store.root / detaching.FOLDER, "The detached command")
    print(*lines, *orphans.status(store.root / workspace.PLANS, "SLURM jobs"), sep="\n")


def clean(options: argparse.Namespace) -> None:
    plan, store = open_plan(options)
    # Locked from the listing on, or a run could come to need a file before it goes.
    with workspace.lock(store.root) if options.delete and store.root.exists() else nullcontext():
        work, index = Work(plan, store), read_index(store.root)
        others = index.current.keys() - plan.experiments.keys()
        if options.delete and others and not (options.config or options.preset):
            raise UserError(
                f"the last run in {options.out} had other experiments, such as {min(others)!r}. "
                "Nothing was deleted: name the configuration to keep with --config or --preset."
            )
        unneeded = Unneeded(work, options.experiments)
        for line in unneeded.listing(options.out):
            print(line)
        if not unneeded.sizes:
            print("Nothing to clean.")
            return
        total = f"{len(unneeded.sizes)} files ({sum(unneeded.sizes.values()) / 1e6:,.1f} MB)"
        if not options.delete:
            print(f"{total} are not needed. --delete removes them.")
            return
        unneeded.delete()
    print(f"Deleted {total}.")


def adopt(options: argparse.Namespace) -> int:
    from adaptive_features.pipeline.adopting import adopt_runs

    plan, store = open_plan(options)
    if not (store.root / "trajectories").is_dir():
        raise UserError(f"{options.out} holds no runs to adopt")
    with workspace.lock(store.root):
        have_all_agreed = adopt_runs(Work(plan, store), options.experiments)
        plan.keep()
    return int(not have_all_agreed)


def archive(options: argparse.Namespace) -> None:
    from adaptive_features.pipeline.report.archive import Archive

    if os.path.lexists(file := options.file.expanduser()):
        raise UserError(f"{file} exists already: name a new one")
    plan, store = open_plan(options)
    if not read_index(store.root).key:
        raise UserError(f"{options.out} holds no results: run `afp run` first")
    with workspace.lock(store.root):
        print(*Archive(Work(plan, store)).write(file), sep="\n")
    print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def init(options: argparse.Namespace) -> None:
    options.file = options.file.expanduser()
    if options.file.exists():
        raise UserError(f"{options.file} exists already: name a new one, with `afp init FILE`")
    options.file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(BUNDLE / "workflow/starter.yaml", options.file)
    print(f"Wrote {options.file}. Edit it, then run: afp run --config {options.file}")


def list_choices(_: argparse.Namespace) -> None:
    from adaptive_features import ClassifierLoop, FeatureMapModel, LoopModel

    print("Models, with their parameters and defaults")
    models: dict[str, Any] = {name: ModelSource(name).load() for name in built_in_modules()}
    models |= {
        f"FILE.py, as a {each.__name__}": each
        for each in (FeatureMapModel, LoopModel, ClassifierLoop)
    }
    for name, model in models.items():
        print(f"\n{name}: {model.__doc__}\n  losses: {', '.join(model.offered_losses())}")
        _list_fields(model)
    print("\nMethods of `training`, with their keys and defaults")
    for method in methods():
        print(f"\n{method}: {load_trainer(method).__doc__}")
        _list_fields(load_trainer(method))
    print("\nKinds of figure\n")
    for kind in kinds():
        study = Study(kind)
        print(textwrap.fill(f"{kind}: {study.caption}", 100, subsequent_indent="    "))
        for name, role in study.roles.items() if len(study.roles) > 1 else ():
            print(f"    role {name}: {role.purpose}")


def _list_fields(settings: type[Settings]) -> None:
    for key, field in settings.model_fields.items():
        default = "unset" if field.default is None else str(field.default).lower()
        literal = get_origin(field.annotation) is Literal
        choices = f" [{', '.join(get_args(field.annotation))}]" if literal else ""
        default = "required" if field.is_required() else default
        print(f"  {key:14}{default:12}{field.description}{choices}")
