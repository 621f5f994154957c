"""Runs helm in a private home, with its secret inputs in memory and not on disk."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tacker_k8s_driver.deadline import TICK_SECONDS, Deadline
from tacker_k8s_driver.model.problems import DriverError

# The rest of the conductor's environment could redirect helm, or leak to it.
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")


class MissingHelm(DriverError):
    def __init__(self, binary: str) -> None:
        super().__init__(
            f"this is a Helm package, but this host has no program {binary}; "
            "install Helm, or on a conductor set [kubernetes_cnf] helm_binary"
        )


class HelmFailed(DriverError):
    """``said`` is helm's own text, not yet masked; None if it had to be killed."""

    def __init__(self, said: str | None, printed: str = "") -> None:
        super().__init__("helm failed")
        self.said, self.printed = said, printed


def find(binary: str) -> str:
    if not (found := shutil.which(binary)):
        raise MissingHelm(binary)
    return os.path.abspath(found)


class Workspace(contextlib.ExitStack):
    """The files of one or a few runs of helm. Leaving it removes them."""

    def __init__(self, binary: str, deadline: Deadline) -> None:
        super().__init__()
        self._binary, self._deadline = binary, deadline
        self._descriptors: list[int] = []
        home = tempfile.TemporaryDirectory(prefix="tacker-k8s-helm-")
        self.home = Path(self.enter_context(home))

    def in_memory(self, content: str) -> str:
        """Return a path that only helm can read, and that dies with this process."""
        descriptor = os.memfd_create("helm")
        self.callback(os.close, descriptor)
        with open(descriptor, "w", encoding="utf-8", closefd=False) as file:
            file.write(content)
        self._descriptors.append(descriptor)
        return f"/proc/self/fd/{descriptor}"

    def run(
        self, words: list[str], environment: dict[str, str], seconds: float
    ) -> bytes:
        inherited = {k: v for k, v in os.environ.items() if k in _INHERITED}
        # Helm's own client allows five requests a second.
        own = {"HOME": str(self.home), "TMPDIR": str(self.home), "HELM_QPS": "200"}
        with subprocess.Popen(
            [self._binary, *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.home,
            env=inherited | own | environment,
            pass_fds=self._descriptors,
            start_new_session=True,
        ) as process:
            try:
                output, errors = self._wait(process, time.monotonic() + seconds)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            said, printed = (text.decode(errors="replace") for text in (errors, output))
            raise HelmFailed(said.partition("Error: ")[2] or said, printed)
        return output

    def _wait(
        self, process: "subprocess.Popen[bytes]", end: float
    ) -> tuple[bytes, bytes]:
        while time.monotonic() < end:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=TICK_SECONDS)
            self._deadline.stop_if_cancelled()
        raise HelmFailed(None)
