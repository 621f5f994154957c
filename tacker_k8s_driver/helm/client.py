"""Runs helm with the VIM's credentials, in a private home that is then removed."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from tacker_k8s_driver.deadline import TICK_SECONDS, Deadline, do_nothing
from tacker_k8s_driver.helm import values as helm_values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.rules.redaction import Redactor

# The rest of the conductor's environment could redirect helm, or leak to it.
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_FOR_REPOSITORIES = ("http_proxy", "https_proxy", "no_proxy")
# Lets helm report its own timeout before it is killed.
_SECONDS_TO_GIVE_UP = 5


@dataclass(frozen=True)
class Chart:
    path: Path
    values: Mapping[str, str]


class Helm:
    """``on_tick`` is called while helm runs; if it raises, helm is killed."""

    def __init__(
        self,
        binary: str,
        kubeconfig: Callable[[], Json],
        deadline: Deadline,
        redactor: Redactor,
    ) -> None:
        if not (found := shutil.which(binary)):
            raise DriverError(
                f"this is a Helm package, but the conductor has no program {binary}; "
                "install Helm there, or set [kubernetes_cnf] helm_binary"
            )
        self._binary, self._kubeconfig = os.path.abspath(found), kubeconfig
        self._deadline, self._redactor = deadline, redactor
        self._home = Path(tempfile.mkdtemp(prefix="tacker-k8s-helm-"))
        self.on_tick: Callable[[], object] = do_nothing

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._home, ignore_errors=True)

    def save(self, data: bytes, suffix: str = "") -> Path:
        handle, name = tempfile.mkstemp(suffix, dir=self._home)
        with open(handle, "wb") as file:
            file.write(data)
        return Path(name)

    def pull(self, url: str, name: str, version: str | None) -> Path:
        parts = urlsplit(url)
        repository = {
            "name": "source",
            "url": parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(),
            "username": unquote(parts.username or ""),
            "password": unquote(parts.password or ""),
        }
        self._redactor.add([repository["password"], parts.query])
        listing = self.save(json.dumps({"repositories": [repository]}).encode())
        folder = Path(tempfile.mkdtemp(dir=self._home))
        environment = {
            k: v for k, v in os.environ.items() if k.lower() in _FOR_REPOSITORIES
        }
        environment["HELM_REPOSITORY_CONFIG"] = str(listing)
        self._run(["repo", "update"], environment)
        pinned = [f"--version={version}"] if version else []
        pull = ["pull", f"--destination={folder}", *pinned, "--", f"source/{name}"]
        self._run(pull, environment)
        return next(folder.iterdir())

    def crds(self, chart: Chart) -> bytes:
        return self._run(["show", "crds", "--", str(chart.path)], {})

    def render(self, namespace: str, name: str, chart: Chart) -> Json:
        """Return the release that an install would make, and make nothing."""
        flags = ["--dry-run=server", "--output=json"]
        return dict(json.loads(self._install(namespace, name, chart, flags)))

    def install(self, namespace: str, name: str, chart: Chart, label: str) -> None:
        self._install(namespace, name, chart, [f"--labels={label}"])

    def upgrade(self, namespace: str, name: str, chart: Chart, label: str) -> None:
        flags = ["--reuse-values", f"--labels={label}", *self._value_flags(chart)]
        self._on_release("upgrade", namespace, flags, name, str(chart.path))

    def roll_back(self, namespace: str, name: str, revision: int) -> None:
        self._on_release("rollback", namespace, [], name, str(revision))

    def uninstall(self, namespace: str, name: str) -> None:
        self._on_release("uninstall", namespace, ["--ignore-not-found"], name)

    def _install(
        self, namespace: str, name: str, chart: Chart, flags: list[str]
    ) -> bytes:
        flags = ["--skip-crds", *flags, *self._value_flags(chart)]
        return self._on_release("install", namespace, flags, name, str(chart.path))

    def _value_flags(self, chart: Chart) -> list[str]:
        secrets = (v for k, v in chart.values.items() if helm_values.is_confidential(k))
        self._redactor.add(secrets)
        return [
            f"--set={key}={value}"
            if helm_values.is_typed(key, value)
            else f"--set-file={key}={self.save(value.encode())}"
            for key, value in chart.values.items()
        ]

    def _on_release(
        self, command: str, namespace: str, flags: list[str], *arguments: str
    ) -> bytes:
        kubeconfig = self.save(json.dumps(self._kubeconfig()).encode())
        timeout = f"--timeout={max(round(self._deadline.remaining), 1)}s"
        words = [command, f"--namespace={namespace}", timeout, *flags, "--", *arguments]
        return self._run(words, {"KUBECONFIG": str(kubeconfig)})

    def _run(self, words: list[str], environment: dict[str, str]) -> bytes:
        inherited = {k: v for k, v in os.environ.items() if k in _INHERITED}
        # Helm's own client allows five requests a second.
        own = {"HOME": str(self._home), "TMPDIR": str(self._home), "HELM_QPS": "200"}
        with subprocess.Popen(
            [self._binary, *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self._home,
            env=inherited | own | environment,
            start_new_session=True,
        ) as process:
            try:
                output, errors = self._wait(process, words[0])
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            text = errors.decode(errors="replace")
            text = text[max(text.find("Error: "), 0) :].removeprefix("Error: ")
            raise DriverError(f"helm {words[0]} failed: {self._redactor.clean(text)}")
        return output

    def _wait(
        self, process: "subprocess.Popen[bytes]", command: str
    ) -> tuple[bytes, bytes]:
        overtime = 0.0
        while overtime < _SECONDS_TO_GIVE_UP:
            try:
                return process.communicate(timeout=TICK_SECONDS)
            except subprocess.TimeoutExpired:
                overtime += 0 if self._deadline.remaining else TICK_SECONDS
            self._deadline.stop_if_cancelled()
            self.on_tick()
        raise DriverError(f"helm {command} did not finish within {self._deadline}")
