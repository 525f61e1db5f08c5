"""What the plugin gets when it calls sbatch: a submission that outlasts outages and submit limits.

A failure that the plugin sees costs the job a retry, so only a lasting refusal reaches it.
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from adaptive_features.pipeline.slurm import partitions
from adaptive_features.pipeline.slurm import state_files as files
from adaptive_features.pipeline.slurm.commands import NoAnswer, ask

_OUTAGE = re.compile(
    "unable to contact|timed out|connect failure|connection (failure|refused)|zero bytes"
    "|standby mode|temporarily un",
    re.IGNORECASE,
)
_SUBMIT_LIMIT = re.compile("(Max|Grp)Submit")
_LONGEST_PAUSE = 20  # seconds between two tries
_HOPELESS = 45  # seconds after which a submit limit with no job of the user's means a limit of 0


def _value(arguments: list[str], option: str) -> str:
    return arguments[arguments.index(option) + 1] if option in arguments else ""


def _is_packed(arguments: list[str]) -> bool:
    return _value(arguments, "--comment").startswith("rule_pack")


def within_limits(arguments: list[str], notes: Path) -> list[str]:
    """Cut our estimates, which a retry doubles, to the partition's limits.

    A request that the user states is kept. A group of short jobs gets its time to start here, since
    Snakemake adds up the members' requests.
    """
    partition = partitions.most_generous(partitions.read_note(notes), _value(arguments, "-p"))
    arguments, stated = list(arguments), files.lines(notes / files.STATED)
    if _is_packed(arguments) and (minutes := _value(arguments, "-t")).isdigit():
        most = map(int, files.lines(notes / files.MAX_MINUTES))
        arguments[arguments.index("-t") + 1] = str(min([int(minutes) + files.START_MINUTES, *most]))
        stated = []
    for option, limit in (("-t", partition.minutes), ("--mem", partition.megabytes)):
        if (asked := _value(arguments, option)).isdigit() and f"{option} {asked}" not in stated:
            arguments[arguments.index(option) + 1] = str(min(int(asked), limit))
    return arguments


def without_job_steps(arguments: list[str]) -> list[str]:
    """Have a group of short jobs run directly.

    The plugin would start srun and Snakemake again for each one.
    """
    if not _is_packed(arguments):
        return arguments
    return [re.sub(r"--executor '?slurm-jobstep'?", "--executor local", each) for each in arguments]


def _has_arrived(name: str, comment: str) -> str:
    """The number of a job whose submission got no answer, if SLURM has taken it all the same."""
    query = [
        "--all",
        "--noheader",
        "--states=all",
        "--format=%A %k",
        f"--user={os.getuid()}",
        "--name",
        name,
    ]
    rows = (row.partition(" ") for row in ask("squeue", *query).splitlines())
    return next((number for number, _, its_comment in rows if its_comment == comment), "")


def _has_no_jobs() -> bool:
    with suppress(NoAnswer):
        return not ask("squeue", "--all", "--noheader", f"--user={os.getuid()}").strip()
    return False


def _try_once(arguments: list[str], script: str, notes: Path) -> tuple[int, str, str]:
    """The exit status, output and errors of the real sbatch."""
    (in_flight := notes / f"{files.IN_FLIGHT}{os.getpid()}").touch()
    try:
        if (notes / files.CLOSED).exists():
            sys.exit("the run has ended")
        command = [os.environ["AFP_SBATCH"], *arguments]
        # Ctrl-C must not cut this short, or the job could arrive after the others are cancelled.
        answer = subprocess.run(
            command, input=script, capture_output=True, errors="replace", start_new_session=True
        )
        # NUMBER, or NUMBER;CLUSTER. Some sites print more lines.
        for number in re.findall(r"^\d+(?:;.*)?$", answer.stdout, re.MULTILINE):
            files.add_line(notes / files.SUBMITTED, number)
        return answer.returncode, answer.stdout, answer.stderr
    finally:
        in_flight.unlink()


def submit(arguments: list[str], script: str, notes: Path) -> tuple[int, str, str]:
    name, comment = _value(arguments, "--job-name"), _value(arguments, "--comment")
    if comment:  # unique, so that this job can be found without its number
        comment = arguments[arguments.index("--comment") + 1] = f"{comment}_{os.urandom(4).hex()}"
    if name not in files.lines(notes / files.NAME):
        files.add_line(notes / files.NAME, name)
    pause, may_have_arrived, last_hope = 1, False, time.monotonic()
    with files.waiting(notes) as tell:
        while not (notes / files.CLOSED).exists():
            with suppress(NoAnswer):
                if may_have_arrived and (number := _has_arrived(name, comment)):
                    files.add_line(notes / files.SUBMITTED, number)
                    return 0, f"{number}\n", ""
                status, output, errors = _try_once(arguments, script, notes)
                may_have_arrived, limit = bool(_OUTAGE.search(errors)), _SUBMIT_LIMIT.search(errors)
                if not (status and limit and limit[1] == "Max" and _has_no_jobs()):
                    last_hope = time.monotonic()
                is_held_back = limit and time.monotonic() < last_hope + _HOPELESS
                if status and not (may_have_arrived or is_held_back):
                    files.add_line(notes / files.REFUSED, errors.strip() or "sbatch has failed")
                if not status or not (may_have_arrived or is_held_back):
                    return status, output, errors
                tell(f"waiting to submit ({'limit on submitted jobs' if limit else 'no answer'})")
            files.wait_until((notes / files.CLOSED).exists, pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
    return 1, "", "the run has ended\n"


def main() -> int:
    notes, arguments = Path(os.environ[files.VARIABLE]), sys.argv[1:]
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: (notes / files.CLOSED).touch())
    script = sys.stdin.read() if arguments[-1:] == ["/dev/stdin"] else ""
    status, output, errors = submit(
        without_job_steps(within_limits(arguments, notes)), script, notes
    )
    sys.stdout.write(output)
    sys.stderr.write(errors)
    return status
