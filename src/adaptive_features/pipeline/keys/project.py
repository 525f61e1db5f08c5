"""Find a user's project: the files that one of theirs imports, and the path that finds them."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from adaptive_features.installed import PYTHON, is_in_library
from adaptive_features.pipeline.keys.fingerprints import (
    Project,
    files_within,
    libraries_imported_by,
    with_imports,
)
from adaptive_features.pipeline.keys.libraries import version_of
from adaptive_features.pipeline.keys.source_code import read_source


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
