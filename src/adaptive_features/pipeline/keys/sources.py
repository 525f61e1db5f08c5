"""The code and the data that determine an experiment's runs."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.installed import PYTHON, is_in_library
from adaptive_features.models import ModelSource, built_in_modules
from adaptive_features.pipeline.keys.fingerprints import (
    OURS,
    Code,
    entries_within,
    files_within,
    libraries_imported_by,
    with_imports,
)
from adaptive_features.pipeline.keys.implicit_inputs import Project
from adaptive_features.pipeline.keys.libraries import version_of
from adaptive_features.pipeline.keys.source_code import read_source


def find_model(given: str, folder: Path) -> ModelSource:
    """A relative path starts at `folder`."""
    if given in built_in_modules():
        return ModelSource(given)
    file, _, name = (given, "", "") if given.endswith(".py") else given.rpartition(":")
    if not file.endswith(".py") and (folder / f"{given}.py").is_file():
        raise UserError(f"name the file in full: {given}.py")
    if not file.endswith(".py"):
        raise UserError(unknown("model", given, [*built_in_modules(), "FILE.py[:CLASS]"]))
    return ModelSource(name, str(find_file(file, folder)))


def find_file(file: str, folder: Path) -> Path:
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise UserError(f"no file {path} (a relative path starts at the configuration)")
    return path


def find_sources(given: Iterable[str], folder: Path, results: Path | None) -> dict[str, Path]:
    """Links stay links, so that a job notices when one moves."""
    found = {name: Path(os.path.normpath(folder / _expanded(name))) for name in given}
    for path in (each for each in found.values() if not each.exists()):
        raise UserError(f"no file {path}")
    for name in (name for name, path in found.items() if path.resolve() == results):
        raise UserError(f"{name} is this run's results folder: choose another with --out")
    return found


def _expanded(name: str) -> Path:
    """The path with its variables filled in.

    It may start with ${NAME}, for data whose place differs between machines.
    """
    if found := re.match(r"\$\{(\w+)\}", name):
        if not os.environ.get(found[1]):
            raise UserError(f"the environment variable {found[1]} is not set")
        return Path(os.environ[found[1]] + name[found.end() :]).expanduser().absolute()
    return Path(name).expanduser()


def style_sheet(given: str | None, folder: Path) -> str:
    """The text of a .mplstyle file, or of one of Matplotlib's own styles."""
    if given is None:
        return ""
    from adaptive_features.figures import style

    try:
        text = style.named_sheet(given) or find_file(given, folder).read_text(encoding="utf-8-sig")
        style.of_sheet(text)
    except ValueError as error:
        raise UserError(f"style.matplotlib: {error}") from error
    return text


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
    modules = [f"{OURS}.store.blocks", f"{OURS}.models", f"{OURS}.simulation.plain_cell", *modules]
    if own_files:  # these seed what a user's code draws
        modules += [f"{OURS}.simulation.own_runs", f"{OURS}.pipeline.user_code.sandbox.importing"]
    folders = [path for path in sources.values() if path.is_dir()]
    return Code.of(with_imports(modules, scripts, search_path), data, folders, search_path)


def project_of(
    own_files: Mapping[str, Path],
    sources: Mapping[str, Path],
    folder: Path,
    search_path: Sequence[str],
) -> Project:
    """The first of `own_files` is the one that is run. `folder` is the configuration's."""
    file, places = str(next(iter(own_files.values()))), {k: str(v) for k, v in sources.items()}
    listed = (each for path in sources.values() for each in files_within(path))
    scripts = {str(each): each for each in listed if each.suffix == ".py"}
    packaged = {file: name} if (name := name_in_package(Path(file))) else {}
    empty = Project(str(folder), [file], {file: list(search_path)}, places, [], [], packaged)
    return with_code(empty, dict(own_files) | scripts)


def name_in_package(file: Path) -> str | None:
    """Such as `lab.models.net`, if the file lies within a package."""
    parts, folder = [file.stem], file.parent
    levels = max((dots for dots, _ in read_source(file).imports), default=0)
    while folder.name.isidentifier() and (
        len(parts) <= levels or (folder / "__init__.py").is_file()
    ):
        parts, folder = [folder.name, *parts], folder.parent
    if len(parts) == 1 or "." in file.stem or parts[0] in sys.stdlib_module_names:
        return None
    return None if version_of(parts[0], sys.path) else ".".join(parts)


def as_own_files(file: str) -> dict[str, Path]:
    """The file that is run, by a name from which its relative imports can be followed."""
    return {name_in_package(Path(file)) or "the model": Path(file)}


def search_path_of(file: str, entries: Iterable[str]) -> list[str]:
    """The file's folder goes before the libraries, but hides no module of Python's own."""
    entries = [str(Path(entry).absolute()) for entry in entries]
    pythons = [e for e in entries if Path(e).resolve().is_relative_to(PYTHON)]
    pythons = [entry for entry in pythons if not is_in_library(entry)]
    package, *within = (name_in_package(Path(file)) or "").split(".")
    folders = [str(Path(file).parents[level]) for level in (0, len(within))]
    if Path(file).with_name(f"{package}.py").exists():  # which would hide its own package
        folders.reverse()
    return list(dict.fromkeys([*pythons, *folders, *entries]))


def with_code(project: Project, files: Mapping[str, Path]) -> Project:
    """A copy that also has these modules, and those of the user's modules that they import."""
    scripts = {name: file for name, file in files.items() if file.suffix == ".py"}
    path = project.search_paths[project.code[0]]
    found = with_imports([], scripts, path, only_users=True).values()
    code = [*project.code, *sorted(os.path.normpath(each) for each in (*files.values(), *found))]
    texts = {text for file in found for text in read_source(file).texts}
    return replace(
        project,
        code=list(dict.fromkeys(code)),
        texts=sorted({*project.texts, *texts}),
        libraries=sorted({*project.libraries, *libraries_imported_by(found)}),
    )


def joined(projects: Sequence[Project]) -> Project:
    """One project from several files that one job runs.

    They have the same configuration and `sources`.
    """
    return replace(
        projects[0],
        code=list(dict.fromkeys(file for each in projects for file in each.code)),
        search_paths={file: path for each in projects for file, path in each.search_paths.items()},
        packaged={file: name for each in projects for file, name in each.packaged.items()},
        texts=sorted({text for each in projects for text in each.texts}),
        libraries=sorted({name for each in projects for name in each.libraries}),
    )
