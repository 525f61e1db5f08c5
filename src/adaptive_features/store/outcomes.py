"""What the seals say of each run, so that counting failures or seconds opens no NetCDF file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from adaptive_features.store.files import Store
from adaptive_features.store.index import Record, StoredFile


@dataclass(frozen=True)
class Outcome:
    seconds: float | None = None  # elapsed
    warnings: list[str] = field(default_factory=list)
    failure: str = ""  # its `stop_reason`, if it is not ok
    has_raised: bool = False  # or crashed. That is no result, so the run is tried again
    is_stuck: bool = False
    adopted_from: str = ""  # the fingerprint of the earlier code that made it


def for_seal(outcomes: Mapping[int, Outcome]) -> dict[int, dict[str, Any]]:
    return {seed: {k: v for k, v in vars(each).items() if v} for seed, each in outcomes.items()}


def outcomes_in(store: Store, path: str) -> dict[int, Outcome]:
    return {int(seed): Outcome(**each) for seed, each in store.seal(path).get("runs", {}).items()}


def outcomes_of(store: Store, record: Record) -> Iterator[tuple[StoredFile, int, Outcome]]:
    """Each stored run of an experiment, with its file and seed."""
    for file, seeds in record.seeds_by_file():
        outcomes = outcomes_in(store, file.path)
        yield from ((file, seed, outcomes[seed]) for seed in seeds if seed in outcomes)


def count_outcomes(store: Store, record: Record) -> Counter[str]:
    """The stored `runs`, of which some are `failed`, some `stuck` and some `adopted`."""
    counts: Counter[str] = Counter()
    for _, _, each in outcomes_of(store, record):
        counts.update(runs=1, failed=int(bool(each.failure)), stuck=int(each.is_stuck))
        counts["adopted"] += bool(each.adopted_from)
    return counts
