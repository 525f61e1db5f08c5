"""Find the configuration and the results folder that a command's options name."""

import argparse
from pathlib import Path

from adaptive_features.pipeline.config.presets import default_file, preset_file
from adaptive_features.pipeline.plan.plan import Plan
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
