"""The `afp` command's arguments. It loads the numerical libraries only once it has read them."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from adaptive_features.core.errors import UserError
from adaptive_features.pipeline.config.presets import presets
from adaptive_features.pipeline.engine.process import Engine
from adaptive_features.pipeline.jobs.threads import use_threads
from adaptive_features.version import __version__


def _cores(text: str) -> int | None:
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a positive number or 'all', but got {text!r}")
    return None if text == "all" else int(text)


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, but got {text!r}")
    return int(text)


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser("afp", description="Experiments on feature learning.")
    whole.add_argument("--version", action="version", version=__version__)
    commands = whole.add_subparsers(required=True, metavar="COMMAND")

    common = argparse.ArgumentParser(add_help=False)
    choice = common.add_mutually_exclusive_group()
    choice.add_argument(
        "--config", type=Path, metavar="FILE", help="your configuration; default: config.yaml"
    )
    choice.add_argument("--preset", metavar="NAME", help=f"or one of ours: {', '.join(presets())}")
    common.add_argument(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the results folder; default: results",
    )

    def add(name: str, purpose: str, *, has_configuration: bool = True) -> Callable[..., object]:
        """Returns the function that adds an argument to this command."""
        parents = [common] if has_configuration else []
        command = commands.add_parser(name, parents=parents, help=purpose, description=purpose)
        command.set_defaults(action="list_choices" if name == "list" else name)
        return command.add_argument

    argument = add("run", "Make the figures and numbers. Arguments after `--` go to Snakemake.")
    argument("figures", nargs="*", metavar="FIGURE", help="figures or numbers; default: all")
    argument("--cores", type=_cores, metavar="N", help="how many to use; default: all")
    argument("--slurm", action="store_true", help="submit the jobs to SLURM")
    argument("--detach", action="store_true", help="with --slurm: submit this command as a job too")
    argument("--dry-run", "-n", action="store_true", help="only say what would run")
    argument("--force", action="store_true", help="compute everything again, even what is stored")

    argument = add("debug", "Do one run in the foreground, with prints and pdb. Store nothing.")
    argument(
        "experiment",
        nargs="?",
        metavar="EXPERIMENT",
        help="its first failed run, or else its first",
    )

    argument("--seed", type=_seed, metavar="S", help="the run of this seed; the first is 0")
    argument(
        "--where",
        nargs="+",
        default=[],
        action="extend",
        metavar="NAME=VALUE",
        help="in this cell, as `n=100 k=2`",
    )
    argument = add("adopt", "Keep the stored runs after a change of code that alters no number.")
    argument("experiments", nargs="*", metavar="EXPERIMENT", help="default: all")
    add("status", "Show what is done, missing and failed, and which SLURM jobs wait.")

    argument = add("clean", "List the stored results that the configuration does not need.")
    argument(
        "experiments", nargs="*", metavar="EXPERIMENT", help="only their results; default: all"
    )
    argument("--delete", action="store_true", help="delete them, apart from those of the last run")

    argument = add("archive", "Pack the results, with all that is needed to make them again.")
    argument("file", type=Path, metavar="FILE.zip", help="a file that does not exist yet")

    argument = add(
        "init", "Write a commented configuration to start from.", has_configuration=False
    )
    argument(
        "file",
        nargs="?",
        type=Path,
        default=Path("config.yaml"),
        metavar="FILE",
        help="default: config.yaml",
    )

    add("list", "Show the models, trainers and kinds of figure.", has_configuration=False)
    return whole


def _carry_out(options: argparse.Namespace) -> int | None:
    with ExitStack() as stack:
        if options.action == "run" and not (options.dry_run or options.detach):
            use_threads(1)  # so that jobs can be forked from this process
            options.engine = Engine()
            stack.callback(options.engine.close)
        gc.set_threshold(50_000)  # importing makes little garbage, and collecting it is slow
        from adaptive_features.cli import commands

        return getattr(commands, options.action)(options)


def main(arguments: list[str] | None = None) -> int:
    """Without `arguments` it is the program, and ends before Python takes the libraries apart."""
    if arguments is not None:
        return _status_of(arguments)
    status = _status_of(sys.argv[1:])
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _status_of(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the Greek letters
        sys.stdout.reconfigure(errors="namereplace")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser().parse_args(arguments[:split])
    options.typed, options.snakemake = arguments[:split], arguments[split + 1 :]
    try:
        if options.snakemake and (options.action != "run" or options.dry_run):
            raise UserError("arguments after -- go to Snakemake, which this command does not start")
        return _carry_out(options) or 0
    except BrokenPipeError:
        return 141
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            "\nInterrupted. Finished results are kept: the same command goes on.", file=sys.stderr
        )
        return 130
