"""A fingerprint of the code behind a result: some files, and all they import from the project."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from adaptive_features import _HOMES

PACKAGE = Path(__file__).resolve().parents[1]


def module_file(dotted: str) -> Path:
    """The file of a module of this package, such as "core.fem"."""
    return PACKAGE.joinpath(*dotted.split(".")).with_suffix(".py")


def _imported_names(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Each import's number of leading dots, and a dotted name that may be a module."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield from ((node.level, [*module, alias.name]) for alias in node.names)
        elif isinstance(node, ast.Attribute) and not file.is_relative_to(PACKAGE):
            yield 0, [PACKAGE.name, node.attr]  # af.Diagonal, under whatever alias


@cache
def _imported_by(file: Path, home: Path | None) -> list[Path]:
    """Modules of this package and, for a user's code, those under its folder `home`."""
    candidates = []
    for dots, parts in _imported_names(file) if file.suffix == ".py" else ():
        if not dots and parts[0] == PACKAGE.name:
            inner = ".".join(parts[1:3])  # a public name, or subpackage.module
            candidates += [module_file(_HOMES.get(inner, inner))] if inner else []
        elif home and not file.is_relative_to(PACKAGE):
            base = file.parents[dots - 1] if dots else home
            for path in (base.joinpath(*parts[: end + 1]) for end in range(len(parts))):
                candidates += [path.with_suffix(".py"), path / "__init__.py"]
    return [candidate for candidate in candidates if candidate.is_file()]


def with_imports(files: Iterable[Path], home: Path | None = None) -> list[str]:
    found, waiting = set(), list(files)
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file, home)
    return sorted(map(str, found))


def fingerprint(files: Iterable[str]) -> str:
    """Of names and contents only, so that it is the same wherever the code is installed."""
    each = sorted(Path(file).name.encode() + _content_hash(Path(file)) for file in files)
    return hashlib.sha256(b"".join(each)).hexdigest()[:16]


def _content_hash(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).digest()
