"""The files in checkpoints/KEY/ from which the runs of a user's model go on.

SEED.run holds a loop at its latest yield, and SEED.done the numbers of a run that has ended. Each
is a signature, a line of JSON that is its `Header`, and a pickle. SEED.log holds what the loop has
measured, which grows by one pickle at each yield. KEY is that of the run's cell, so a
checkpoint of other code or other settings is never even looked at.
"""

import hmac
import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from adaptive_features.pipeline.keys.secret import signature
from adaptive_features.store.files import replacing

FOLDER, PAUSED, DONE, LOG = "checkpoints", ".run", ".done", ".log"


@dataclass(frozen=True)
class Header:
    plan: str  # the plan that was running when the file was written
    experiment: str
    times: int  # how many times have been recorded
    missed: dict[str, Any]  # the files and variables that the code had looked for and not found
    has_raised: bool = False
    seconds: float = 0  # that the run has taken so far
    warnings: list[str] = field(default_factory=list)


def _signature(file: Path, *parts: bytes) -> bytes:
    return signature(f"{file.parent.name}/{file.name}".encode(), *parts).encode() + b"\n"


def send_to_disk(opened: IO[bytes]) -> None:
    opened.flush()
    os.fsync(opened.fileno())


def write(file: Path, header: Header, content: bytes, *, is_durable: bool = True) -> None:
    """Write a checkpoint.

    One that replaces a run's only saved state must be durable, in case the node crashes.
    """
    line = json.dumps(vars(header)).encode() + b"\n"
    with replacing(file) as temporary, temporary.open("wb") as opened:
        opened.writelines([_signature(file, line, content), line, content])
        if is_durable:
            send_to_disk(opened)


def header_of(file: Path) -> Header | None:
    with suppress(OSError, ValueError, TypeError), file.open("rb") as opened:
        opened.readline()
        return Header(**json.loads(opened.readline()))
    return None


def content_of(file: Path) -> bytes | None:
    """The file's content, or None if it is damaged or someone else's."""
    with file.open("rb") as opened:
        signed, line, content = opened.readline(), opened.readline(), opened.read()
    return content if hmac.compare_digest(signed, _signature(file, line, content)) else None


def file_of(root: Path, key: str, seed: int, suffix: str) -> Path:
    return root / f"{FOLDER}/{key}/{seed}{suffix}"


def files_of(root: Path, key: str) -> list[Path]:
    return sorted((root / FOLDER / key).glob("[0-9]*"))


def headers(root: Path, key: str) -> dict[Path, Header]:
    found = {file: header_of(file) for file in files_of(root, key) if file.suffix != LOG}
    return {file: header for file, header in found.items() if header}


def keys(root: Path) -> set[str]:
    return {folder.name for folder in (root / FOLDER).glob("*") if files_of(root, folder.name)}


def remove(root: Path, unwanted: Iterable[str]) -> None:
    for key in unwanted:
        shutil.rmtree(root / FOLDER / key, ignore_errors=True)


def remove_empty_folders(root: Path) -> None:
    """Call when no job runs, since the jobs of a cell share its folder."""
    for folder in (root / FOLDER).glob("*"):
        with suppress(OSError):
            folder.rmdir()
