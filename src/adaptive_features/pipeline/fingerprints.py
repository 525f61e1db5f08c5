"""A fingerprint of the code behind a result: some files, and all they import from the project."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def module_file(dotted: str) -> Path:
    """The file of a module of this package, such as "core.fem"."""
    return PACKAGE.joinpath(*dotted.split(".")).with_suffix(".py")


@cache
def _imported_by(file: Path) -> list[Path]:
    """Modules of this package and, for a user's file, the modules beside it."""
    if file.suffix != ".py":
        return []
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    candidates = []
    for name in names:
        package, _, inner = name.partition(".")
        if package == PACKAGE.name and inner not in ("", "version"):
            candidates.append(module_file(inner))
        elif not file.is_relative_to(PACKAGE):
            beside = file.parent.joinpath(*name.split("."))
            candidates += [beside.with_suffix(".py"), beside / "__init__.py"]
    return [candidate for candidate in candidates if candidate.is_file()]


def with_imports(files: Iterable[Path]) -> list[str]:
    found, waiting = set(), list(files)
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file)
    return sorted(map(str, found))


def fingerprint(files: Iterable[str]) -> str:
    """Of names and contents only, so that it is the same wherever the code is installed."""
    each = sorted(Path(file).name.encode() + _content_hash(Path(file)) for file in files)
    return hashlib.sha256(b"".join(each)).hexdigest()[:16]


def _content_hash(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).digest()
