"""The versions of the libraries that a user's code imports."""

import re
from collections import defaultdict
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import Distribution, distributions
from pathlib import Path

from adaptive_features.installed import is_in_library
from adaptive_features.store.files import checksum, digest


@cache
def _providers(folder: Path) -> dict[str, list[Distribution]]:
    """The installed distributions, by the name that is imported.

    `packages_distributions` would take a second.
    """
    found = defaultdict(list)
    for each in distributions(path=[str(folder)]):
        listed = f"{each.read_text('RECORD') or ''}\n{each.read_text('top_level.txt') or ''}"
        for name in set(re.findall(r"\n(\w+)(?=[/.\n])", f"\n{listed}\n")):
            found[name].append(each)
    return found


@cache
def _version(distribution: Distribution, _metadata: str | None) -> str:
    """Each job asks twice, and parsing takes far longer than reading."""
    return distribution.version


def _release(distribution: Distribution) -> str:
    if distribution.read_text("direct_url.json") is None:
        # 2.1+cpu and 2.1+cu126 are one release, built for two machines.
        return _version(distribution, distribution.read_text("METADATA")).partition("+")[0]
    # From a folder or a repository, where the code changes and the number stays.
    listed = (distribution.read_text("RECORD") or "").splitlines()
    files = (line for line in listed if not re.search(r"^\.\./|\.dist-info/|\.pyc,", line))
    return digest(sorted(files))


def version_of(module: str, search_path: list[str]) -> str | None:
    """The version of a top-level module, found without importing it.

    None unless it is an installed library.
    """
    spec = PathFinder.find_spec(module, search_path)
    places = spec and (spec.submodule_search_locations or [str(spec.origin)])
    if not places or not is_in_library(place := str(next(iter(places)))):
        return None
    if providers := _providers(Path(place).parent).get(module):
        return " ".join(sorted(map(_release, providers)))
    files = sorted(Path(place).rglob("*.py")) if Path(place).is_dir() else [Path(place)]
    return digest([checksum(file) for file in files])
