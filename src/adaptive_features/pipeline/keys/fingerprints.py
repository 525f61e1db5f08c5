"""A fingerprint of the code behind a result: some modules, and all that they import."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from adaptive_features import _HOMES, _PACKAGE
from adaptive_features.core.errors import UserError
from adaptive_features.installed import is_installed
from adaptive_features.pipeline.keys.libraries import version_of
from adaptive_features.pipeline.keys.source_code import is_ours, read_source
from adaptive_features.store.files import checksum, digest

OURS = _PACKAGE.name
# These hold only wording, the version number and the list of public names.
WITHOUT_EFFECT = {OURS, f"{OURS}.version", f"{OURS}.core.errors", f"{OURS}.core.validation"}

_OF_TOOLS = re.compile(r"__pycache__|\.(git|snakemake|afp)")
# What file managers, editors and Jupyter leave beside a file that is only looked at.
_LITTER = re.compile(
    r"\.DS_Store|\._.*|Thumbs\.db|[Dd]esktop\.ini|\.directory|\.(ipynb_checkpoints|idea|vscode)"
    r"|\..*\.sw[m-p]|.*~|\.#.*|#.*#|\.~lock\..*#|~\$.*"
)


def _find(module: str, search_path: Sequence[str]) -> Path | None:
    """Find a module's file without running anything. A library's module counts as not found."""
    parts = module.split(".")
    if parts[0] in sys.stdlib_module_names:
        return None
    for folder in [_PACKAGE.parent] if parts[0] == OURS else map(Path, search_path):
        path = folder.joinpath(*parts).absolute()
        for file in (path / "__init__.py", path.with_name(f"{path.name}.py")):
            if file.is_file():
                return file if parts[0] == OURS or not is_installed(str(file)) else None
    return None


def with_imports(
    modules: Iterable[str],
    files: Mapping[str, Path] = {},
    search_path: Sequence[str] = (),
    *,
    only_users: bool = False,
) -> dict[str, Path]:
    """The files of these modules and of all that they or `files` import, by the module's name."""
    found: dict[str, Path] = {}
    waiting, seen = list(modules), set(WITHOUT_EFFECT)

    def follow(module: str, file: Path) -> None:
        found[module] = file
        _, imports, attributes, _ = read_source(file)
        package = (f"{module}.__init__" if file.name == "__init__.py" else module).split(".")
        waiting.extend(".".join([*package[: -dots or 0], name]) for dots, name in imports)
        if not is_ours(file):  # af.Diagonal, under whatever alias
            waiting.extend(f"{OURS}.{name}" for name in _HOMES.keys() & attributes)

    for module, file in files.items():
        follow(module, file)
    while waiting:
        if (module := waiting.pop()) and module not in seen:
            seen.add(module)
            parent, _, name = module.rpartition(".")
            waiting.append(
                f"{OURS}.{_HOMES[name]}" if parent == OURS and name in _HOMES else parent
            )
            if (located := _find(module, search_path)) and not (only_users and is_ours(located)):
                follow(module, located)
    return found


def is_scratch(path: Path) -> bool:
    """Whether it holds results, or is what a tool keeps for itself. No source includes these."""
    return bool(_OF_TOOLS.fullmatch(path.name)) or is_litter(path) or (path / ".afp").is_dir()


def is_litter(path: Path) -> bool:
    return bool(_LITTER.fullmatch(path.name))


def entries_within(source: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """The file itself, or the files and the empty folders within it. Links are followed."""
    if not source.is_dir():
        return [source] if source.is_file() else []
    if (real := source.resolve()) in above:
        return []
    kept = (each for each in sorted(source.iterdir()) if not is_scratch(each))
    return [entry for each in kept for entry in entries_within(each, above | {real})] or [source]


def files_within(source: Path) -> list[Path]:
    return [entry for entry in entries_within(source) if entry.is_file()]


def state_of(file: Path | str) -> list[int]:
    status = os.stat(file)  # noqa: PTH116  # a Path would take longer than the call
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def content_hash(file: Path, is_code: bool = False) -> str:
    return "a folder" if file.is_dir() else _hash_in_state(file, is_code, *state_of(file))


@lru_cache(maxsize=4096)
def _hash_in_state(file: Path, is_code: bool, *state: int) -> str:
    return read_source(file).meaning if is_code else checksum(file)


class PlannedFile(NamedTuple):
    is_code: bool
    content: str  # a hash
    state: list[int]  # its size and times


def planned_file(file: Path, *, is_code: bool = False) -> PlannedFile:
    state = state_of(file)
    return PlannedFile(is_code, content_hash(file, is_code), state)


def require_unchanged(files: Mapping[str, PlannedFile]) -> None:
    """An untouched file is not hashed again, however large it is."""
    for name, (is_code, planned, state) in files.items():
        try:
            is_unchanged = state_of(name) == state or content_hash(Path(name), is_code) == planned
        except (FileNotFoundError, NotADirectoryError):
            is_unchanged = False
        if not is_unchanged:
            raise _changed(name)


def _changed(what: str) -> UserError:
    return UserError(f"{what} changed after this job was planned: run the same command again")


def _is_code(file: Path) -> bool:
    return file.suffix in (".py", ".so", ".pyd")


def libraries_imported_by(files: Iterable[Path]) -> list[str]:
    """The top-level modules that they name, whether or not they exist."""
    imports = (each for file in files for each in read_source(file).imports)
    names = {name.split(".")[0] for dots, name in imports if not dots}
    return sorted(names - {OURS, *sys.stdlib_module_names})


@dataclass(frozen=True)
class Project:
    """A user's files, by the paths of the originals."""

    folder: str  # of the configuration
    code: list[str]
    search_paths: dict[str, list[str]]  # for imports, by the file that is run
    sources: dict[str, str]  # by their names in the configuration
    texts: list[str]  # all literals in the code
    libraries: list[str]  # the modules that it imports by name
    packaged: dict[str, str]  # the full name of each file that is run and lies within a package

    @property
    def top_folders(self) -> list[str]:
        """The configuration's folder, and those that hold its packages."""
        above = (Path(file).parents[name.count(".")] for file, name in self.packaged.items())
        return [self.folder, *map(str, above)]


@dataclass(frozen=True)
class Code:
    """What a job may import and read, as planning found it."""

    fingerprint: str  # of names, contents and versions only, so the same wherever the code lies
    files: dict[str, PlannedFile]
    folders: list[str] = field(default_factory=list)  # that may be read whole
    # The version of each module that a user's files import, if it is a library's.
    libraries: dict[str, str | None] = field(default_factory=dict)
    stored: list[str] = field(default_factory=list)  # a user's code, of which jobs run a copy
    search_path: list[str] = field(default_factory=list)
    data: str = ""  # the part of the fingerprint that is no code
    project: Project | None = None  # if some of it is a user's

    @classmethod
    def of(
        cls,
        modules: Mapping[str, Path],
        data: Mapping[str, Path] = {},
        folders: Sequence[Path] = (),
        search_path: Sequence[str] = (),
    ) -> "Code":
        named, files = [], {}
        for is_code, group in ((True, modules), (False, data)):
            for name, file in group.items():
                files[str(file)] = planned_file(file, is_code=is_code)
                named.append([name, files[str(file)].content])
        own = [file for file in modules.values() if not is_ours(file)]
        libraries = {
            name: version_of(name, list(search_path)) for name in libraries_imported_by(own)
        }
        named += [
            [f"the library {name}", version] for name, version in libraries.items() if version
        ]
        places, stored = list(map(str, folders)), list(map(str, own))
        of_data = digest({k: files[str(v)].content for k, v in data.items() if not _is_code(v)})
        whole = digest(sorted(named))
        return cls(whole, files, places, libraries, stored, list(search_path), of_data)

    @classmethod
    def joined(cls, parts: Sequence["Code"]) -> "Code":
        return cls(
            digest([part.fingerprint for part in parts]),
            {name: file for part in parts for name, file in part.files.items()},
            [folder for part in parts for folder in part.folders],
            {name: version for part in parts for name, version in part.libraries.items()},
            [file for part in parts for file in part.stored],
            list(dict.fromkeys(entry for part in parts for entry in part.search_path)),
        )

    @classmethod
    def of_ours(cls, *modules: str) -> "Code":
        return cls.of(with_imports(f"{OURS}.{module}" for module in modules))

    def require_unchanged(self, *, stored_too: bool = False) -> None:
        stored = set(() if stored_too else self.stored)
        require_unchanged({name: file for name, file in self.files.items() if name not in stored})
        for folder in self.folders:
            for file in (
                each for each in files_within(Path(folder)) if str(each) not in self.files
            ):
                raise _changed(f"{folder}, which now has {file.name},")
        for name, version in self.libraries.items():
            if version_of(name, self.search_path) != version:
                raise _changed(f"the library {name}")


def code_of(
    modules: Iterable[str],
    own_files: Mapping[str, Path],
    sources: Mapping[str, Path],
    search_path: Sequence[str],
) -> Code:
    """The code of these modules and of the user's own files, with all that they import, and the
    `sources`.
    """
    data: dict[str, Path] = {}
    for name, path in sources.items():
        data |= {f"{name}/{file.relative_to(path)}": file for file in entries_within(path)}
    data |= {name: file for name, file in own_files.items() if file.suffix != ".py"}
    scripts = {
        name: file for name, file in (data | dict(own_files)).items() if file.suffix == ".py"
    }
    modules = [f"{OURS}.store.blocks", f"{OURS}.models", *modules]
    if own_files:  # these seed what a user's code draws
        modules += [f"{OURS}.simulation.own_runs", f"{OURS}.pipeline.user_code.sandbox.importing"]
    folders = [path for path in sources.values() if path.is_dir()]
    return Code.of(with_imports(modules, scripts, search_path), data, folders, search_path)
