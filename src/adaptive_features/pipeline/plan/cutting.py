"""Cut the seeds that a results folder lacks into jobs. No run and no table depends on the cut."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from adaptive_features.core.settings import hashable
from adaptive_features.store.files import Store, key_of, seeds_of
from adaptive_features.store.index import Record
from adaptive_features.store.outcomes import outcomes_in

SLURM_JOBS = 100  # at a time, as profiles/slurm has it
MOST_RUNS = 250  # in one job, unless `block` says otherwise
# A job's start costs a small part of the first. Within the second, no core waits long for another.
_SHORTEST_JOB, _LONGEST_JOB = 0.5, 10  # seconds
_JOBS_PER_CORE = 8  # for runs of unknown time, since a sweep's last cells may be its longest
_TRAJECTORY = re.compile(r"seeds\d+-\d+_\w+\.nc")


class Capacity(NamedTuple):
    """How many jobs run at once."""

    jobs: int = 1
    is_cluster: bool = False


class Gap(NamedTuple):
    """Consecutive seeds of one cell that no file holds."""

    seeds: range
    seconds: float | None  # of one run, if that is known
    block: int | None  # the runs of one job, if the configuration decides that
    most_runs: int  # that fit one file, and one job's limits


def runs_per_job(gaps: list[Gap], capacity: Capacity) -> list[int]:
    """For each gap: long runs get a job each, and short ones share theirs."""
    seconds = sum(len(gap.seeds) * (gap.seconds or 0) for gap in gaps)
    job_seconds = min(max(seconds / (2 * capacity.jobs), _SHORTEST_JOB), _LONGEST_JOB)
    untimed = sum(len(gap.seeds) for gap in gaps if gap.seconds is None and not gap.block)
    least_jobs = capacity.jobs * (1 if capacity.is_cluster else _JOBS_PER_CORE)

    def of(gap: Gap) -> int:
        fitting = (
            untimed / least_jobs if gap.seconds is None else job_seconds / (gap.seconds or 1e-6)
        )
        most = max(1, min(int(fitting), gap.most_runs, MOST_RUNS))
        return math.ceil(len(gap.seeds) / math.ceil(len(gap.seeds) / most))  # of equal lengths

    return [gap.block or of(gap) for gap in gaps]


class Files:
    """The trajectory files of each cell: those that are stored, and those that jobs will make.

    A cell is named by any path that has its folder and its key.
    """

    def __init__(self, store: Store, under_way: Iterable[str] = ()) -> None:
        """An earlier command's jobs are still making the files that are `under_way`."""
        self.store, self.listed = store, set[str]()
        self.by_key: dict[str, set[str]] = defaultdict(set)
        self.add(under_way)

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.by_key[key_of(path)].add(path)

    def of(self, cell: str) -> list[str]:
        """In the order of their seeds. They overlap only where two folders were merged."""
        if (folder := cell.rpartition("/")[0]) not in self.listed:
            self.listed.add(folder)
            with suppress(FileNotFoundError, NotADirectoryError):
                names = filter(_TRAJECTORY.fullmatch, os.listdir(self.store.root / folder))  # noqa: PTH208
                self.add(f"{folder}/{name}" for name in names)
        paths = (path for path in self.by_key[key_of(cell)] if path.startswith(f"{folder}/"))
        found, covered = [], 0
        for path in sorted(paths, key=lambda path: (seeds_of(path).start, -seeds_of(path).stop)):
            if seeds_of(path).stop > covered:
                found.append(path)
                covered = seeds_of(path).stop
        return found

    def gaps(self, cell: str, runs: int) -> Iterator[range]:
        covered = 0
        for seeds in [*map(seeds_of, self.of(cell)), range(runs, runs)]:
            if gap := range(covered, min(seeds.start, runs)):
                yield gap
            covered = seeds.stop

    def holding(self, planned: Record) -> Record:
        """The planned record, with the files that hold its runs in place of one for each cell."""
        files = [
            replace(cell, path=path)
            for cell in planned.files
            for path in self.of(cell.path)
            if seeds_of(path).start < planned.runs
        ]
        return replace(planned, files=files)


class Timing(NamedTuple):
    seconds: float
    # Only the same code at the same settings counts: after an edit, a trial's seconds may be hours.
    is_known: bool
    is_a_guess: bool = False  # nothing like this run has been timed


class Timings:
    """Of one experiment. `now` has the files under today's keys, and `before` the last run's."""

    def __init__(self, store: Store, now: Record, before: Record | None) -> None:
        self.store, self.now, self.before = store, now, before

    def _by_cell(self, record: Record | None) -> dict[Any, float]:
        seconds = defaultdict(list)
        for file in record.files if record else ():
            for each in outcomes_in(self.store, file.path).values():
                if each.seconds and not each.failure:  # a failed run may have ended at once
                    seconds[hashable(file.at)].append(each.seconds)
        return {at: fmean(each) for at, each in seconds.items()}

    @cached_property
    def _measured(self) -> dict[Any, float]:
        return self._by_cell(self.now)

    @cached_property
    def _similar(self) -> dict[Any, float]:
        return self._by_cell(self.before) | self._measured

    @cached_property
    def _mean(self) -> float:
        return fmean(self._similar.values())

    def of(self, place: Mapping[str, Any], estimate: float) -> Timing:
        """The `estimate` is the model's, and only a guess for a loop or a feature map."""
        if (at := hashable(place)) in self._measured:
            return Timing(self._measured[at], is_known=True)
        if self.now.ancestor not in ("loop", "feature_map"):
            return Timing(estimate, is_known=True)
        if self._similar:
            return Timing(self._similar.get(at, self._mean), is_known=False)
        return Timing(estimate, is_known=False, is_a_guess=True)
