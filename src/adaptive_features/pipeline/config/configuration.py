"""Read a configuration as it was typed, and turn whatever is wrong into one clear message."""

import itertools
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import Reader
from ruamel.yaml.scanner import Scanner

from adaptive_features.core.errors import UserError
from adaptive_features.core.validation import validate
from adaptive_features.pipeline.config.schema import Configuration

MAX_BYTES = 1_000_000
MAX_VALUES = 1_000_000  # once every alias and merge key is expanded
# Where only text fits, so that 00123 or 2026_01 is no number. The keys are joined by /.
_TEXT = re.compile(
    r"experiments/[^/]*/(model|sources|resources/(gpu_model|partition))|execution/slurm_\w+"
    r"|figures/[^/]*/(experiments.*|sources|title|[xy]label)|numbers/[^/]*/(experiment.*|sources|claim.*/says)"
)
_TAB_INDENT = re.compile(r"[ \t]*[^\s#\0]")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_MATHEMATICS = re.compile(r"\$[^$]*\$")
_BACKSLASH = re.compile(r'(\\(?:[\\"\n]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}))|\\')


class _BackslashesAreTeX(Scanner):
    r"""Between dollars, "$\theta$" holds no tab. A doubled backslash still stands for one."""

    def scan_flow_scalar(self, style: Any) -> Any:
        def doubled(formula: re.Match[str]) -> str:
            return _BACKSLASH.sub(lambda found: found[1] or r"\\", formula[0])

        text = self.reader.buffer
        if (quoted := _QUOTED.match(text, self.reader.pointer)) and "$" in quoted[0]:
            mended = _MATHEMATICS.sub(doubled, quoted[0])
            self.reader.buffer = text[: quoted.start()] + mended + text[quoted.end() :]
        return super().scan_flow_scalar(style)


class _TabsAreSpaces(Reader):
    """As in YAML 1.2, outside an indent. Text in quotes keeps its tabs."""

    def peek(self, index: int = 0) -> str:
        character = super().peek(index)
        if character != "\t":
            return character
        at = self.pointer + index
        line = self.buffer.rfind("\n", 0, at) + 1
        indent = _TAB_INDENT.match(self.buffer, line)
        return character if indent and at < indent.end() else " "


def read_configuration(path: Path) -> Configuration:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path}: a configuration may have at most {MAX_BYTES:,} bytes")
    source = path.read_bytes()
    # YAML 1.2, in which 1e-3 is a number and a repeated key is an error.
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader, yaml.Scanner = _TabsAreSpaces, _BackslashesAreTeX
    try:
        root = yaml.compose(source)
        if root is not None and _expanded_size(root, {}) > MAX_VALUES:
            raise UserError(
                f"{path}: its aliases and merge keys (<<) expand to over {MAX_VALUES:,} values"
            )
        _keep_as_typed(root, ())
        content = root and yaml.constructor.construct_document(root)
    except UserError:
        raise
    except DuplicateKeyError as error:
        keys = _keys_down_to(yaml.compose(source), error.problem_mark.index)
        line = error.problem_mark.line + 1
        raise UserError(f"{'.'.join(keys)}: duplicate key on line {line} of {path}") from error
    except MarkedYAMLError as error:
        hint = " (indent with spaces, not tabs)" if "\\t" in str(error.problem) else ""
        hint += " (replace the non-breaking spaces)" if "\xa0".encode() in source else ""
        line = error.problem_mark.line + 1
        raise UserError(f"{path}, line {line}: not valid YAML: {error.problem}{hint}") from error
    except RecursionError as error:
        raise UserError(f"{path}: nested too deeply, or an alias holds itself") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise UserError(f"{path}: not valid UTF-8 YAML: {str(error).splitlines()[0]}") from error
    if content is None:
        raise UserError(f"{path} is empty: it needs `experiments`. `afp init` writes an example.")
    return validate(Configuration, content)


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, SequenceNode) else []


def _expanded_size(node: Node, known: dict[int, int]) -> int:
    if id(node) not in known:
        known[id(node)] = 1 + sum(_expanded_size(each, known) for each in _children(node))
    return known[id(node)]


def _keep_as_typed(node: Node | None, keys: tuple[str, ...]) -> None:
    """Mark names as text, and refuse a comma that may stand within a number."""
    if isinstance(node, ScalarNode):
        if _TEXT.fullmatch("/".join(keys)) and not str(node.tag).endswith(":null"):
            node.tag = "tag:yaml.org,2002:str"
    elif node is not None:
        _refuse_commas(node, keys)
        for key, value in node.value if isinstance(node, MappingNode) else ():
            merges = str(key.tag).endswith(":merge")
            if isinstance(key, ScalarNode) and not merges:
                key.tag = "tag:yaml.org,2002:str"
            name = key.value if isinstance(key, ScalarNode) else ""
            _keep_as_typed(value, keys if merges else (*keys, name))
        for item in node.value if isinstance(node, SequenceNode) else ():
            _keep_as_typed(item, keys)


def _refuse_commas(node: Node, keys: tuple[str, ...]) -> None:
    """[250,500] is a list written tightly, but [250, 2,500], [1,000] and {a: 1,5} are not."""
    neighbours = (
        list(itertools.pairwise(_children(node))) if getattr(node, "flow_style", False) else []
    )
    tight = [(a, b) for a, b in neighbours if b.start_mark.index - a.end_mark.index == 1]
    for left, right in tight:
        plain = all(isinstance(each, ScalarNode) and not each.style for each in (left, right))
        typed = f"{left.value},{right.value}" if plain else ""
        if isinstance(node, MappingNode):
            doubtful = any(key is right and value.value == "" for key, value in node.value)
        else:
            doubtful = len(tight) < len(neighbours) or re.search(r",0\d", typed) is not None
        if doubtful and re.fullmatch(r"[+-]?[\d.]+,\d[\d.eE+-]*", typed):
            raise UserError(
                f"{'.'.join(keys)}: the comma in {typed} on line {left.start_mark.line + 1} ends "
                "a value. Write 2500 for 2,500 and 1.5 for 1,5, or put a space after the comma."
            )


def _keys_down_to(node: Any, position: int) -> list[str]:
    for key, value in reversed(node.value if isinstance(node, MappingNode) else []):
        if node.start_mark.index <= key.start_mark.index <= position:
            inside = key.start_mark.index < value.start_mark.index <= position
            return [str(key.value), *(_keys_down_to(value, position) if inside else [])]
    return []
