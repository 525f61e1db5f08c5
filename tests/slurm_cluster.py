"""A private SLURM cluster of four nodes, in its own network and mount namespaces.

The node `big` has four cores and two made-up GPUs. Each of n1, n2 and n3 has one core and a PID
namespace of its own, so that killing it is a power cut. All share this machine's disk.
"""

import os
import shutil
import stat
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from project import wait_for

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "mungekey", "ip", "unshare", "nsenter")
CONFIGURATION = """
ClusterName=test
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ReturnToService=2
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
SlurmdTimeout=20
MessageTimeout=5
GresTypes=gpu
NodeName=big NodeAddr=127.0.0.1 Port=7000 CPUs=4 RealMemory=8000 Gres=gpu:a100:2 Features=fast
NodeName=n1 NodeAddr=127.0.0.1 Port=7001 CPUs=1 RealMemory=8000
NodeName=n2 NodeAddr=127.0.0.1 Port=7002 CPUs=1 RealMemory=8000
NodeName=n3 NodeAddr=127.0.0.1 Port=7003 CPUs=1 RealMemory=8000
PartitionName=debug Nodes=big Default=YES MaxTime=INFINITE State=UP
PartitionName=all Nodes=big MaxTime=INFINITE State=UP
PartitionName=three Nodes=n[1-3] MaxTime=300 State=UP
PartitionName=short Nodes=n[1-3] MaxTime=7 MaxMemPerNode=2000 State=UP
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=urgent Nodes=big PriorityTier=9 MaxTime=INFINITE State=UP
"""


def obstacle():
    """Why no cluster can start here, or None."""
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return (
            f"needs Debian's slurmctld, slurmd, slurm-client, munge and iproute2: no {missing[0]}"
        )
    return "a private SLURM cluster needs root" if os.geteuid() else None


def kill_tree(process):
    with suppress(psutil.Error):
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.Error):
                each.kill()
    process.wait()


class Cluster(ExitStack):
    """`inside` holds the words that run a command on its login node."""

    def __enter__(self):
        super().__enter__()
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "hosts").write_text("127.0.0.1 localhost login big n1 n2 n3\n")
        # Made-up devices, under a number that Linux keeps for local use.
        for index in range(2):
            os.mknod(folder / f"gpu{index}", 0o600 | stat.S_IFCHR, os.makedev(240, index))
        gpus = f"NodeName=big Name=gpu Type=a100 File={folder}/gpu[0-1]\n"
        (folder / "gres.conf").write_text(gpus)
        # The second address lets names resolve.
        setup = """ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname login &&
            mount --bind "$0/hosts" /etc/hosts &&
            touch "$0/ready" && exec sleep 7200"""
        holder = self._daemon("unshare", "-n", "-m", "-u", "sh", "-c", setup, folder)
        wait_for((folder / "ready").exists)
        self.inside = ["nsenter", "-t", str(holder.pid), "-n", "-m", "-u", "--wd=."]
        self.inside += ["env", f"SLURM_CONF={folder}/slurm.conf"]  # as some sites do

        subprocess.run(["mungekey", "-c", "-k", folder / "munge.key"], check=True)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        socket = f"--socket={folder}/munge.sock"
        self._daemon(*self.inside, "munged", "-F", socket, "--origin=127.0.0.1", *files)
        wait_for((folder / "munge.sock").exists)
        self.start_controller()
        self.nodes = {}
        for name in ("big", "n1", "n2", "n3"):
            self.start_node(name)
        wait_for(lambda: set(self.ask("sinfo", "-h", "-o", "%T").split()) == {"idle"})
        self.callback(self.cancel_all)

    def _daemon(self, *command):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.callback(kill_tree, process)
        return process

    def start_controller(self):
        self.controller = self._daemon(*self.inside, "slurmctld", "-D")

    def start_node(self, name):
        own = ["-u"] if name == "big" else ["-u", "-m", "-p", "-f", "--mount-proc"]
        script = f"hostname {name}; slurmd -D -N {name}"
        self.nodes[name] = self._daemon(*self.inside, "unshare", *own, "sh", "-c", script)

    def ask(self, *command):
        return subprocess.run([*self.inside, *command], capture_output=True, text=True).stdout

    def jobs(self, field="%T", states="PD,R,CG"):
        """A field of each job, by its number."""
        lines = self.ask("squeue", "-h", "--all", "-t", states, "-o", f"%i {field}").splitlines()
        return dict(line.split(" ", 1) for line in lines)

    def cancel_all(self):
        self.ask("scancel", "--user=root")
        wait_for(lambda: not self.jobs(states="PD,R"))
