"""Plain `snakemake`, without `afp`: plan as the Snakefile is read, and conclude at the exit."""

import atexit
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline import workspace
from adaptive_features.pipeline.jobs import services
from adaptive_features.pipeline.plan.cutting import Capacity
from adaptive_features.pipeline.slurm import orphans, queue
from adaptive_features.store.files import Store


def plan_here(
    root: Path, settings: Mapping[str, Any], files: list[Path], capacity: Capacity
) -> tuple[Path, str]:
    """Plan for plain Snakemake, and hold the folder until it ends.

    Returns the plan, and the reason why it serves only for a look, if another run has the folder.
    """
    # Imported here, because jobs on a cluster read the Snakefile too and need none of it.
    from adaptive_features.core.validation import validate
    from adaptive_features.pipeline.config import presets, schema
    from adaptive_features.pipeline.engine import outcome, write_manifest
    from adaptive_features.pipeline.plan import plan
    from adaptive_features.pipeline.plan.work import Work
    from adaptive_features.pipeline.report import inventory

    figures = []
    if "experiments" in settings and not files:
        content = {key: value for key, value in settings.items() if key != "out"}
        planned = plan.Plan(validate(schema.Configuration, content), root)
    else:
        known = ("preset", "out", "figures")
        for key in settings.keys() - known:
            raise UserError(f"--config: {unknown('key', key, known)}")
        if len(files) + ("preset" in settings) > 1:
            raise UserError("a configuration stands alone: give one --configfile or one preset")
        named = [*files, *map(presets.preset_file, filter(None, [settings.get("preset")]))]
        file = Path(named[0]) if named else presets.default_file(root)
        planned = plan.Plan(file, root)
        figures = str(settings["figures"]).split(",") if "figures" in settings else []
    under_way = orphans.under_way(root / workspace.PLANS)
    work = Work(planned, Store(root), figures, capacity, under_way=under_way)
    work.check()
    for line in inventory.reasons(work):
        print(line, file=sys.stderr, flush=True)
    try:
        lock = workspace.lock(root)
    except workspace.FolderInUse as refusal:
        return write_manifest.freeze(work, has_lock=False), str(refusal)
    # Jobs that are still on the cluster need their files.
    if not orphans.with_jobs(root / workspace.PLANS):
        workspace.clear_leftovers(root)
    file = write_manifest.freeze(work)
    running = services.start(file, work.due)

    def finish() -> None:
        running.close()
        queue.cancel(file.parent)
        lines, broken = [], []
        if file.with_name("progress").exists():  # a job ran, so this was no dry run
            lines = outcome.conclude(work, file, outcome.unfinished(work, file))
            lines += inventory.warnings(work)
            broken = inventory.broken_cells(work)
        for line in [*lines, *inventory.set_aside(work), *(f"error: {each}" for each in broken)]:
            print(line, file=sys.stderr, flush=True)
        planned.keep()
        lock.close()
        if broken:  # every job has succeeded, so Snakemake's own status is 0
            sys.stdout.flush()
            os._exit(1)

    atexit.register(finish)
    return file, ""
