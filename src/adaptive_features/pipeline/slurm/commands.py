"""Call SLURM's own commands, and put our scripts between them and Snakemake's plugin."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from adaptive_features import _BUNDLE, _PACKAGE
from adaptive_features.pipeline.slurm import state_files as files

_SCRIPTS = _BUNDLE / "profiles/slurm/bin"
# A user's variables with these prefixes would hide some jobs or partitions.
_FILTERS = ("SQUEUE_", "SCANCEL_", "SINFO_")
_PATIENCE = 20  # seconds


class NoAnswer(Exception):
    """A SLURM command has failed or timed out. The message is the last line that it printed."""


def ask(program: str, *arguments: str) -> str:
    command = [os.environ.get(f"AFP_{program.upper()}") or program, *arguments]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_FILTERS)}
    try:
        answer = subprocess.run(
            command, env=environment, capture_output=True, errors="replace", timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"`{program}` gives no answer") from error
    if answer.returncode:
        raise NoAnswer(answer.stderr.strip().rpartition("\n")[2] or f"`{program}` has failed")
    return answer.stdout


def put_scripts_in_front(notes: Path) -> None:
    """Put our scripts first on the PATH of this process and its children."""
    if not (shutil.which("sbatch") and shutil.which("squeue")) or files.VARIABLE in os.environ:
        return
    for script in _SCRIPTS.iterdir():
        os.environ[f"AFP_{script.name.upper()}"] = shutil.which(script.name) or ""
    (notes / files.FOLDER).write_bytes(os.fsencode(notes))
    os.environ |= {f"AFP_{k}": os.environ.get(k, "") for k in ("SLURM_CONF", "SLURM_CONF_SERVER")}
    os.environ |= {
        files.VARIABLE: str(notes),
        "AFP_PYTHON": sys.executable,
        "AFP_PACKAGES": str(_PACKAGE.parent),
        "PATH": f"{_SCRIPTS}{os.pathsep}{os.environ['PATH']}",
    }
