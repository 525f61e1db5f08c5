"""A fingerprint of the code behind a result: some modules, and all they import but libraries."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from adaptive_features import _HOMES, _PACKAGE
from adaptive_features.core.errors import UserError
from adaptive_features.models.own.user_code import is_installed
from adaptive_features.store.files import checksum, digest

OURS = _PACKAGE.name
# These hold only wording, the version number and the list of public names.
WITHOUT_EFFECT = {OURS, f"{OURS}.version", f"{OURS}.core.errors", f"{OURS}.core.validation"}


def _is_text(node: ast.AST) -> bool:
    is_constant = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_constant or isinstance(node, ast.JoinedStr)


def _wording(tree: ast.AST) -> Iterator[ast.AST]:
    """Docstrings, the text of errors and warnings, and descriptions."""
    reads_docstrings = any(
        "__doc__" in (getattr(n, "id", ""), getattr(n, "attr", "")) for n in ast.walk(tree)
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and _is_text(node.value) and not reads_docstrings:
            yield node
        elif isinstance(node, ast.Assert) and node.msg:
            yield node.msg
        elif isinstance(node, ast.Raise):
            yield from filter(_is_text, ast.walk(node))
        elif isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            if name in ("warnings.warn", "Quantity") or name.endswith("Error"):
                yield from filter(_is_text, node.args[name == "Quantity" :])
            if name in ("Field", "Quantity"):
                yield from (k for k in node.keywords if k.arg in ("description", "label", "scale"))


def _meaning(node: Any, ignored: set[ast.AST]) -> Any:
    """Unlike `ast.dump`, the same under every version of Python."""
    if isinstance(node, list):
        return [_meaning(n, ignored) for n in node if not (isinstance(n, ast.AST) and n in ignored)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = (field for field in ast.iter_fields(node) if field[1] not in (None, []))
    kept = () if node in ignored else fields
    return [
        "" if node in ignored else type(node).__name__,
        *((k, _meaning(v, ignored)) for k, v in kept),
    ]


@lru_cache(maxsize=1024)
def _read(source: bytes) -> tuple[str, list[tuple[int, str]], set[str]]:
    """A hash of what the source does, its imports with their leading dots, and its attributes."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # it fails when it is imported, with the line
        return hashlib.sha256(source).hexdigest(), [], set()
    imports, attributes = [], set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [
                (node.level, f"{node.module or ''}.{a.name}".strip(".")) for a in node.names
            ]
        elif isinstance(node, ast.Attribute):
            attributes.add(node.attr)
    return digest(_meaning(tree, set(_wording(tree)))), imports, attributes


def _find(module: str) -> Path | None:
    """Without running anything. A library's module counts as not found."""
    parts = module.split(".")
    if parts[0] in sys.stdlib_module_names:
        return None
    for folder in [_PACKAGE.parent] if parts[0] == OURS else map(Path, sys.path):
        path = folder.joinpath(*parts).absolute()
        for file in (path / "__init__.py", path.with_name(f"{path.name}.py")):
            if file.is_file():
                return file if parts[0] == OURS or not is_installed(str(file)) else None
    return None


def with_imports(modules: Iterable[str], files: Mapping[str, Path] = {}) -> dict[str, Path]:
    """The files of these modules and of all that they or `files` import, by the module's name."""
    found: dict[str, Path] = {}
    waiting, seen = list(modules), set(WITHOUT_EFFECT)

    def follow(module: str, file: Path) -> None:
        found[module] = file
        _, imports, attributes = _read(file.read_bytes())
        package = module.split(".") + ["__init__"] * (file.name == "__init__.py")
        waiting.extend(".".join([*package[: -dots or 0], name]) for dots, name in imports)
        if not file.is_relative_to(_PACKAGE):  # af.Diagonal, under whatever alias
            waiting.extend(f"{OURS}.{name}" for name in attributes & _HOMES.keys())

    for module, file in files.items():
        follow(module, file)
    while waiting:
        if (module := waiting.pop()) and module not in seen:
            seen.add(module)
            parent, _, name = module.rpartition(".")
            waiting.append(
                f"{OURS}.{_HOMES[name]}" if parent == OURS and name in _HOMES else parent
            )
            if located := _find(module):
                follow(module, located)
    return found


def _state(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _hash(file: Path, is_code: bool) -> str:
    return _hash_in_state(file, is_code, *_state(file))


@lru_cache(maxsize=4096)
def _hash_in_state(file: Path, is_code: bool, *state: int) -> str:
    return _read(file.read_bytes())[0] if is_code else checksum(file)


@dataclass(frozen=True)
class Code:
    """What a job may import and read, as planning found it."""

    fingerprint: str  # of names and contents only, so the same wherever the code is installed
    files: dict[str, Any]  # path → whether it is code, its hash, and its size and times

    @classmethod
    def of(cls, modules: Mapping[str, Path], data: Mapping[str, Path] = {}) -> "Code":
        named, files = [], {}
        for is_code, group in ((True, modules), (False, data)):
            for name, file in group.items():
                state = _state(file)
                files[str(file)] = [is_code, _hash(file, is_code), state]
                named.append([name, files[str(file)][1]])
        return cls(digest(sorted(named)), files)

    @classmethod
    def of_ours(cls, *modules: str) -> "Code":
        return cls.of(with_imports(f"{OURS}.{module}" for module in modules))

    def require_unchanged(self) -> None:
        """An untouched file is not hashed again, however large it is."""
        for name, (is_code, planned, state) in self.files.items():
            if _state(Path(name)) != state and _hash(Path(name), is_code) != planned:
                raise UserError(
                    f"the code changed after this job was planned, in {name}: run the same "
                    "command again"
                )
