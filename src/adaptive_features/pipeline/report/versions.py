"""The installed versions of this package's requirements, and of a user's libraries."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

OURS = "adaptive-features"


def pinned(modules: Iterable[str]) -> str:
    """A requirements file: of ours, of the libraries with these modules, and of all they need."""
    providers = metadata.packages_distributions()
    waiting = [Requirement(name) for module in modules for name in providers.get(module, [])]
    waiting.append(Requirement(OURS))
    versions, seen = {}, set[str]()
    while waiting:
        wanted = waiting.pop()
        seen.add(str(wanted))
        with suppress(metadata.PackageNotFoundError):
            found = metadata.distribution(wanted.name)
            # 2.1+cpu and 2.1+cu126 are one release, built for two machines.
            versions[canonicalize_name(found.name)] = found.version.partition("+")[0]
            for each in map(Requirement, found.requires or ()):
                extras = ({"extra": extra} for extra in ("", *wanted.extras))
                if str(each) not in seen and (
                    not each.marker or any(map(each.marker.evaluate, extras))
                ):
                    waiting.append(each)
    return "".join(f"{name}=={versions[name]}\n" for name in sorted(versions) if name != OURS)
