"""Why work is due: what went into the keys of the last run, against what goes into today's."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from adaptive_features.pipeline.keys.fingerprints import Code
from adaptive_features.pipeline.keys.implicit_inputs import Named
from adaptive_features.pipeline.keys.source_code import is_ours
from adaptive_features.store.files import digest

Ingredients = dict[str, dict[str, Any]]
_MOST_CHANGES = 4  # that are named for one experiment or figure


def ingredients(
    settings: Mapping[str, Any], codes: Iterable[Code], named: Iterable[Named], folder: Path
) -> Ingredients:
    """Files and variables are there by a hash. `folder` is the configuration's."""
    files, variables, libraries = dict[str, Any](), dict[str, str](), dict[str, Any]()
    for code in codes:
        files |= code.files
        libraries |= code.libraries
    for each in named:
        files |= each.copied | each.in_place
        variables |= each.variables
    ours = sorted(file.content for name, file in files.items() if is_ours(Path(name)))
    hashes = {
        os.path.relpath(k, folder): v.content for k, v in files.items() if not is_ours(Path(k))
    }
    hashes |= {f"the variable {name}": value for name, value in variables.items()}
    hashes["the code of adaptive-features"] = digest(ours)
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_section = key in ("parameters", "training", "style")
        flat |= {f"{key}.{k}": v for k, v in value.items()} if is_section else {key: value}
    flat = json.loads(json.dumps(flat, default=str))
    return {"hashes": hashes, "libraries": libraries, "settings": flat}


def changes(before: Ingredients, now: Ingredients) -> str:
    found = []
    for name, old, new in _differences(before["settings"], now["settings"]):
        if name != "runs":
            found.append(f"`{name}` {_brief(old)} → {_brief(new)}")
        elif new > old:
            found.append(f"{new - old} more seed{'s' * (new - old > 1)}")
    for name, old, new in _differences(before["hashes"], now["hashes"]):
        found.append(f"{name} {'changed' if old and new else 'is new' if new else 'is gone'}")
    for name, old, new in _differences(before["libraries"], now["libraries"]):
        found += [f"{name} {old} → {new}"] if old and new else []
    if len(found) > _MOST_CHANGES:
        found[_MOST_CHANGES:] = [f"and {len(found) - _MOST_CHANGES} more changes"]
    return "; ".join(found)


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[tuple[str, Any, Any]]:
    pairs = ((name, before.get(name), now.get(name)) for name in {**now, **before})
    return [(name, old, new) for name, old, new in pairs if old != new]


def _brief(value: Any) -> str:
    text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:30]}…{text[-29:]}"
