"""Read a configuration file, and turn whatever is wrong with it into one clear message."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode

from adaptive_features.core.errors import UserError, brief, unknown
from adaptive_features.workflow.schema import Configuration

Schema = TypeVar("Schema", bound=BaseModel)
MAX_BYTES = 1_000_000

_PLAIN_WORDS = {
    "int_type": "expected a whole number",
    "float_type": "expected a number",
    "bool_type": "expected true or false",
    "string_type": "expected text",
    "tuple_type": "expected a list",
    "dict_type": "expected keys and values",
    "model_type": "expected keys and values",
    "too_short": "expected at least one entry",
}


def read_configuration(path: Path) -> Configuration:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: a configuration may have at most {MAX_BYTES:,} bytes")
    source = path.read_bytes()
    try:
        # YAML 1.2, in which 1e-3 is a number and a repeated key is an error.
        content = YAML(typ="safe", pure=True).load(source)
    except DuplicateKeyError as error:
        keys = _keys_down_to(YAML(typ="safe", pure=True).compose(source), error.problem_mark.index)
        line = error.problem_mark.line + 1
        raise UserError(f"{'.'.join(keys)}: duplicate key on line {line} of {path}") from error
    except MarkedYAMLError as error:
        hint = " (indent with spaces, not tabs)" if "\\t" in str(error.problem) else ""
        hint += " (replace the non-breaking spaces)" if "\xa0".encode() in source else ""
        line = error.problem_mark.line + 1
        raise UserError(f"{path}, line {line}: not valid YAML: {error.problem}{hint}") from error
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path}: not valid UTF-8 YAML: {str(error).splitlines()[0]}") from error
    if content is None:
        raise UserError(f"{path} is empty: it needs `experiments`. `afp init` writes an example.")
    return validate(Configuration, content)


def _keys_down_to(node: Any, position: int) -> list[str]:
    for key, value in reversed(node.value if isinstance(node, MappingNode) else []):
        if node.start_mark.index <= key.start_mark.index <= position:
            inside = key.start_mark.index < value.start_mark.index <= position
            return [str(key.value), *(_keys_down_to(value, position) if inside else [])]
    return []


def validate(schema: type[Schema], content: Any, where: Sequence[str] = ()) -> Schema:
    try:
        return schema.model_validate(content)
    except ValidationError as invalid:
        # A misspelt key also leaves the right one missing: report the cause.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        keys = [str(key) for key in error["loc"] if isinstance(key, str) and key != "[key]"]
        if error["type"] == "extra_forbidden":
            choices = _keys_at(schema, keys[:-1])
            problem = unknown("key", keys[-1], choices)
            problem += " A model's own settings go under `parameters`." * ("parameters" in choices)
        elif error["type"] == "missing":
            problem = "this key is required"
        elif error["type"] == "value_error":
            problem = str(error["ctx"]["error"])
        else:
            expected = _PLAIN_WORDS.get(error["type"], error["msg"].removeprefix("Input "))
            problem = f"{expected}, but got {brief(error['input'])}"
        raise UserError(f"{'.'.join([*where, *keys]) or 'the file'}: {problem}") from invalid


def _keys_at(schema: Any, keys: Sequence[str]) -> list[str]:
    for key in keys:
        if hasattr(schema, "model_fields"):
            schema = schema.model_fields[key].annotation
            if type(None) in get_args(schema):
                schema = get_args(schema)[0]
        else:  # a dict, in which the user names the entries
            schema = get_args(schema)[1]
    return list(schema.model_fields)
