"""The wording of errors. No number depends on this file, so no result's key does."""

import difflib
import reprlib
import subprocess
import traceback
from collections.abc import Iterable

JAX_MISSING = (
    "this model needs JAX. Install it with `pip install -e '.[jax]'` in the adaptive-features "
    "checkout, or with `pip install jax optax`."
)
_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxstring = 2, 60
brief = _brief.repr


class UserError(ValueError):
    """A problem that the user can mend. The message says how; the command shows no traceback."""


def unknown(what: str, given: object, choices: Iterable[str]) -> str:
    """Name the nearest choice, if one is near, and list them all."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(str(given).lower(), by_lowercase, n=1)
    hint = f" Did you mean {by_lowercase[near[0]]!r}?" if near else ""
    return f"unknown {what} {brief(given)}.{hint} Choose from: {', '.join(by_lowercase.values())}."


def describe_failure(error: BaseException, *files: str | None) -> str:
    """One line, with the place in one of the user's files if the error passed through it."""
    from pydantic import PydanticUserError, ValidationError

    passed = [at for at in traceback.extract_tb(error.__traceback__) if at.filename in files]
    place = f"{passed[-1].filename}, line {passed[-1].lineno}: " if passed else ""
    if isinstance(error, UserError):
        return str(error) if ", line " in str(error) else f"{place}{error}"
    if isinstance(error, SystemExit):
        place = place or "".join(f"{file}: " for file in files[:1])
        return f"{place}the code called sys.exit({error.code!r})"
    if isinstance(error, PydanticUserError) and "annotat" in error.message:
        return f"{place}give each of the model's parameters a type, as in `k: int = 6`"
    if isinstance(error, ValidationError) and error.errors()[0]["type"] == "frozen_instance":
        return f"{place}a model cannot set its own attributes: compute the value where it is used"
    said = f"{place}{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
    if isinstance(error, subprocess.CalledProcessError) and passed:
        said += " A run works in a folder of its own, with only the code, its inputs and no .git."
    return said
