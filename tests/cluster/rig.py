"""Three machines on one: a laptop, a head and a worker that reach each other and nothing else.

Each has its own network, processes and mounts. Its disk is a folder, which it sees as /tmp, with
its home in /tmp/home. Everything ends with the process that made the rig, however that dies.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

REPOSITORY = Path(__file__).resolve().parents[2]
ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}
HOME = "/tmp/home"
CPUS = 2
"""Of each host, whatever the machine has."""
PATIENCE_S = 600
"""Only there to end a hang."""

_NAMESPACES = ("--net", "--pid", "--mount", "--uts", "--ipc")
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_TOOLS = ("sshd", "ssh", "ssh-keygen", "rsync", "ip", "unshare", "nsenter")
_BASHRC = f"""\
export RAY_OVERRIDE_RESOURCES='{{"CPU": {CPUS}}}'
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
# Three hosts may share two busy cores.
export RAY_DASHBOARD_STARTUP_TIMEOUT_S=300 RAY_worker_register_timeout_seconds=300
"""


def why_not() -> str | None:
    """Why this machine cannot hold the rig, if it cannot."""
    if sys.platform != "linux" or os.geteuid():
        return "the cluster rig needs root on Linux"
    if missing := [tool for tool in _TOOLS if not shutil.which(tool, path=_PATH)]:
        return f"the cluster rig needs {', '.join(missing)}"
    trial = ["unshare", *_NAMESPACES, "--fork", "--mount-proc", "true"]
    if subprocess.run(trial, env={"PATH": _PATH}, capture_output=True).returncode:
        return "the cluster rig needs leave to make namespaces"
    return None


@dataclass
class Command:
    """A shell command that was started on a host."""

    text: str
    process: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace").replace("\r", "")

    def finish(self, status: int | None = 0) -> str:
        """Its output, once it has ended with `status`, or with any if that is None."""
        try:
            ended = self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"`{self.text}` hangs:\n{self.output()}") from None
        assert status in (ended, None), f"`{self.text}` gave {ended}:\n{self.output()}"
        return self.output()

    def until(self, condition: Callable[[], object]) -> None:
        """Wait for something that must happen while the command runs."""
        wait_until(lambda: condition() or self.process.poll() is not None, self.output)
        assert self.process.poll() is None, f"`{self.text}` ended early:\n{self.output()}"


class Host:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.address = name, ADDRESSES[name]
        self.disk = folder / name
        self.home = self.disk / "home"
        self._numbers = count()
        self._commands: list[Command] = []
        self._format_disk()
        boot = ["bash", Path(__file__).with_name("boot.sh"), name, self.disk, *_code_under_tmp()]
        self._machine = subprocess.Popen(
            ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc", *boot],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": _PATH},
        )
        assert self._machine.stdout.readline() == b"ready\n", f"The {name} did not boot."
        self._init = psutil.Process(self._machine.pid).children()[0]

    def start(self, text: str) -> Command:
        # A file and not a pipe, which ssh's lingering connection would hold open.
        log = self.disk / f"command-{next(self._numbers)}.log"
        enter = ["nsenter", f"--target={self._init.pid}", *_NAMESPACES]
        path = f"{Path(sys.executable).parent}:{_PATH}"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [*enter, "bash", "-ec", f"cd; . ./.bashrc; {text}"],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                env={"PATH": path, "HOME": HOME, "USER": "root", "LANG": "C.UTF-8"},
            )
        self._commands.append(Command(text, process, log))
        return self._commands[-1]

    def run(self, text: str, status: int | None = 0) -> str:
        return self.start(text).finish(status)

    def plug_into(self, switch: "Host") -> None:
        """From outside, since one host cannot name another's namespace."""
        enter = ["nsenter", f"--target={switch._init.pid}", "--net"]
        cable = f"ip link add {self.name} up master br0 type veth peer eth0 netns {self._init.pid}"
        subprocess.run([*enter, *cable.split()], env={"PATH": _PATH}, check=True)
        self.run(f"ip address add {self.address}/24 dev eth0; ip link set eth0 up")

    def serve_ssh(self, public_key: Path) -> None:
        shutil.copy(public_key, self.disk / "authorized_keys")
        (self.disk / "sshd_config").write_text(
            "HostKey /tmp/host_key\nAuthorizedKeysFile /tmp/authorized_keys\n"
            "PasswordAuthentication no\nStrictModes no\nUsePAM no\n"
        )
        self.run("ssh-keygen -q -t ed25519 -N '' -f /tmp/host_key")
        server = self.start("$(command -v sshd) -D -e -f /tmp/sshd_config")
        server.until(lambda: "Server listening" in server.output())

    def programs(self) -> set[str]:
        return set(self.run("cat /proc/[0-9]*/comm", status=None).split())

    def power_off(self) -> None:
        """The kernel kills every process in a namespace along with its first."""
        self._machine.kill()
        self._machine.communicate()
        for command in self._commands:
            command.process.wait()

    def _format_disk(self) -> None:
        names = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        files = {
            "etc/hosts": f"127.0.0.1 localhost\n{names}",
            "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",  # No DNS.
            "etc/passwd": f"root:*:0:0::{HOME}:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n",
            "etc/shadow": "",
            "home/.bashrc": _BASHRC,
        }
        for name, text in files.items():
            (self.disk / name).parent.mkdir(parents=True, exist_ok=True)
            (self.disk / name).write_text(text)


class Rig(NamedTuple):
    laptop: Host
    head: Host
    worker: Host


@contextmanager
def make_rig(folder: Path) -> Iterator[Rig]:
    """The laptop's `~/key` opens the other two. No host has a route beyond the laptop's bridge."""
    with ExitStack() as stack:
        hosts = []
        for name in Rig._fields:
            hosts.append(Host(name, folder))
            stack.callback(hosts[-1].power_off)
        laptop, *servers = hosts
        laptop.run(
            f"ip link add br0 up type bridge; ip address add {laptop.address}/24 dev br0; "
            "ssh-keygen -q -t ed25519 -N '' -f key"
        )
        for server in servers:
            server.plug_into(laptop)
            server.serve_ssh(laptop.home / "key.pub")
        yield Rig(*hosts)


def wait_until(condition: Callable[[], object], explain: Callable[[], str]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting.\n{explain()}"
        time.sleep(0.5)


def _code_under_tmp() -> list[Path]:
    """Folders of Python and of this package that a host's own /tmp would hide."""
    given = (REPOSITORY, sys.prefix, sys.base_prefix, *filter(None, sys.path))
    folders = {each for path in map(Path, given) for each in (path.absolute(), path.resolve())}
    hidden = {each for each in folders if Path("/tmp") in each.parents and each.is_dir()}
    return sorted(each for each in hidden if hidden.isdisjoint(each.parents))
