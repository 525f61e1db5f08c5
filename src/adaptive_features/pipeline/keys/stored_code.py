"""The copy of a user's code in code/KEY/, which is what their jobs execute.

It mirrors the tree from the common parent of the code and the configuration, and also holds that
configuration and the versions of the libraries. KEY is a hash of all those files.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.keys.fingerprints import Project
from adaptive_features.store.files import Store, digest, replacing

FOLDER, LIBRARIES = "code", "libraries.txt"


def _places(project: Project) -> dict[str, str]:
    """The places, within the copy, of the configuration's folder and of each file."""
    originals = [project.folder, *project.code]
    return {each: os.path.relpath(each, os.path.commonpath(originals)) for each in originals}


def _name(contents: Mapping[str, bytes]) -> str:
    hashes = {place: hashlib.sha256(content).hexdigest() for place, content in contents.items()}
    return f"{FOLDER}/{digest(hashes)}"


def _contents(folder: Path) -> dict[str, bytes]:
    files = (file for file in folder.rglob("*") if "__pycache__" not in file.parts[-2:])
    return {str(file.relative_to(folder)): file.read_bytes() for file in files if file.is_file()}


def is_intact(store: Store, name: str) -> bool:
    return _name(_contents(store.root / name)) == name


def write(
    store: Store,
    project: Project,
    configuration: tuple[str, bytes],
    versions: Mapping[str, str | None],
) -> str:
    """Returns the copy's folder within the results. `configuration` is a file's name and text."""
    places, (file_name, text) = _places(project), configuration
    contents = {places[file]: Path(file).read_bytes() for file in project.code}
    contents[str(Path(places[project.folder], file_name))] = text
    installed = (f"{name} {version}\n" for name, version in sorted(versions.items()) if version)
    contents[LIBRARIES] = "".join(installed).encode()
    if not is_intact(store, name := _name(contents)):
        for place, content in _contents(store.root / name).items():
            if contents.get(place) != content:
                store.set_aside(f"{name}/{place}")
        for place, content in contents.items():
            with replacing(store.root / name / place) as temporary:
                temporary.write_bytes(content)
    return name


def read(store: Store, project: Project, name: str) -> dict[str, bytes]:
    """Each file's text, by the path of its original."""
    contents, places = _contents(store.root / name), _places(project)
    if _name(contents) != name:
        raise UserError(f"{store.root / name} has been changed: run the same command again")
    return {file: contents[places[file]] for file in project.code}
