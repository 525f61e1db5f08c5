"""The files and variables that a user's code names literally, or has looked for in vain."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from adaptive_features.core.errors import UserError
from adaptive_features.installed import is_of_the_system
from adaptive_features.pipeline.keys.fingerprints import Code, PlannedFile, Project, planned_file
from adaptive_features.pipeline.keys.libraries import version_of
from adaptive_features.store.files import digest

LARGE_FILE = 20e6  # bytes. Each run gets a copy of a named file, so a larger one must be a source
_STORED_AS_FOLDERS = (".parquet", ".zarr", ".lmdb", ".arrow")
_SHORTEST_SECRET = 6  # characters
_DEPTH = 2  # of folders named one by one, as in HERE / "data" / "raw" / "x.h5"
# These say where a job runs. SLURM sets them, or the shell, or we do.
OF_THE_MACHINE = re.compile(
    r"(SLURM|SLURMD|SRUN|SBATCH|AFP|PMI|PMIX)_.*|.*_(VISIBLE_DEVICES|NUM_THREADS)"
    r"|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|TMPDIR|HOSTNAME|ENVIRONMENT|NPROC|_"
)
BESIDE_CODE = "<code>"  # stands for the folder of the user's file, so that a project can move


@dataclass(frozen=True)
class Named:
    """What the literals of a project, and of one cell's parameters, name."""

    texts: list[str] = field(default_factory=list)  # of the parameters
    copied: dict[str, PlannedFile] = field(default_factory=dict)  # files with a relative name
    in_place: dict[str, PlannedFile] = field(default_factory=dict)  # and with an absolute one
    locations: dict[str, str] = field(default_factory=dict)  # variables that locate a source
    variables: dict[str, str] = field(default_factory=dict)  # a hash of each that is set
    fingerprint: str = ""
    data: str = ""  # of the contents and the values alone


def texts_in(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, list | tuple | Mapping):
            yield from texts_in(value.values() if isinstance(value, Mapping) else value)
        elif isinstance(value, str):
            yield value


def variables_named(texts: Iterable[str]) -> re.Pattern[str]:
    """The variables that these texts name, directly or as $NAME.

    A text that ends in _ also counts as a prefix.
    """
    names = {name for text in texts for name in re.findall(r"^\w+$|(?<=\$)\w+|(?<=\$\{)\w+", text)}
    patterns = (name + (".*" if re.fullmatch(r"[A-Z]\w*_", name) else "") for name in sorted(names))
    return re.compile("|".join(patterns))


def spellings(value: str) -> set[str]:
    """How a variable's value may stand in a text. A short one is no secret, and a common word."""
    forms = {
        value,
        quote(value, safe=""),
        quote_plus(value),
        repr(value)[1:-1],
        *value.splitlines(),
    }
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}


def without_values(text: str, variables: Mapping[str, str]) -> str:
    forms = {form: name for name, value in variables.items() for form in spellings(value)}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, f"${forms[form]}")
    return text


def absolute(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111


def find_named(project: Project, parameters: Iterable[str] = ()) -> Named:
    parameters = sorted(set(parameters))
    texts, sources = {*project.texts, *parameters}, list(map(Path, project.sources.values()))
    is_named, variables, locations = variables_named(texts).fullmatch, {}, {}
    for name, value in os.environ.items():
        if is_named(name) and not OF_THE_MACHINE.fullmatch(name):
            if place := _place_among_sources(name, value, project):
                variables[name], locations[name] = place, str(absolute(value))
            else:
                variables[name] = value
                texts.add(value)  # it may name a file

    home = Path(project.code[0]).parent
    folders = {Path(project.folder), *(Path(file).parent for file in project.code)}
    copied, in_place = (
        {str(file): _planned(file) for file in sorted(files) if not _is_within(file, sources)}
        for files in _files_named(texts, folders)
    )
    keyed = {os.path.relpath(name, home): file.content for name, file in copied.items()}
    keyed |= {name: file.content for name, file in in_place.items()}
    place = os.path.relpath(project.folder, home) if copied else ""  # where a relative name starts
    return Named(
        parameters,
        copied,
        in_place,
        locations,
        {name: digest(variables[name]) for name in sorted(variables)},
        digest([keyed, place, variables]),
        digest([sorted(keyed.values()), sorted(variables.values())]),
    )


def _place_among_sources(name: str, value: str, project: Project) -> str | None:
    """Where a variable points into a source.

    Such a variable counts by the source's contents, and not by its path.
    """
    if any(source.startswith(f"${{{name}}}") for source in project.sources):
        return "locates a source"
    for source, path in project.sources.items():
        if value.startswith(("/", "~")) and absolute(value).is_relative_to(path):
            return f"{absolute(value).relative_to(path)} in {source}"
    return None


def _files_named(texts: Iterable[str], folders: set[Path]) -> tuple[set[Path], set[Path]]:
    """The files that the texts name: first those relative to any of `folders`, and then the
    absolute ones.
    """
    names = {t for t in texts if t.strip("/ ") and len(t) < 1000 and t.isprintable()}
    relative = {name for name in names if not name.startswith(("/", "~"))}

    def within(folders: set[Path]) -> set[Path]:
        return {absolute(f"{folder}/{name}") for folder in folders for name in relative}

    def files_among(paths: set[Path]) -> set[Path]:
        for _ in range(_DEPTH):
            paths = paths | within(set(filter(os.path.isdir, paths)))
        return {path for path in paths if _is_data(path)}

    return files_among(within(folders)), files_among(set(map(absolute, names - relative)))


def _is_data(path: Path) -> bool:
    if not (os.path.isfile(path) or (path.suffix in _STORED_AS_FOLDERS and os.path.isdir(path))):  # noqa: PTH112, PTH113
        return False
    is_a_result = any((folder / ".afp").is_dir() for folder in path.parents[:3])
    return not (is_a_result or is_of_the_system(str(path)))


def _is_within(path: Path, sources: list[Path]) -> bool:
    return any(map(path.is_relative_to, sources))


def _planned(file: Path) -> PlannedFile:
    if file.is_dir() or file.stat().st_size > LARGE_FILE:
        raise UserError(
            f"the code or a parameter names {file}, which is too large to copy for each run: list "
            "it under `sources`. If it is only an earlier output, move it away"
        )
    return planned_file(file)


def data_of(code: Code, named: Named | None) -> str:
    """The part of a cell's key that is neither code nor settings."""
    return digest([code.data, named and named.data])


@dataclass
class Missed:
    """A result's seal lists these. If one appears later, the result is out of date."""

    paths: list[str] = field(default_factory=list)  # from the configuration's folder
    variables: list[str] = field(default_factory=list)
    # Modules that it imports by a computed name, with the version if a library has one.
    modules: dict[str, str | None] = field(default_factory=dict)

    def __or__(self, later: "Missed") -> "Missed":
        return Missed(
            sorted({*self.paths, *later.paths}),
            sorted({*self.variables, *later.variables}),
            self.modules | later.modules,
        )

    def appeared(self, project: Project) -> str | None:
        """The first of them that would now be found."""
        for name in self.paths:
            path = Path(
                project.folder, name.replace(BESIDE_CODE, str(Path(project.code[0]).parent))
            )
            if os.path.lexists(path):
                return os.path.normpath(path)
        for name in self.variables:
            if name in os.environ:
                return f"the variable {name}"
        for name, version in self.modules.items():
            if version_of(name, project.search_paths[project.code[0]]) != version:
                return f"the library {name}"
        return None
