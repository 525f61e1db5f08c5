"""Start the warm processes of one command on this machine, each when it is first needed."""

import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

from adaptive_features.pipeline.jobs import server
from adaptive_features.pipeline.manifest import OUR_SERVER, SUMMARY, Job, Manifest
from adaptive_features.pipeline.user_code import guardian

CLIENT = Path(__file__).with_name("client.py")
SOCKETS = "sockets"  # a file beside the manifest, which names the folder of the servers' sockets
_SERVER = [sys.executable, "-P", "-m", server.__name__]
# glibc otherwise hands each large temporary array back to the system, and faults it in again.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
_HAS_SERVERS = sys.platform != "darwin"  # on macOS, forks of a process with these libraries abort


def start(
    manifest_file: Path,
    due: Sequence[Job],
    *,
    loads_ahead: bool = False,
    may_fork: bool = False,
    sockets: str = "",
) -> ExitStack:
    """The servers last until the returned stack is closed.

    If the `due` jobs are sure to come, it `loads_ahead` for them. With `may_fork`, this
    process has loaded its libraries with one thread. A SLURM job has its own folder of `sockets`.
    """
    manifest, jobs = Manifest.read(manifest_file), defaultdict(list)
    for job in due:
        jobs[manifest.server_of(job.name)].append(job)
    with ExitStack() as stack:
        folder = sockets or tempfile.mkdtemp(prefix="afp-")
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        if not _HAS_SERVERS:
            return stack.pop_all()
        if not sockets:
            manifest_file.with_name(SOCKETS).write_text(folder)
        ours = jobs.pop(OUR_SERVER, [])
        firsts = {job.stage: job.name for job in reversed(ours)}
        expected = [firsts[stage] for stage in ("simulate", "analyse", "draw") if stage in firsts]
        # Our own simulations need the allocator's settings.
        is_forked = may_fork and not any(job.stage == "simulate" for job in ours)
        with _listener(folder, OUR_SERVER) as listener:
            names = [*expected, SUMMARY] if loads_ahead else []
            stack.callback(_start_ours(manifest_file, listener, names, is_forked))
        first = next(filter(None, jobs), None) if loads_ahead else None
        for name in {manifest.server_of(each) or OUR_SERVER for each in manifest.jobs} - {
            OUR_SERVER
        }:
            arguments = [str(manifest_file), "model", str(len(jobs[name]))]
            arguments += [jobs[name][0].name] if name == first else []
            on_demand = _OnDemand(stack.enter_context(_listener(folder, name)), arguments)
            stack.callback(on_demand.stop)
            threading.Thread(target=on_demand.keep_up, args=[name == first], daemon=True).start()
        return stack.pop_all()


def _start_ours(
    manifest_file: Path, listener: socket.socket, expected: list[str], is_forked: bool
) -> Callable[[], None]:
    """Returns the function that stops it."""
    watched, lifeline = os.pipe()
    if not is_forked:
        process = subprocess.Popen(
            [*_SERVER, str(manifest_file), "ours", str(watched), *expected],
            env=_ALLOCATOR | dict(os.environ),
            stdin=listener.fileno(),
            pass_fds=[watched],
            process_group=0,
        )
    elif not (fork := os.fork()):
        try:
            os.setpgid(0, 0)
            os.close(lifeline)
            server.Server(manifest_file, listener, expected).serve_ours(watched)
        finally:
            os._exit(1)
    os.close(watched)

    def stop() -> None:
        os.close(lifeline)
        os.waitpid(fork, 0) if is_forked else process.wait()

    return stop


class _OnDemand:
    """The server of a user's model. The guardian sees to it that none of its processes is left."""

    def __init__(self, listener: socket.socket, arguments: list[str]) -> None:
        self.listener, self.command = listener, guardian.command(*_SERVER, *arguments)
        self.process: subprocess.Popen[bytes] | None = None
        self.is_stopped, self.starting, self.running = False, threading.Lock(), threading.Lock()

    def keep_up(self, starts_now: bool) -> None:
        with suppress(OSError, ValueError):  # the listener has been closed
            while starts_now or select.select([self.listener], [], [])[0]:
                starts_now = False
                with self.running:
                    with self.starting:
                        if self.is_stopped:
                            return
                        self.process = subprocess.Popen(
                            self.command,
                            stdin=self.listener.fileno(),
                            stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT,
                            env=_ALLOCATOR | dict(os.environ),
                        )
                    self.process.communicate()  # until the guardian has cleaned up
                # If it cannot even start, each job fails, and none waits for ever.
                if self.process.returncode and select.select([self.listener], [], [], 0)[0]:
                    self.listener.accept()[0].close()

    def stop(self) -> None:
        """Every file is whole or absent, so there is no job to wait for."""
        with self.starting:
            self.is_stopped = True
            if self.process:
                self.process.kill()
        with self.running:
            pass


def _listener(folder: str, name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with chdir(folder):  # a socket's path must be short
        listener.bind(name)
    listener.listen(1024)
    return listener


def client(
    manifest_file: Path, manifest: Manifest, job: str, sockets: str = ""
) -> list[str] | None:
    """The command that has a server run this job. None if it needs an interpreter of its own."""
    name = manifest.server_of(job)
    if not (_HAS_SERVERS and name and (sockets or manifest_file.with_name(SOCKETS).exists())):
        return None
    folder = sockets or manifest_file.with_name(SOCKETS).read_text()
    return [sys.executable, "-I", "-S", str(CLIENT), folder, name]
