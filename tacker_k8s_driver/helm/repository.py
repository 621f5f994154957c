"""Has helm pull a chart from a repository or an OCI registry."""

import base64
import json
import os
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from tacker_k8s_driver.deadline import Deadline
from tacker_k8s_driver.helm.process import HelmFailed, Workspace

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
_CA_FILE = "ca.crt"


@dataclass(frozen=True)
class Login:
    username: str = ""
    password: str = field(default="", repr=False)
    # With none, the host's CAs are trusted.
    ca: bytes = b""

    @classmethod
    def in_url(cls, url: str) -> Self:
        address = urlsplit(url)
        return cls(unquote(address.username or ""), unquote(address.password or ""))

    @property
    def basic(self) -> str:
        pair = f"{self.username}:{self.password}"
        return base64.b64encode(pair.encode(errors="replace")).decode()


@dataclass
class Pull:
    """Credentials reach helm in memory, and never on its command line."""

    workspace: Workspace
    deadline: Deadline
    login: Login

    def __post_init__(self) -> None:
        self._environment = {
            k: v for k, v in os.environ.items() if k.lower() in _PROXY_VARIABLES
        }
        (self.workspace.home / _CA_FILE).write_bytes(self.login.ca)

    def chart(self, url: str, name: str, version: str | None) -> bytes:
        address = urlsplit(url)
        address = address._replace(netloc=address.netloc.rpartition("@")[2])
        flags = [f"--version={version}"] if version else []
        if self.login.ca:
            flags.append(f"--ca-file={_CA_FILE}")
        if address.scheme == "oci":
            self._log_in(address.netloc)
            chart = f"oci://{address.netloc}{address.path.rstrip('/')}/{name}"
        else:
            self._fetch_index(address.geturl())
            chart = f"source/{name}"
        self._run("pull", *flags, "--", chart)
        return self.workspace.written_chart()

    def _run(self, *words: str) -> bytes:
        return self.workspace.run([*words], self._environment, self.deadline.remaining)

    def _configure(self, variable: str, content: object) -> None:
        self._environment[variable] = self.workspace.in_memory(json.dumps(content))

    def _log_in(self, registry: str) -> None:
        if self.login.username or self.login.password:
            auths = {registry: {"auth": self.login.basic}}
            self._configure("HELM_REGISTRY_CONFIG", {"auths": auths})

    def _fetch_index(self, url: str) -> None:
        login = self.login
        entry = {"name": "source", "url": url, "caFile": _CA_FILE if login.ca else ""}
        entry |= {"username": login.username, "password": login.password}
        self._configure("HELM_REPOSITORY_CONFIG", {"repositories": [entry]})
        # Helm prints the cause among its progress, and before 3.18 even exits with 0.
        try:
            printed = self._run("repo", "update").decode(errors="replace")
        except HelmFailed as failure:
            if failure.said is None:
                raise
            raise HelmFailed(_cause(failure.printed) or failure.said) from None
        if cause := _cause(printed):
            raise HelmFailed(cause)


def _cause(printed: str) -> str:
    """Helm indents it below the line that names the repository."""
    return " ".join(line for line in printed.splitlines() if line.startswith("\t"))
