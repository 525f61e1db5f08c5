"""index.json: the experiments that a results folder holds, and the copies that it publishes."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from adaptive_features.core.errors import UserError
from adaptive_features.store.files import (
    FORMAT_VERSION,
    digest,
    read_json,
    require_known_format,
    write_json,
)

Json = dict[str, Any]


class DamagedIndex(UserError):
    def __init__(self, root: Path) -> None:
        super().__init__(f"{root / 'index.json'} is missing or damaged: `afp run` writes it anew")


class _File(BaseModel):
    path: str
    at: Json


class _Record(BaseModel):
    model: str
    parameters: Json
    grid: dict[str, list[Any]]
    runs: int
    seed: int
    replicate: int
    save: list[str]
    code_fingerprint: str
    files: list[_File]


class _Index(BaseModel):
    """What every release has written. The first one added no checksum."""

    key: str
    published: dict[str, str]
    experiments: dict[str, _Record]


def read_index(root: Path) -> Json:
    """Empty if it is missing or damaged. Another program's file, or a newer format, is an error."""
    if "\\" in str(root.absolute()):
        raise UserError(f"NetCDF misreads a backslash, and {root} has one: choose another folder")
    path = root / "index.json"
    index = read_json(path)
    if index and "afp_format_version" not in index:
        raise UserError(f"{path} is damaged, or belongs to something else: choose another folder")
    require_known_format(index.get("afp_format_version", 0), path)
    try:
        _Index.model_validate(index, strict=False)
    except ValidationError:
        return {}
    checksum = index.pop("checksum", None)
    return index if checksum in (None, digest(index)) else {}


def write_index(root: Path, index: Json) -> None:
    index = index | {"afp_format_version": FORMAT_VERSION}
    write_json(root / "index.json", index | {"checksum": digest(index)})
