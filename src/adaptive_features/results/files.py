"""Files that are whole or absent, and the seals that prove it.

Every cached file X has a seal X.seal: JSON with its place, size and SHA-256. A file without a
matching seal is not a result. If making X failed, X.failed says why.
"""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError

FORMAT_VERSION = 1
SEAL, FAILURE, TEMPORARY = ".seal", ".failed", ".afp-partial"


def require_known_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}: upgrade adaptive-features"
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename it on success. A reader of the old file is unharmed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(content: Any) -> str:
    """A short key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


class Store:
    """The cached files of one results folder, named by their paths within it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def writing(self, name: str, **notes: Any) -> Iterator[Path]:
        with replacing(self.root / name) as temporary:
            yield temporary
            status = temporary.stat()
            seal = {"name": name, "bytes": status.st_size, "sha256": checksum(temporary)}
            write_json(self.root / (name + SEAL), seal | {"written": status.st_mtime_ns} | notes)
        (self.root / (name + FAILURE)).unlink(missing_ok=True)

    def seal(self, name: str) -> dict[str, Any]:
        return read_json(self.root / (name + SEAL))

    def exists(self, name: str) -> bool:
        return (self.root / name).is_file()

    def is_sound(self, name: str, *, thorough: bool = False) -> bool:
        """Planning trusts a file untouched since it was sealed. Whoever reads it is thorough."""
        if not self.exists(name):
            return False
        seal, status = self.seal(name), (self.root / name).stat()
        if status.st_size != seal.get("bytes"):
            return False
        untouched = status.st_mtime_ns == seal.get("written")
        return (untouched and not thorough) or checksum(self.root / name) == seal.get("sha256")

    def verified(self, name: str) -> Path:
        """The path of a file that is about to be read."""
        if self.is_sound(name, thorough=True):
            return self.root / name
        state = "damaged" if self.exists(name) else "missing"
        raise DamagedFile(
            f"{self.root / name} is {state}: delete it if it exists, and run the pipeline again",
            name,
        )

    def record_failure(self, name: str, error: str, log: str) -> None:
        write_json(self.root / (name + FAILURE), {"name": name, "error": error, "log": log})

    def failure(self, name: str) -> dict[str, Any]:
        return read_json(self.root / (name + FAILURE))

    def remove(self, name: str) -> None:
        for suffix in ("", SEAL, FAILURE):
            (self.root / (name + suffix)).unlink(missing_ok=True)


class DamagedFile(UserError):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


def read_index(root: Path) -> dict[str, Any]:
    """What the last run published, or nothing."""
    index = read_json(root / "index.json")
    if index and "afp_format_version" not in index:
        raise UserError(f"{root / 'index.json'} belongs to something else: choose another folder")
    require_known_format(index.get("afp_format_version", 0), root / "index.json")
    return index
