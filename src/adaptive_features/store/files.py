"""Files that are whole or absent, and the seals that prove it.

Every cached file X has a seal X.seal: JSON with its place, size and SHA-256. A file without a
matching seal is not a result, and is never overwritten. If making X failed, X.failed says why.
"""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from adaptive_features.core.errors import UserError

FORMAT_VERSION = 1
SEAL, FAILURE, TEMPORARY = ".seal", ".failed", ".afp-partial"
CHECKED, SET_ASIDE, FILES = ".afp/checked.json", "set-aside", "files"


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
    temporary = path.with_name(f".{os.urandom(16).hex()}{TEMPORARY}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1, default=vars), encoding="utf-8")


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
    """A short key for anything that JSON can hold, and for dataclasses of that."""
    text = json.dumps(content, sort_keys=True, default=vars)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def key_of(path: str) -> str:
    return path.rpartition("_")[2].partition(".")[0]


def seeds_of(trajectory: str) -> range:
    first, last = trajectory.rpartition("/seeds")[2].partition("_")[0].split("-")
    return range(int(first), int(last) + 1)


def with_seeds(trajectory: str, seeds: range) -> str:
    """The path of the file that holds these seeds of the same cell."""
    return f"{Path(trajectory).parent}/seeds{seeds[0]}-{seeds[-1]}_{key_of(trajectory)}.nc"


def run_folder(output: str, part: str) -> str:
    """Where a user's code works, and its files stay, in one `part` of the job behind `output`."""
    _, *place, _ = output.split("/")
    return f"{FILES}/{'-'.join([*place, part])}_{key_of(output)}"


class Store:
    """The cached files of one results folder, named by their paths within it."""

    def __init__(self, root: Path, outdated: Mapping[str, int | None] = {}) -> None:
        """`outdated` holds the `edition` of each file whose code looked in vain for something that
        now exists.
        """
        self.root, self.outdated = root, dict(outdated)

    @cached_property
    def _checked(self) -> dict[str, Any]:
        """The size and times of each file when it last matched its seal.

        Snakemake touches what a job has made.
        """
        return read_json(self.root / CHECKED)

    def remember_checks(self) -> None:
        write_json(self.root / CHECKED, self._checked)

    @contextmanager
    def writing(self, name: str, **notes: Any) -> Iterator[Path]:
        with replacing(self.root / name) as temporary:
            yield temporary
            if os.path.lexists(self.root / name) and self.damage(name, thorough=True):
                self.set_aside(name)
            status = temporary.stat()
            seal = {"name": name, "bytes": status.st_size, "sha256": checksum(temporary)}
            write_json(self.root / (name + SEAL), seal | {"written": status.st_mtime_ns} | notes)
        (self.root / (name + FAILURE)).unlink(missing_ok=True)

    def seal(self, name: str) -> dict[str, Any]:
        return read_json(self.root / (name + SEAL))

    def edition(self, name: str) -> int | None:
        """A number that changes whenever the file is made again, even with the same bytes."""
        return self.seal(name).get("written")

    def checksums(self, names: Iterable[str]) -> dict[str, str | None]:
        """The checksums of these files, for the seal of a file that is `made_from` them."""
        return {name: self.seal(name).get("sha256") for name in names}

    def set_aside(self, name: str) -> None:
        """Move a file that is in our way, and that is not as we wrote it, to where it is safe."""
        first = self.root / SET_ASIDE / name
        numbered = (first.with_stem(f"{first.stem}-{count}") for count in itertools.count(2))
        free = next(
            path for path in itertools.chain([first], numbered) if not os.path.lexists(path)
        )
        free.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.root / name, free)

    def files_set_aside(self) -> set[Path]:
        return {path for path in (self.root / SET_ASIDE).rglob("*") if not path.is_dir()}

    def exists(self, name: str) -> bool:
        return (self.root / name).is_file()

    def damage(self, name: str, *, thorough: bool = False) -> str | None:
        """How the file differs from what we wrote.

        Planning trusts a file that is untouched since its last check.
        """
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
        return not self.damage(name, thorough=thorough) and not self._is_stale(name)

    def _is_stale(self, name: str) -> bool:
        """Whether it is outdated, or a file that it was made from has changed or is gone."""
        if self._is_outdated(name):
            return True
        made_from = self.seal(name).get("made_from", {})
        return any(
            now != made_from[each] or self._is_outdated(each) or not self.exists(each)
            for each, now in self.checksums(made_from).items()
        )

    def _is_outdated(self, name: str) -> bool:
        return name in self.outdated and self.outdated[name] == self.edition(name)

    def verified(self, name: str) -> Path:
        """The path of a file that is about to be read."""
        if fault := self.damage(name, thorough=True):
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
