"""What the cluster offers: its partitions, with their limits."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.slurm import state_files as files
from adaptive_features.pipeline.slurm.commands import NoAnswer, ask

DEFAULT = ""  # stands for the name of the default partition
UNLIMITED = 10**9
_USABLE_MEMORY = 0.95  # the share of a node's memory that a job may ask for


class Partition(NamedTuple):
    minutes: int = UNLIMITED
    megabytes: int = UNLIMITED
    has_gpus: bool = False


def _minutes(limit: str) -> int:
    """Convert sinfo's [[DAYS-]HOURS:]MINUTES:SECONDS to minutes."""
    if not limit[:1].isdigit():
        return UNLIMITED
    days, hours, minutes, _ = [0, 0, 0, *map(int, re.split("[-:]", limit))][-4:]
    return 60 * (24 * days + hours) + minutes


def find() -> dict[str, Partition]:
    """Ask SLURM for the partitions and their limits. Raises `NoAnswer`."""
    rows = ask("sinfo", "--all", "--exact", "--noheader", "--format=%P|%l|%m|%G").splitlines()
    per_node = {}
    with suppress(NoAnswer):
        settings = ask("scontrol", "--all", "--oneliner", "show", "partition")
        per_node = dict(re.findall(r"PartitionName=(\S+) .*MaxMemPerNode=(\d+)", settings))
    found: dict[str, Partition] = {}
    for starred, limit, memory, resources in (r.split("|") for r in rows if r.count("|") == 3):
        name = starred.rstrip("*")
        megabytes = int(_USABLE_MEMORY * int(memory)) if memory.isdigit() else 0
        megabytes = min(megabytes or UNLIMITED, int(per_node.get(name, 0)) or UNLIMITED)
        nodes = Partition(_minutes(limit), megabytes, "gpu" in resources)
        found[name] = Partition._make(map(max, nodes, found.get(name, nodes)))
        if starred != name:
            found[DEFAULT] = found[name]
    return found


def write_note(notes: Path) -> None:
    with suppress(NoAnswer):  # then SLURM itself refuses what is too much
        (notes / files.PARTITIONS).write_text(json.dumps(find()))


def read_note(notes: Path) -> dict[str, Partition]:
    with suppress(FileNotFoundError):
        found = json.loads((notes / files.PARTITIONS).read_text())
        return {name: Partition(*limits) for name, limits in found.items()}
    return {}


def most_generous(partitions: dict[str, Partition], names: str | None) -> Partition:
    """The highest limits among the partitions that a job names, with commas between them."""
    named = [partitions.get(name, Partition()) for name in (names or DEFAULT).split(",")]
    return max(named)


def require_slurm() -> None:
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        raise UserError(f"--slurm needs a SLURM cluster, but {missing[0]} is not on the PATH")
    try:
        ask("sinfo", "--noheader")
    except NoAnswer as silence:
        raise UserError(f"--slurm needs a SLURM cluster, but `sinfo` fails: {silence}") from None
