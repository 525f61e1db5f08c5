"""The files that texts in a user's code name. A compiled library opens them unseen."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from adaptive_features.workflow.fingerprints import files_within
from adaptive_features.workflow.surroundings import kind_of

_FILE_NAME = re.compile(r".*\w\.[A-Za-z]\w{0,8}")
_STORED_AS_FOLDERS = (".parquet", ".zarr", ".lmdb", ".arrow")
_DEPTH = 2  # of folders named one by one, as in HERE / "data" / "raw" / "x.h5"


def named_files(texts: Iterable[str], folders: Iterable[Path]) -> set[Path]:
    """From any of `folders`: those that exist, and those that look like a file and might appear."""
    names = {Path(os.path.expanduser(text)) for text in texts if text.strip("/ ")}  # noqa: PTH111
    starts = set(folders)
    reached = set(starts)
    for _ in range(_DEPTH):
        paths = {folder / name for folder in reached for name in names}
        reached |= {path for path in paths if kind_of(path) == "folder"}
    paths = {folder / name for folder in reached for name in names}
    found = set()
    for path in paths:
        kind = kind_of(path)
        if kind == "file" or (kind == "absent" and _FILE_NAME.fullmatch(path.name)):
            found.add(path)
        elif kind == "folder" and path.suffix in _STORED_AS_FOLDERS:
            found.update(files_within(path))
    return found
