"""index.json: the experiments that a results folder holds, and the copies that it publishes."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adaptive_features.core.errors import UserError
from adaptive_features.store.files import (
    FORMAT_VERSION,
    Store,
    digest,
    read_json,
    require_known_format,
    seeds_of,
    write_json,
)

if TYPE_CHECKING:  # `afp` starts Snakemake before it loads any library
    from pydantic import TypeAdapter
from adaptive_features.store.older import upgraded_index


@dataclass(frozen=True)
class StoredFile:
    path: str
    at: dict[str, Any]  # its place in the grid
    following: dict[str, Any] = field(default_factory=dict)  # the numbers given as ratios

    @property
    def seeds(self) -> range:
        return seeds_of(self.path)


@dataclass(frozen=True)
class Record:
    """One experiment's settings and files."""

    model: str
    built_in: bool
    ancestor: str  # the built-in model that it derives from, or "loop" or "feature_map"
    parameters: dict[str, Any]  # those that all its cells share
    grid: dict[str, list[Any]]
    runs: int
    seed: int
    replicate: int
    is_control: bool
    coupled: bool
    method: str
    training: dict[str, Any]
    training_axes: list[str]
    time: Any
    tolerance: float
    save: list[str]
    code_fingerprint: str
    files: list[StoredFile]
    own_methods: list[str] = field(default_factory=list)  # of a variant of a built-in model

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    def seeds_by_file(self) -> Iterator[tuple[StoredFile, range]]:
        """The seeds that each file gives. It may hold more: later ones, or another file's too."""
        at, covered = None, 0
        for file in self.files:
            first = max(file.seeds.start, covered if file.at == at else 0)
            at, covered = file.at, file.seeds.stop
            yield file, range(first, min(covered, self.runs))


@dataclass(frozen=True)
class Index:
    key: str = ""  # of what was published; empty if the file is missing or damaged
    published: dict[str, str] = field(default_factory=dict)  # each plain name's SHA-256
    experiments: dict[str, Record] = field(default_factory=dict)
    earlier: list[str] = field(default_factory=list)  # experiments of other configurations
    # Of a run that is under way, or was stopped: the files that each experiment lacked then,
    unmade: dict[str, list[StoredFile]] = field(default_factory=dict)
    outdated: dict[str, int | None] = field(default_factory=dict)  # and the editions to replace

    @property
    def current(self) -> dict[str, Record]:
        return {name: each for name, each in self.experiments.items() if name not in self.earlier}


class DamagedIndex(UserError):
    def __init__(self, root: Path) -> None:
        super().__init__(f"{root / 'index.json'} is missing or damaged: `afp run` writes it anew")


@cache
def _reader() -> "TypeAdapter[Index]":
    from pydantic import TypeAdapter

    return TypeAdapter(Index)


def read_index(root: Path) -> Index:
    """Empty if it is missing or damaged. Another program's file, or a newer format, is an error."""
    if "\\" in str(root.absolute()):
        raise UserError(f"NetCDF misreads a backslash, and {root} has one: choose another folder")
    path = root / "index.json"
    content = read_json(path)
    if content and "afp_format_version" not in content:
        raise UserError(f"{path} is damaged, or belongs to something else: choose another folder")
    require_known_format(content.get("afp_format_version", 0), path)
    if content.pop("checksum", None) not in (None, digest(content)):
        return Index()
    try:
        return _reader().validate_python(upgraded_index(content))
    except (ValueError, LookupError, TypeError, AttributeError):
        return Index()


def write_index(root: Path, index: Index) -> None:
    content = vars(index) | {"afp_format_version": FORMAT_VERSION}
    write_json(root / "index.json", content | {"checksum": digest(content)})


def finished_experiments(root: Path, index: Index) -> dict[str, Record]:
    """With the files that have been made since the index was written."""
    store, found = Store(root, index.outdated), {}
    for name, record in index.experiments.items():
        since = [file for file in index.unmade.get(name, []) if store.is_sound(file.path)]
        if record.files or since:
            found[name] = replace(record, files=[*record.files, *since])
    return found


def update_index(
    store: Store, planned: Mapping[str, Record], key: str, published: dict[str, str]
) -> None:
    """The `planned` experiments replace those of the same name, and others stay as `earlier`."""
    previous = read_index(store.root)
    if not previous.key and os.path.lexists(store.root / "index.json"):
        store.set_aside("index.json")
    earlier = {
        name: record
        for name, record in finished_experiments(store.root, previous).items()
        if name not in planned and all(map(store.exists, record.paths))
    }
    experiments, unmade = {}, {}
    for name, record in planned.items():
        sound = {file.path for file in record.files if store.is_sound(file.path)}
        experiments[name] = replace(record, files=[f for f in record.files if f.path in sound])
        if lacking := [file for file in record.files if file.path not in sound]:
            unmade[name] = lacking
    outdated = store.outdated if unmade else {}
    index = Index(key, published, experiments | earlier, list(earlier), unmade, outdated)
    write_index(store.root, index)


def begin_index(store: Store, planned: Mapping[str, Record]) -> None:
    """From a run's first job on, `load` gives its cells, and never those of the code before."""
    update_index(store, planned, "under way", read_index(store.root).published)
