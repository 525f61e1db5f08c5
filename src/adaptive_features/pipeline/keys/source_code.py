"""What one file of Python says: a hash of its meaning, its imports and its literal texts."""

import ast
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from adaptive_features import _PACKAGE
from adaptive_features.simulation.kernels import users_cache
from adaptive_features.store.files import checksum, digest, read_json, write_json


def _is_text(node: ast.AST) -> bool:
    is_constant = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_constant or isinstance(node, ast.JoinedStr)


def _docstrings(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The docstrings, which do not count as part of the code unless it reads them."""
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes if names.isdisjoint({"__doc__", "getdoc"}) else ():
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            yield node


def _without_effect(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The text of errors and warnings, descriptions, and estimates of a run's cost.

    In a user's file, any of these may count.
    """
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and node.name in ("cost", "gradient_cost"):
            yield node
        elif isinstance(node, ast.Assert) and node.msg:
            yield node.msg
        elif isinstance(node, ast.Raise):
            yield from filter(_is_text, ast.walk(node))
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            if name in ("warn", "Quantity") or name.endswith("Error"):
                # A quantity's first argument is its name, which counts.
                yield from filter(_is_text, node.args[1:] if name == "Quantity" else node.args)
            if name in ("Field", "Quantity"):
                yield from (k for k in node.keywords if k.arg in ("description", "label", "scale"))


def _meaning(node: Any, ignored: set[ast.AST]) -> Any:
    """Unlike `ast.dump`, the same under every version of Python."""
    if isinstance(node, list):
        return [_meaning(n, ignored) for n in node if not (isinstance(n, ast.AST) and n in ignored)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = (each for each in ast.iter_fields(node) if each[1] not in (None, []))
    kept = () if node in ignored else fields
    return [
        "" if node in ignored else type(node).__name__,
        *((k, _meaning(v, ignored)) for k, v in kept),
    ]


def _texts(node: ast.AST, ignored: set[ast.AST]) -> Iterator[str]:
    """The literal texts that can matter when the file is imported."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    if isinstance(node, ast.Attribute) and (
        node.attr == "parents" or (node.attr == "parent" and not isinstance(node.value, ast.Call))
    ):
        yield ".."  # as in HERE.parent, but not in Path(__file__).parent
    is_main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    for child in (
        node.orelse if isinstance(node, ast.If) and is_main else ast.iter_child_nodes(node)
    ):
        if child not in ignored:
            yield from _texts(child, ignored)


class Source(NamedTuple):
    meaning: str  # a hash of what it does
    imports: list[tuple[int, str]]  # each with its leading dots
    attributes: list[str]  # only of a user's file
    texts: list[str]  # only of a user's file


def is_ours(file: Path) -> bool:
    return str(file).startswith(f"{_PACKAGE}/")  # many times faster than `is_relative_to`


def read_source(file: Path) -> Source:
    source = file.read_bytes()
    if not is_ours(file):
        return _parse(source, is_ours=False)
    name, sha256 = str(file), hashlib.sha256(source).hexdigest()
    if _parsed().get(name, [None])[0] != sha256:
        _parsed()[name] = [sha256, *_parse(source, is_ours=True)]
    return Source(*_parsed()[name][1:])


def _cache_file() -> Path:
    name = digest([str(_PACKAGE), checksum(Path(__file__))])
    return users_cache() / f"parsed-{name}.json"


@cache
def _parsed() -> dict[str, Any]:
    """Our own files, as an earlier command has parsed them, which is half of a plan's time."""
    with suppress(OSError, RuntimeError):
        return read_json(_cache_file())
    return {}


def remember_our_sources() -> None:
    with suppress(OSError, RuntimeError):  # it only saves time
        if _parse.cache_info().misses:
            write_json(_cache_file(), _parsed())


@lru_cache(maxsize=1024)
def _parse(source: bytes, is_ours: bool) -> Source:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # it fails when it is imported, with the line
        return Source(hashlib.sha256(source).hexdigest(), [], [], [])
    nodes, imports, attributes = list(ast.walk(tree)), [], set()
    for node in nodes:
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [
                (node.level, f"{node.module or ''}.{a.name}".strip(".")) for a in node.names
            ]
        elif isinstance(node, ast.Attribute):
            attributes.add(node.attr)
    ignored = {*_docstrings(nodes), *(_without_effect(nodes) if is_ours else ())}
    own = ([], []) if is_ours else (sorted(attributes), sorted(set(_texts(tree, ignored))))
    return Source(digest(_meaning(tree, ignored)), imports, *own)
