"""Runs helm in a private home, with its secret inputs in memory and not on disk."""

import contextlib
import os
import re
import resource
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tacker_k8s_driver.deadline import TICK_SECONDS, Deadline
from tacker_k8s_driver.helm import archive
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.settings import MIB, Settings

# The rest of the conductor's environment could redirect helm, or leak to it.
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
# A template of one line can ask for any amount.
_MOST_MEMORY_MIB = 2048
_OUT_OF_MEMORY = re.compile(
    rb"(?m)^(fatal error|runtime).*(out of memory|cannot allocate memory)"
)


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


def _limit_memory(pid: int) -> None:
    """Not the address space, of which Go reserves far more than it uses."""
    most = _MOST_MEMORY_MIB * MIB
    # It may have ended, or have inherited a lower limit.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        inherited, _ = resource.prlimit(pid, resource.RLIMIT_DATA)
        if inherited == resource.RLIM_INFINITY or inherited > most:
            resource.prlimit(pid, resource.RLIMIT_DATA, (most, most))


class Workspace(contextlib.ExitStack):
    """The files of one or a few runs of helm. Leaving it removes them."""

    def __init__(
        self,
        binary: str,
        deadline: Deadline,
        largest_output: int = Settings.max_file_size,
    ) -> None:
        super().__init__()
        self._binary, self._deadline = binary, deadline
        self._largest_output = largest_output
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

    def written_chart(self) -> bytes:
        """Return the .tgz that helm has pulled or packed."""
        path = next(self.home.glob("*.tgz"))
        archive.check_size(path.stat().st_size)
        return path.read_bytes()

    def run(
        self, words: list[str], environment: dict[str, str], seconds: float
    ) -> bytes:
        inherited = {k: v for k, v in os.environ.items() if k in _INHERITED}
        # Helm's own client allows five requests a second.
        own = {"HOME": str(self.home), "TMPDIR": str(self.home), "HELM_QPS": "200"}
        # Go then collects its garbage seldom, but before the limit is reached.
        own["GOGC"] = "400"
        own["GOMEMLIMIT"] = f"{_MOST_MEMORY_MIB * 3 // 4}MiB"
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
                _limit_memory(process.pid)
                output, errors = self._wait(process, time.monotonic() + seconds)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode and _OUT_OF_MEMORY.search(errors):
            limit = f"{_MOST_MEMORY_MIB} MiB"
            raise DriverError(f"helm needs over {limit} of memory for the chart")
        if process.returncode:
            said, printed = (text.decode(errors="replace") for text in (errors, output))
            raise HelmFailed(said.partition("Error: ")[2] or said, printed)
        return output

    def _wait(
        self, process: "subprocess.Popen[bytes]", end: float
    ) -> tuple[bytes, bytes]:
        """Return both streams, which ``communicate`` would read without a limit."""
        output, errors = bytearray(), bytearray()
        with selectors.DefaultSelector() as streams:
            for pipe, read in ((process.stdout, output), (process.stderr, errors)):
                assert pipe
                streams.register(pipe, selectors.EVENT_READ, read)
            while time.monotonic() < end:
                if streams.get_map():
                    self._read_some(streams)
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(TICK_SECONDS)
                        return bytes(output), bytes(errors)
                self._deadline.stop_if_cancelled()
        raise HelmFailed(None)

    def _read_some(self, streams: selectors.BaseSelector) -> None:
        for stream, _ in streams.select(TICK_SECONDS):
            if chunk := os.read(stream.fd, MIB):
                stream.data.extend(chunk)
            else:
                streams.unregister(stream.fileobj)
            if len(stream.data) > self._largest_output:
                raise DriverError(
                    f"helm's output for the chart has over {self._largest_output} "
                    "bytes (max_file_size)"
                )
