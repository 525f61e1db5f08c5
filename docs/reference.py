"""The reference of commands, keys, models and figures, from the code: `python docs/reference.py`.

A page asks for a part with `<!-- reference: NAME -->` and `<!-- end -->`. A test fails if a page is
out of date.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from adaptive_features import FeatureMapModel, LoopModel
from adaptive_features.cli import parser
from adaptive_features.models import ModelSource, built_in_modules
from adaptive_features.pipeline.config import schema
from adaptive_features.studies import kinds
from adaptive_features.studies.study import Study
from adaptive_features.training import load_trainer, methods

BLOCK = re.compile(r"(<!-- reference: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
SECTIONS = {
    "The top level": schema.Configuration,
    "An experiment": schema.ExperimentSettings,
    "An experiment's `resources`": schema.Resources,
    "A figure": schema.FigureSettings,
    "A number": schema.NumberSettings,
    "`style`": schema.Style,
    "`execution`": schema.Execution,
    "`limits`": schema.Limits,
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([re.sub(r"([|*])", r"\\\1", cell) for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


def default_of(field):
    if field.is_required():
        return "required"
    is_empty = isinstance(field.default, BaseModel) or field.default in (None, (), {}, "")
    return "" if is_empty else f"`{json.dumps(field.default).replace(chr(34), '')}`"


def fields(settings):
    def meaning(field):
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        return field.description + "".join(f" `{each}`" for each in choices).replace(" ", ": ", 1)

    rows = [(f"`{k}`", default_of(v), meaning(v)) for k, v in settings.model_fields.items()]
    return table(["Key", "Default", "Meaning"], rows) if rows else "It has no keys.\n"


def arguments_of(command):
    return [
        (f"`{' '.join(filter(None, [', '.join(each.option_strings), each.metavar]))}`", each.help)
        for each in command._actions
        if each.dest != "help"
    ]


def commands():
    (listed,) = (each for each in parser()._actions if isinstance(each, argparse._SubParsersAction))
    options = {name: arguments_of(command) for name, command in listed.choices.items()}
    common = options["status"]  # which has no others
    takers = [f"`{name}`" for name in options if common[0] in options[name]]
    parts = [f"{', '.join(takers[:-1])} and {takers[-1]} all take these:\n"]
    parts.append(table(["Argument", "Meaning"], common))
    for name, command in listed.choices.items():
        parts.append(f"### afp {name}\n\n{command.description}\n")
        if own := [each for each in options[name] if each not in common]:
            parts.append(table(["Argument", "Meaning"], own))
    return "\n".join(parts)


def keys():
    return "\n".join(f"### {title}\n\n{fields(each)}" for title, each in SECTIONS.items())


def models():
    named = {name: ModelSource(name).load() for name in built_in_modules()}
    named |= {"LoopModel": LoopModel, "FeatureMapModel": FeatureMapModel}
    return "\n".join(
        f"### `{name}`\n\n{each.__doc__}\n\n{fields(each)}" for name, each in named.items()
    )


def trainers():
    return "\n".join(
        f"### `{name}`\n\n{load_trainer(name).__doc__}\n\n{fields(load_trainer(name))}"
        for name in methods()
    )


def figures():
    rows = []
    for study in map(Study, kinds()):
        roles = [f"`{name}`: {role.purpose}" for name, role in study.roles.items()]
        options = [f"`{name}`" for name in study.options.model_fields]
        roles_and_options = "; ".join(roles if roles[1:] else []), ", ".join(options)
        rows.append((f"`{study.kind}`", study.caption, *roles_and_options))
    return table(["Kind", "What it shows", "Roles", "Keys"], rows)


def refreshed(text):
    parts = {each.__name__: each for each in (commands, keys, models, trainers, figures)}
    return BLOCK.sub(lambda found: f"{found[1]}\n{parts[found[2]]()}\n{found[3]}", text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
