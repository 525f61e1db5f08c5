"""One run in the foreground, for `afp debug`: `python -m THIS CONFIGURATION RESULTS CHOICE`.

It has the folder, the guard and the seeds that a job would give it, and stores nothing.
"""

import faulthandler
import json
import os
import pdb
import re
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from ruamel.yaml import YAML, YAMLError

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.core.records import IS_BOOLEAN, Numbers
from adaptive_features.core.settings import hashable
from adaptive_features.pipeline import gpus
from adaptive_features.pipeline.config.configuration import read_configuration
from adaptive_features.pipeline.config.paths import find_model, find_sources
from adaptive_features.pipeline.config.requests import Request
from adaptive_features.pipeline.keys.implicit_inputs import texts_in
from adaptive_features.pipeline.keys.project import as_own_files, project_of, search_path_of
from adaptive_features.pipeline.user_code.inspecting.trial import Trial
from adaptive_features.simulation.loops.measure import Measurement
from adaptive_features.simulation.loops.progress import Interruption, Progress
from adaptive_features.simulation.own_runs import simulate_block
from adaptive_features.store.files import Store
from adaptive_features.store.index import finished_experiments, read_index
from adaptive_features.store.outcomes import outcomes_of


class _Printed(Progress):
    def on_yield(self, time: float, measurement: Measurement) -> None:
        _print(time, measurement.numbers)

    def on_error(self, error: BaseException) -> None:
        raise Interruption from error


def _print(time: float, numbers: Numbers) -> None:
    named = {k if isinstance(k, str) else f"{k[0]}[{k[1]}]": v for k, v in numbers.items()}
    shown = (k for k in named if not (k.startswith("fem_") or k.endswith(IS_BOOLEAN)))
    values = (f"{name} = {named[name]:.4g}" for name in shown if np.ndim(named[name]) == 0)
    print(f"t = {time:g}:", ", ".join(values), flush=True)


def _failed_runs(store: Store, names: list[str]) -> Iterator[tuple[str, dict[str, Any], int]]:
    """The experiment, place and seed of each. The code may have changed since they ran."""
    index = read_index(store.root)
    stored = finished_experiments(store.root, index)
    for name in names:
        for file, seed, outcome in outcomes_of(store, stored[name]) if name in stored else ():
            if outcome.failure:
                yield name, file.at, seed
        for file in index.unmade.get(name, []):
            if store.failure(file.path):
                yield name, file.at, file.seeds[0]


def _place(where: list[str], axes: Mapping[str, list[Any]]) -> dict[str, Any]:
    """The values that `--where` picks."""
    found = {}
    for pair in where:
        axis, has_value, text = pair.partition("=")
        if not has_value:
            raise UserError(f"--where: expected NAME=VALUE, but got {pair!r}")
        if axis not in axes:
            raise UserError(f"--where: {unknown('dimension', axis, axes or ['none is swept'])}")
        readings = [text]
        with suppress(YAMLError):  # as in a configuration, but a tuple may also be (3, 4)
            readings.append(hashable(YAML(typ="safe").load(re.sub(r"^\((.*)\)$", r"[\1]", text))))
        fitting = [value for value in axes[axis] if hashable(value) in readings]
        if not fitting:
            raise UserError(f"--where: no cell has {pair}. {axis} is one of {axes[axis]}")
        found[axis] = fitting[0]
    return found


def _refuse(reason: str) -> NoReturn:
    traceback.print_stack()
    print(f"error: {reason}", file=sys.stderr, flush=True)
    os._exit(1)


def debug(file: Path, store: Store, chosen: str | None, seed: int | None, where: list[str]) -> int:
    configuration, folder = read_configuration(file), file.resolve().parent
    if chosen and chosen not in configuration.experiments:
        raise UserError(unknown("experiment", chosen, configuration.experiments))
    names = [chosen] if chosen else list(configuration.experiments)
    failed = [run for run in _failed_runs(store, names) if seed in (None, run[2])]
    name = failed[0][0] if failed else names[0]
    settings = configuration.experiments[name]
    request = Request(name, settings, find_model(settings.model, folder), configuration.seed)
    asked, scratch = settings.resources, Path(os.environ["TMPDIR"])
    gpus.claim(asked.most_gpus, name, scratch, is_optional=asked.gpus == "auto")

    with ExitStack() as stack:
        module = None
        if own := request.source.file:
            sources, path = (
                find_sources(settings.sources, folder, store.root),
                search_path_of(own, sys.path),
            )
            project = project_of(as_own_files(own), sources, folder, path)
            trial = Trial(project, list(texts_in([settings.parameters])), request.seed, _refuse)
            stack.enter_context(trial.running())
            module = trial.module(own)
        grid = request.grid(module)
        picked = _place(where, grid.axes).items()
        cells = {hashable(each.at): each for each in grid.cells if picked <= each.at.items()}
        runs = [(hashable(at), its_seed) for of, at, its_seed in failed if of == name]
        place, seed = next((run for run in runs if run[0] in cells), (next(iter(cells)), seed or 0))
        cell, at = cells[place], cells[place].at
        print(f"{name}: {''.join(f'{k} = {v}, ' for k, v in at.items())}seed {seed}", flush=True)
        cell.check()
        record = simulate_block(cell, [seed], _Printed())
    for step, time in enumerate(() if cell.model.has_own_loop else cell.times):
        _print(time, {key: values[0, step] for key, values in record.items() if values.ndim == 2})
    print(f"The run ended as {record['status'].item()}: {record['stop_reason'].item()}.")
    return int(record["status"].item() != "ok")


def main() -> int:
    faulthandler.enable()  # which names the line of a crash
    try:
        return debug(Path(sys.argv[1]), Store(Path(sys.argv[2])), *json.loads(sys.argv[3]))
    except Exception as wrapped:
        error: BaseException = wrapped
        while isinstance(error, Interruption | UserError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, UserError) or type(error).__module__.startswith(
            ("pydantic", "ruamel")
        ):
            print(
                f"error: {error if isinstance(wrapped, Interruption) else wrapped}", file=sys.stderr
            )
        elif not isinstance(error, BdbQuit):
            traceback.print_exception(error)
            if sys.stdin.isatty():
                pdb.post_mortem(error.__traceback__)
        return 1


if __name__ == "__main__":
    sys.exit(main())
