"""A warm process, which has the libraries loaded, and from which each local job is forked.

Importing them costs more than most jobs do. Snakemake still decides what runs, and when: a rule's
command is a small client, whose job ends if it does. One server runs our own code. Each of a
user's models has another, which imports that model's libraries, and never the model:
`python -m THIS MANIFEST KIND NUMBER JOB ...`, with the listening socket as its input.
"""

import gc
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from adaptive_features.pipeline.jobs import run_job
from adaptive_features.pipeline.jobs.free_children import FreeChildren, next_client, say_free
from adaptive_features.pipeline.manifest import AnalyseJob, DrawJob, SimulateJob
from adaptive_features.pipeline.user_code import guardian

_IDLE = 10  # seconds after which a model's server gives back its memory. It restarts on demand
# A fork costs as much as a short run, so a model's jobs, which never execute the model, share them.
_JOBS_IN_A_FORK = 20  # at most, since each leaves garbage that is frozen
_QUIET = 1  # seconds with no new job, after which the forks that wait for one end


class Server:
    def __init__(self, manifest: Path, listener: socket.socket, expected: list[str]) -> None:
        """It loads ahead for the `expected` jobs, which are in the order of their stages.

        While simulations run, every core is busy. So it stays only one stage ahead of them.
        """
        self.runner, self.listener = run_job.JobRunner(manifest, 1), listener
        first = 1 + sum(isinstance(self.runner.manifest.jobs.get(n), SimulateJob) for n in expected)
        self.expected, self.later = expected[:first], expected[first:]
        self.children, self.free, self.jobs_in_a_fork = set[int](), FreeChildren(), 1

    def serve_ours(self, watched: int) -> None:
        """Until the pipe closes, as it also does if the command dies."""
        try:
            # A SLURM job needs the kernels of one model at most, and compiles them when it does.
            if (
                self.runner.manifest.to_compile
                and "SLURM_JOB_ID" not in os.environ
                and not os.fork()
            ):
                self.listener.close()
                with suppress(BaseException):  # a job meets any error again, and reports it
                    self.runner.compile_ahead()
                os._exit(0)
            while watched not in self._serve_next([watched], None):
                pass
        finally:
            os.killpg(0, signal.SIGKILL)  # every file is whole or absent

    def serve_model(self, count: int) -> None:
        """Until `count` jobs are done, or none has come for a while."""
        signal.signal(signal.SIGTERM, self._pass_on)
        served, quiet, idle, self.jobs_in_a_fork = 0, 0.0, 0.0, _JOBS_IN_A_FORK
        while self.children or not (served == count > 0 or (served and idle > _IDLE)):
            has_come = bool(self._serve_next([], 0.05))
            served, quiet = served + has_come, 0 if has_come else quiet + 0.05
            if served == count or quiet > _QUIET:
                self.free.dismiss()
            idle = 0 if self.children else idle + 0.05

    def _pass_on(self, *_: object) -> None:
        guardian.note_termination()
        for child in self.children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGTERM)

    def _serve_next(self, others: list[int], patience: float | None) -> list[int]:
        """Returns the descriptors that were ready."""
        self.children = {each for each in self.children if not os.waitpid(each, os.WNOHANG)[0]}
        listening = [self.listener.fileno(), *others]
        ready = select.select(listening, [], [], 0 if self.expected else patience)[0]
        if self.listener.fileno() in ready:
            with self.listener.accept()[0] as client:
                if not self.free.give(client):
                    self._fork_for(client)
        elif self.expected and not ready:
            self.runner.warm_up(self.expected.pop(0))
        return ready

    def _fork_for(self, client: socket.socket) -> None:
        name = client.recv(4096, socket.MSG_PEEK).decode().rpartition("\0")[2]
        self.runner.warm_up(name)
        if self.later and isinstance(self.runner.manifest.jobs.get(name), AnalyseJob | DrawJob):
            self.expected.append(self.later.pop(0))
        gc.freeze()  # or each job's collector would copy the libraries' memory
        with self.free.new_line() as line:
            if not (child := os.fork()):
                try:
                    os.setpgid(0, 0)
                    self.children = set()
                    self.listener.close()
                    self.free.forget()
                    self._do_jobs(client, line)
                finally:
                    os._exit(0)
        self.children.add(child)

    def _do_jobs(self, first: socket.socket, line: socket.socket) -> None:
        client: socket.socket | None = first
        left = self.jobs_in_a_fork
        while client:
            with client:
                status, left = self._do_job(client), left - 1
                if goes_on := left and not status:
                    guardian.outlast(client.fileno())
                    say_free(line)  # before Snakemake hears that it may start the next job
                client.send(bytes([status]))
            client = next_client(line) if goes_on else None

    def _do_job(self, client: socket.socket) -> int:
        request, (log,), _, _ = socket.recv_fds(client, 4096, 1)
        guardian.end_with(client.fileno())
        for stream in (1, 2):
            os.dup2(log, stream)
        os.close(log)
        threads, stage, name = request.decode().split("\0")
        if self.runner.warm_up(name) and threads == "1":  # as our libraries were loaded
            return self.runner.run(stage, name)
        fresh = [sys.executable, "-P", "-m", run_job.__name__, str(self.runner.file)]
        return subprocess.call([*fresh, threads, stage, name]) != 0


if __name__ == "__main__":
    manifest, kind, number, *names = sys.argv[1:]
    listener = socket.socket(fileno=os.dup(0))
    guardian.detach_from_terminal()
    server = Server(Path(manifest), listener, names)
    server.serve_ours(int(number)) if kind == "ours" else server.serve_model(int(number))
    os._exit(0)
