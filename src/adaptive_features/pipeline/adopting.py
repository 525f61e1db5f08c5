"""`afp adopt`: file stored runs under today's keys, if a few of them come out the same again."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline.engine.write_manifest import write_manifest
from adaptive_features.pipeline.jobs import run_job
from adaptive_features.pipeline.keys.implicit_inputs import Missed, data_of
from adaptive_features.pipeline.plan.cutting import Files
from adaptive_features.pipeline.plan.planned_experiment import PlannedCell, PlannedExperiment
from adaptive_features.pipeline.plan.work import Work
from adaptive_features.pipeline.user_code import guardian
from adaptive_features.simulation.plain_cell import PlainCell
from adaptive_features.simulation.recording import NUMERICAL_FAILURES
from adaptive_features.store.blocks import write_trajectory
from adaptive_features.store.datasets import as_block, only_seeds
from adaptive_features.store.files import Store, key_of, run_folder, seeds_of, with_seeds
from adaptive_features.store.index import read_index
from adaptive_features.store.older import upgraded_attributes
from adaptive_features.store.outcomes import Outcome, outcomes_in
from adaptive_features.training import load_trainer

_SCRATCH = ".afp/adopting"
_ROUNDING = 1e-6  # relative. Single precision has 1e-7
_SAVED_AS = {"coefficients": "coefficients", "frozen_risk": "frozen_risk", "probes": "probe_risk"}


class Stored(NamedTuple):
    """Runs of one cell that earlier code has made, and that today's key lacks."""

    cell: PlannedCell
    path: str
    seeds: range
    version: str  # the fingerprint of that code


class Disagreement(Exception):
    pass


def adopt_runs(work: Work, chosen: Sequence[str]) -> bool:
    """Call with the folder's lock held. Returns whether all that were tried have agreed."""
    for name in set(chosen) - work.experiments.keys():
        raise UserError(unknown("experiment", name, work.experiments))
    have_agreed, has_spoken = True, False
    for name, experiment in work.experiments.items():
        if not chosen or experiment.request.name in chosen:
            try:
                said = Adoption(work, experiment).carry_out()
            except Disagreement as reason:
                said, have_agreed = f"not adopted: {reason}", False
            if said:
                print(f"{name}: {said}", flush=True)
                has_spoken = True
    if not has_spoken:
        print("Nothing to adopt: no missing run is stored for earlier code.")
    return have_agreed


class Adoption:
    def __init__(self, work: Work, experiment: PlannedExperiment) -> None:
        self.work, self.store, self.experiment = work, work.store, experiment
        self.last_run = read_index(self.store.root).experiments.get(experiment.name)
        self.headers: dict[str, list[tuple[str, dict[str, Any]]]] = {}  # by loss and n

    def carry_out(self) -> str:
        """Returns what to tell the user, if there were stored runs."""
        if not (stored := self._stored()):
            return ""
        code, seals = self.experiment.code, [self.store.seal(each.path) for each in stored]
        for each, seal in zip(stored, seals, strict=True) if code.project else ():
            assert code.project
            data = data_of(code, each.cell.named)
            looked_for = replace(Missed(**seal.get("missed", {})), modules={})
            if seal.get("data", data) != data or looked_for.appeared(code.project):
                raise Disagreement(
                    "a source, or a file or variable that the code names, has changed"
                )
        repeated = list(self._repeat(self._sample(stored)))
        for each in stored:
            self._file_anew(each, repeated)
        count, versions = sum(len(each.seeds) for each in stored), stored[0].version
        said = (
            f"adopted {count} runs of the code {versions}, after {len(repeated)} came out the same."
        )
        if code.project and not all("data" in seal for seal in seals):
            said += "\n  They are from an earlier release, whose seals do not tell code from data. "
            said += "If a file that the model reads has changed too, use `afp run --force`."
        return said

    def _stored(self) -> list[Stored]:
        """All of one version of the code, since the repeated runs vouch for only one."""
        by_version, files = defaultdict[str, list[Stored]](list), Files(self.store)
        for cell in self.experiment.cells:
            gaps = list(files.gaps(cell.path, sys.maxsize))
            if gaps[0].start >= self.experiment.settings.runs:
                continue
            for path, header in self._headers_beside(cell.plain):
                if self._is_of(cell, header):
                    version, held = header["code_fingerprint"], seeds_of(path)
                    lacking = (
                        range(max(g.start, held.start), min(g.stop, held.stop)) for g in gaps
                    )
                    by_version[version] += [Stored(cell, path, s, version) for s in lacking if s]

        def rank(stored: list[Stored]) -> tuple[bool, int]:
            was_last = self.last_run and self.last_run.code_fingerprint == stored[0].version
            return bool(was_last), max(self.store.edition(each.path) or 0 for each in stored)

        found, taken = [], set[tuple[str, int]]()
        latest: list[Stored] = max(filter(None, by_version.values()), key=rank, default=[])
        # One code may have run on several versions of a file that it names.
        for each in sorted(latest, key=lambda each: -(self.store.edition(each.path) or 0)):
            if taken.isdisjoint(runs := {(each.cell.path, seed) for seed in each.seeds}):
                found.append(each)
                taken |= runs
        order = {cell.path: place for place, cell in enumerate(self.experiment.cells)}
        return sorted(found, key=lambda each: (order[each.cell.path], each.seeds.start))

    def _headers_beside(self, cell: PlainCell) -> list[tuple[str, dict[str, Any]]]:
        """The files of this loss and n that the configuration has no use for."""
        models = {self.experiment.outline.model, *([self.last_run.model] if self.last_run else [])}
        if (place := f"{cell.loss}/n{cell.n}") not in self.headers:
            self.headers[place], root = [], self.store.root
            for file in (
                f for m in models for f in root.glob(f"trajectories/{m}/{place}/seeds*.nc")
            ):
                path = file.relative_to(root).as_posix()
                if key_of(path) not in self.work.cells and not self.store.damage(
                    path, thorough=True
                ):
                    with xr.open_dataset(file, engine="netcdf4") as block:
                        header = {"times": block["time"].values, "variables": set(block)}
                        self.headers[place].append(
                            (path, upgraded_attributes(block.attrs) | header)
                        )
        return self.headers[place]

    def _is_of(self, planned: PlannedCell, header: dict[str, Any]) -> bool:
        cell, record = planned.plain, self.experiment.record
        training = dict(cell.training)
        times = load_trainer(training.pop("method"))(**training).reachable(
            np.array(cell.time.asked)
        )
        stored = json.loads(header["parameters"])
        stored_training = json.loads(header["training"])
        # Today's code may have a further setting. It must then be the same in all cells.
        is_same = all(
            stored[key] == value if key in stored else key in record.parameters
            for key, value in cell.parameters.items()
        ) and (
            stored_training["method"] == "own loop"
            or all(
                stored_training[key] == value
                if key in stored_training
                else key not in record.training
                for key, value in cell.training.items()
            )
        )
        settings = [header[key] for key in ("root_seed", "replicate", "coupled", "tolerance")]
        saved = {name for name, variable in _SAVED_AS.items() if variable in header["variables"]}
        return (
            is_same
            and settings == [cell.seed, cell.replicate, cell.coupled, cell.tolerance]
            and saved == set(cell.save)
            and times.shape == header["times"].shape
            and np.allclose(times, header["times"], rtol=1e-9, atol=0)
        )

    def _sample(self, stored: list[Stored]) -> list[tuple[Stored, int]]:
        """A run of the first cell, one of the last, and one from the middle."""
        runs = []
        for each in stored:
            with xr.open_dataset(self.store.root / each.path, engine="netcdf4") as block:
                is_result = (block["status"] == "ok") | block["stop_reason"].isin(
                    NUMERICAL_FAILURES
                )
                results = block["seed"].values[is_result.values].tolist()
            runs += [(each, seed) for seed in results if seed in each.seeds]
        if not runs:
            raise Disagreement("all of its stored runs have raised an error")
        return [runs[place] for place in sorted({0, len(runs) // 2, len(runs) - 1})]

    def _repeat(self, sample: list[tuple[Stored, int]]) -> Iterator[tuple[xr.Dataset, Missed]]:
        """Do these runs as jobs do, in a results folder of their own."""
        scratch = self.store.root / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        paths = [with_seeds(each.cell.path, range(seed, seed + 1)) for each, seed in sample]
        try:
            plan = write_manifest(self.work.only(paths, store := Store(scratch)))
            for path, (each, seed) in zip(paths, sample, strict=True):
                where = (
                    "".join(f"{k}={v}, " for k, v in each.cell.plain.at.items()) + f"seed {seed}"
                )
                threads = str(
                    self.experiment.settings.resources.threads
                    or self.work.plan.configuration.execution.threads
                )
                job = [run_job.__name__, str(plan), threads, "simulate", Path(path).stem]
                subprocess.run(
                    guardian.command(sys.executable, "-P", "-m", *job), capture_output=True
                )
                if not store.is_sound(path):
                    error = store.failure(path).get("error", "its job was killed")
                    raise Disagreement(f"the run at {where} fails: {error}")
                new = xr.load_dataset(scratch / path, engine="netcdf4")
                if difference := _difference(only_seeds(self._load(each.path), [seed]), new):
                    raise Disagreement(f"at {where}, {difference}")
                yield new, Missed(**store.seal(path).get("missed", {}))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _load(self, path: str) -> xr.Dataset:
        return xr.load_dataset(self.store.verified(path), engine="netcdf4").drop_encoding()

    def _file_anew(self, stored: Stored, repeated: list[tuple[xr.Dataset, Missed]]) -> None:
        cell, code, seal = stored.cell.plain, self.experiment.code, self.store.seal(stored.path)
        block = only_seeds(self._load(stored.path), stored.seeds)
        path = with_seeds(stored.cell.path, stored.seeds)
        for name, values in (each for new, _ in repeated for each in new.items()):
            if name not in block and values.dtype.kind == "f" and set(values.dims) <= {*block.dims}:
                shape = [block.sizes[axis] for axis in values.dims]
                block[name] = values.dims, np.full(shape, np.nan), values.attrs
        block.attrs = upgraded_attributes(block.attrs) | {
            "model": self.experiment.outline.model,
            "parameters": json.dumps(cell.parameters),
            "code_fingerprint": code.fingerprint,
            "adopted_from": stored.version,
        }
        if self.experiment.outline.ancestor != "loop":
            block.attrs["training"] = json.dumps(cell.training)
        notes: dict[str, Any] = {"experiment": self.experiment.name}
        if code.project:
            missed = replace(Missed(**seal.get("missed", {})), modules={})
            for _, of_repeated in repeated:
                missed |= of_repeated
            notes |= {"data": data_of(code, stored.cell.named), "missed": vars(missed)}
            notes |= {"code": seal["code"]} if "code" in seal else {}
        earlier, outcomes = outcomes_in(self.store, stored.path), {}
        for seed in stored.seeds:
            outcome = earlier.get(seed, Outcome())
            outcomes[seed] = replace(outcome, adopted_from=outcome.adopted_from or stored.version)
            old, new = (self.store.root / run_folder(p, f"seed{seed}") for p in (stored.path, path))
            if old.is_dir() and not new.exists():
                shutil.copytree(old, new, symlinks=True)
        write_trajectory(self.store, path, as_block(block), outcomes, **notes)


def _difference(old: xr.Dataset, new: xr.Dataset) -> str | None:
    """The first number of one stored run that today's code does not give again."""
    for name in ("status", *(str(name) for name in old if name not in ("status", "stop_reason"))):
        if name not in new:
            return f"`{name}` is no longer recorded"
        before, now = xr.align(old[name], new[name], join="outer")
        if before.shape != now.shape:
            return f"`{name}` has another shape"
        is_same = before.values == now.values
        if before.dtype.kind == "f":
            floor = 1e-12 * np.abs(before.values[np.isfinite(before.values)]).max(initial=0)
            is_same = np.isclose(now, before, rtol=_ROUNDING, atol=floor, equal_nan=True)
        if not is_same.all():
            said = f" ({new['stop_reason'].item()})" if name == "status" else ""
            return (
                f"`{name}` was {before.values[~is_same][0]}, and is {now.values[~is_same][0]}{said}"
            )
    return None
