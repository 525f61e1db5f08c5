"""Files that are whole or absent, and the seals that prove it.

Every cached file X has a seal X.seal: JSON with its place, size and SHA-256. A file without a
matching seal is not a result. If making X failed, X.failed says why.
"""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError

FORMAT_VERSION = 1
SEAL, FAILURE, TEMPORARY = ".seal", ".failed", ".afp-partial"
CHECKED = ".afp/checked.json"


def require_known_format(version: Any, path: Path) -> None:
    if version not in range(FORMAT_VERSION + 1):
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

    @cached_property
    def _checked(self) -> dict[str, Any]:
        """How each file stood when it last matched its seal. Snakemake touches what a job made."""
        return read_json(self.root / CHECKED)

    def remember_checks(self) -> None:
        write_json(self.root / CHECKED, self._checked)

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

    def fault(self, name: str, *, thorough: bool = False) -> str | None:
        """Why this is no result. Planning trusts a file untouched since it was last checked."""
        if not self.exists(name):
            return "is missing"
        seal, status = self.seal(name), (self.root / name).stat()
        if not self.exists(name + SEAL):
            return f"is missing its seal, {Path(name).name}{SEAL} (copy the two together)"
        if seal.get("name", name) != name:
            return f"has the seal of another file, {seal['name']}"
        state = [status.st_size, status.st_mtime_ns, seal.get("sha256")]
        if thorough or self._checked.get(name) != state:
            if "name" not in seal or checksum(self.root / name) != seal.get("sha256"):
                self._checked.pop(name, None)
                return "is damaged"
            self._checked[name] = state
        return None

    def is_sound(self, name: str, *, thorough: bool = False) -> bool:
        return self.fault(name, thorough=thorough) is None

    def verified(self, name: str) -> Path:
        """The path of a file that is about to be read."""
        if fault := self.fault(name, thorough=True):
            raise DamagedFile(self.root, name, fault)
        return self.root / name

    def record_failure(self, name: str, **notes: str) -> None:
        write_json(self.root / (name + FAILURE), {"name": name} | notes)

    def failure(self, name: str) -> dict[str, Any]:
        return read_json(self.root / (name + FAILURE))

    def remove(self, name: str) -> None:
        for suffix in ("", SEAL, FAILURE):
            (self.root / (name + suffix)).unlink(missing_ok=True)


class DamagedFile(UserError):
    def __init__(self, root: Path, name: str, fault: str) -> None:
        super().__init__(
            f"{root / name} {fault}: delete it if it exists, and run the pipeline again"
        )
        self.name = name
