"""The further files that a user's figure writes, as one cached zip file beside its pictures."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from adaptive_features.store.files import DamagedFile, Store


def put_in_cache(store: Store, name: str, folder: Path, start: Path) -> None:
    """Move them from the figure's `folder`. Their names are taken from `start` within it."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    with store.writing(name) as temporary, zipfile.ZipFile(temporary, "w") as packed:
        for file in files:
            within = file.relative_to(start if file.is_relative_to(start) else folder)
            packed.writestr(zipfile.ZipInfo(within.as_posix()), file.read_bytes())
    shutil.rmtree(folder, ignore_errors=True)


def contents(store: Store, name: str) -> dict[str, bytes]:
    with zipfile.ZipFile(store.verified(name)) as packed:
        members = packed.namelist()
        if any(each.startswith("/") or ".." in PurePosixPath(each).parts for each in members):
            raise DamagedFile(store.root, name, "names a file outside its folder")
        return {member: packed.read(member) for member in members}
