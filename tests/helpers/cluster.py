"""A real Slurm cluster that listens on loopback only, with all its state in one scratch folder."""

import getpass
import ipaddress
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from support import missing, program, wait_for

# `gpu1` claims two GPUs that it does not have, and is not in the default partition.
NODES = ("n1", "n2", "n3", "n4", "gpu1")
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={top}/munge/socket
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/%n
SlurmctldPidFile={top}/slurmctld.pid
SlurmdPidFile={top}/%n.pid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={top}/prolog
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
GresTypes=gpu
ReturnToService=2
MessageTimeout=5
KillWait=2
{nodes}
PartitionName=main Nodes=n[1-4] Default=YES State=UP
PartitionName=short Nodes=n[3-4] MaxTime=10 State=UP
PartitionName=gpus Nodes=gpu1,n4 State=UP
"""


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def loopback_host():
    """Slurm listens at the address of the host's name. Gives a name for 127.0.0.1, and how to go by it."""
    with suppress(OSError):
        if socket.gethostbyname(socket.gethostname()) == "127.0.0.1":
            return socket.gethostname().partition(".")[0], []
    prefix = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        missing("needs a host name that resolves to 127.0.0.1, or the right to make a UTS namespace")
    return "localhost", prefix


class Cluster:
    def __enter__(self):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        self.programs = {name: program(name, path) for name in ("munged", "slurmctld", "slurmd", "sbatch")}
        self.host, self.prefix = loopback_host()
        self.top = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))  # a socket's path must be short
        self.environment = {"SLURM_CONF": str(self.top / "slurm.conf")}
        self.daemons = {}
        try:
            self._configure()
            self._start_all()
        except BaseException:
            for log in self.top.glob("*.log"):
                print(log.name, log.read_text()[-1500:])
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            if self.daemons.get("slurmctld"):
                self.clear()
        finally:
            for name in reversed(list(self.daemons)):
                self.kill(name)
            for process in self.processes():
                with suppress(psutil.Error):
                    process.kill()
            shutil.rmtree(self.top)

    def _configure(self):
        top = self.top
        top.chmod(0o755)
        for name in ("munge", "state", *NODES):
            (top / name).mkdir(mode=0o755)
        (top / "munge/key").touch(mode=0o600)
        (top / "munge/key").write_bytes(secrets.token_bytes(128))
        # The nodes share one CPU, and must not wait for each other's lock on it.
        (top / "prolog").write_text(f'#!/bin/sh\necho "export RUNNER_LOCK_DIR={top}/$SLURMD_NODENAME"\n')
        (top / "prolog").chmod(0o755)
        (top / "gres.conf").write_text(
            "".join(f"NodeName=gpu1 Name=gpu File=/dev/{f}\n" for f in ("null", "zero"))
        )
        port, *ports = free_ports(len(NODES) + 1)
        nodes = "\n".join(
            f"NodeName={name} NodeHostname={self.host} NodeAddr=127.0.0.1 Port={own} CPUs=2"
            + (" Gres=gpu:2" if name == "gpu1" else "")
            for name, own in zip(NODES, ports, strict=True)
        )
        text = CONFIG.format(host=self.host, port=port, user=getpass.getuser(), top=top, nodes=nodes)
        (top / "slurm.conf").write_text(text)

    def _start_all(self):
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start(
            "munged", "munged", "-F", *(f"--{key}={self.top}/munge/{name}" for key, name in files.items())
        )
        wait_for((self.top / "munge/socket").exists)
        self.start("slurmctld", "-c")
        wait_for(lambda: "Running as primary" in (self.top / "slurmctld.log").read_text())
        for node in NODES:
            self.start(node)
        self.wait_until_idle()
        listening = [
            connection.laddr.ip
            for daemon in self.daemons.values()
            for connection in psutil.Process(daemon.pid).net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        assert len(listening) > len(NODES) and all(ipaddress.ip_address(ip).is_loopback for ip in listening)

    def _start(self, name, executable, *arguments):
        with (self.top / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [*self.prefix, self.programs[executable], *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | self.environment | {"TEST_CLUSTER": "1"},
            )

    def start(self, name, *more):
        """Starts the controller or a node's daemon."""
        self._start(name, *(["slurmd", "-D", "-N", name] if name in NODES else ["slurmctld", "-D", *more]))

    def kill(self, name):
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def lose_jobs(self):
        """Restarts the controller without its saved state. Ids go on, as a node drains on a repeated one."""
        self.kill("slurmctld")
        with (self.top / "slurm.conf").open("a") as config:
            config.write("FirstJobId=1000\n")
        self.start("slurmctld", "-c")

    def processes(self):
        """What this cluster's daemons started. Job steps leave their parents, so they go by its config."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                variables = process.environ()
                inside = "TEST_CLUSTER" in variables or "SLURM_JOB_ID" in variables
                if inside and variables.get("SLURM_CONF") == self.environment["SLURM_CONF"]:
                    yield process

    def call(self, *command, check=True):
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | self.environment)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def update(self, nodes, state, *more):
        self.call("scontrol", "update", f"nodename={nodes}", f"state={state}", *more)

    def queue(self, fields="%n", *options):
        return sorted(self.call("squeue", "--noheader", f"--format={fields}", *options).splitlines())

    def occupy(self, node):
        """Somebody else's job."""
        options = [
            "--parsable",
            "--exclusive",
            f"--nodelist={node}",
            "--output=/dev/null",
            "--wrap=exec sleep 300",
        ]
        job = self.call("sbatch", *options)
        wait_for(lambda: f"{job} RUNNING" in self.queue("%i %T"))
        return job

    def wait_until_idle(self):
        wait_for(lambda: self.call("sinfo", "--noheader", "--format=%T", check=False) == "idle")

    def clear(self):
        self.call("scancel", f"--user={os.getuid()}")
        wait_for(lambda: not self.queue())

    def reset(self):
        for name in ("slurmctld", *NODES):
            if name not in self.daemons:
                self.start(name)
        self.clear()
        if out := self.call("sinfo", "--noheader", "--states=down,drain", "--format=%N"):
            self.update(out, "resume")
        self.wait_until_idle()
