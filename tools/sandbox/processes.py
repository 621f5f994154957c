"""Child processes and a scratch directory that cannot outlive their owner."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent
_ports_given = set()


def free_port():
    """Pick below the ephemeral range, where no outgoing connection can land."""
    while True:
        port = random.SystemRandom().randrange(10000, 30000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what, timeout=60, interval=None, first_interval=0.05):
    """Return the condition's first true result."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        if waited > timeout:
            raise TimeoutError(f"waited {timeout} s for {what}")
        # Asking takes the processor from what is being waited for.
        time.sleep(interval or first_interval + min(waited / 5, 0.45))
    return result


def python_module(name, *arguments):
    return [sys.executable, "-m", name, *arguments]


class Processes:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="tk8s-"))
        self.running = {}
        self._reaper = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("reaper.py"), self.directory],
            stdin=subprocess.PIPE,
            text=True,
            bufsize=1,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.running)):
            self.kill(name)
        self._reaper.stdin.close()
        self._reaper.wait()

    def environment(self, **extra):
        # A proxy would carry loopback traffic off the machine.
        kept = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        path = filter(None, [str(TOOLS), os.environ.get("PYTHONPATH")])
        extra = {key: str(value) for key, value in extra.items()}
        return {**kept, "PYTHONPATH": os.pathsep.join(path), **extra}

    def log(self, name):
        return self.directory / f"{name}.log"

    def start(self, name, command, **environment):
        with self.log(name).open("ab") as log:
            process = self.running[name] = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=self.environment(**environment),
                start_new_session=True,
            )
        self._reaper.stdin.write(f"+{process.pid}\n")
        return process

    def run(self, name, command, **environment):
        status = self.start(name, command, **environment).wait()
        self.kill(name)
        if status:
            raise RuntimeError(f"{name} failed:\n{self._tail(name)}")

    def kill(self, name):
        process = self.running.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self._reaper.stdin.write(f"-{process.pid}\n")

    def send_signal(self, name, number):
        os.killpg(self.running[name].pid, number)

    def wait_until_up(self, name, is_up, timeout=120):
        def up_and_alive():
            if self.running[name].poll() is not None:
                raise RuntimeError(f"{name} exited:\n{self._tail(name)}")
            return is_up()

        try:
            return wait_for(up_and_alive, name, timeout)
        except TimeoutError as error:
            raise RuntimeError(f"{error}:\n{self._tail(name)}") from None

    def _tail(self, name):
        return self.log(name).read_text(errors="replace")[-4000:]
