"""Plain `snakemake`, without `afp`: plan as the Snakefile is read, and finish at the exit."""

import atexit
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.validation import validate
from adaptive_features.pipeline.config.presets import default_file, preset_file
from adaptive_features.pipeline.config.schema import Configuration
from adaptive_features.pipeline.engine.driver import Driver
from adaptive_features.pipeline.engine.write_manifest import write_manifest
from adaptive_features.pipeline.plan.cutting import Capacity
from adaptive_features.pipeline.plan.plan import Plan
from adaptive_features.pipeline.report import inventory
from adaptive_features.pipeline.slurm import queue
from adaptive_features.pipeline.workspace import FolderInUse


def plan_here(
    root: Path, settings: Mapping[str, Any], files: list[Path], capacity: Capacity
) -> tuple[Path, str]:
    """The manifest, and why it serves only for a look, if another run has the folder."""
    given, figures = _configuration(root, settings, files)
    driver = Driver(Plan(given, root), root, figures, capacity)
    for line in inventory.reasons(driver.work):
        print(line, file=sys.stderr, flush=True)
    try:
        held = driver.take_folder(waits=False)  # the rules wait, unless it is a dry run
    except FolderInUse as refusal:
        return write_manifest(driver.work, has_lock=False), str(refusal)
    manifest = driver.start(runs_as_planned=False)

    @atexit.register
    def finish() -> None:
        with held:
            queue.cancel(manifest.parent)
        for line in [*driver.broken_cells, *driver.errors]:
            print(f"error: {line}", file=sys.stderr, flush=True)
        if driver.broken_cells:  # its jobs have succeeded, so Snakemake's own status may be 0
            sys.stdout.flush()
            os._exit(1)

    return manifest, ""


def _configuration(
    root: Path, settings: Mapping[str, Any], files: list[Path]
) -> tuple[Path | Configuration, list[str]]:
    """That which `--config`, `--configfile` or a `module` gives, and the chosen figures."""
    if "experiments" in settings and not files:
        return validate(Configuration, {k: v for k, v in settings.items() if k != "out"}), []
    known = ("preset", "out", "figures")
    for key in settings.keys() - known:
        raise UserError(f"--config: {unknown('key', key, known)}")
    if len(files) + ("preset" in settings) > 1:
        raise UserError("a configuration stands alone: give one --configfile or one preset")
    named = [*files, *map(preset_file, filter(None, [settings.get("preset")]))]
    figures = str(settings["figures"]).split(",") if "figures" in settings else []
    return Path(named[0]) if named else default_file(root), figures
