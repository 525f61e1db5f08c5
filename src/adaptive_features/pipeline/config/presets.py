"""The configurations that come with the package, and which one a command means."""

import re
from pathlib import Path

from adaptive_features import _BUNDLE
from adaptive_features.core.errors import UserError, unknown
from adaptive_features.pipeline.workspace import LAST_RUN
from adaptive_features.store.files import read_json

_HAS_EXPERIMENTS = re.compile(r"""(^|[{,] *)["']?experiments["']? *:""", re.MULTILINE)


def presets() -> dict[str, Path]:
    files = sorted((_BUNDLE / "workflow/presets").glob("*.yaml"))
    return {"papers": _BUNDLE / "config.yaml"} | {file.stem: file for file in files}


def preset_file(name: str) -> Path:
    if name not in presets():
        raise UserError(unknown("preset", name, presets()))
    return presets()[name]


def default_file(results: Path) -> Path:
    """The current folder's config.yaml, and else the papers', unless the user has one of their own.

    The papers take hundreds of jobs, which a forgotten `--config` should not start.
    """
    local, papers = Path("config.yaml"), presets()["papers"]
    if local.is_file() and local.resolve() != papers:
        return local
    beside = (file for file in sorted(Path().glob("*.y*ml")) if file != local and file.is_file())
    own = [str(file) for file in beside if _HAS_EXPERIMENTS.search(_beginning(file))]
    own += filter(None, [read_json(results / LAST_RUN).get("own_configuration")])
    if own:
        raise UserError(
            f"no configuration is named, and you have your own: {', '.join(dict.fromkeys(own))}. "
            f"Name one, as in `--config {own[0]}`, or ask for the papers with `--preset papers`"
        )
    return local if local.is_file() else papers


def _beginning(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(100_000)
