"""The files that a configuration names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from adaptive_features.core.errors import UserError, unknown
from adaptive_features.models import ModelSource, built_in_modules


def find_model(given: str, folder: Path) -> ModelSource:
    """A relative path starts at `folder`."""
    if given in built_in_modules():
        return ModelSource(given)
    file, _, name = (given, "", "") if given.endswith(".py") else given.rpartition(":")
    if not file.endswith(".py") and (folder / f"{given}.py").is_file():
        raise UserError(f"name the file in full: {given}.py")
    if not file.endswith(".py"):
        raise UserError(unknown("model", given, [*built_in_modules(), "FILE.py[:CLASS]"]))
    return ModelSource(name, str(find_file(file, folder)))


def find_file(file: str, folder: Path) -> Path:
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise UserError(f"no file {path} (a relative path starts at the configuration)")
    return path


def find_sources(given: Iterable[str], folder: Path, results: Path | None) -> dict[str, Path]:
    """Links stay links, so that a job notices when one moves."""
    found = {name: Path(os.path.normpath(folder / _expanded(name))) for name in given}
    for path in (each for each in found.values() if not each.exists()):
        raise UserError(f"no file {path}")
    for name in (name for name, path in found.items() if path.resolve() == results):
        raise UserError(f"{name} is this run's results folder: choose another with --out")
    return found


def _expanded(name: str) -> Path:
    """The path with its variables filled in.

    It may start with ${NAME}, for data whose place differs between machines.
    """
    if found := re.match(r"\$\{(\w+)\}", name):
        if not os.environ.get(found[1]):
            raise UserError(f"the environment variable {found[1]} is not set")
        return Path(os.environ[found[1]] + name[found.end() :]).expanduser().absolute()
    return Path(name).expanduser()


def style_sheet(given: str | None, folder: Path) -> str:
    """The text of a .mplstyle file, or of one of Matplotlib's own styles."""
    if given is None:
        return ""
    from adaptive_features.figures import style

    try:
        text = style.named_sheet(given) or find_file(given, folder).read_text(encoding="utf-8-sig")
        style.of_sheet(text)
    except ValueError as error:
        raise UserError(f"style.matplotlib: {error}") from error
    return text
