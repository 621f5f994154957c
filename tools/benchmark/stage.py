"""The cluster, the links to it, and the clock that every peer is timed by."""

import contextlib
import itertools
import json
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sandbox.clusters import SandboxCluster
from sandbox.processes import Processes, free_port, listens, python_module, wait_for

POD_START_SECONDS = 1
LOOPBACK, FAR = "loopback", "30 ms"


@dataclass
class Link:
    name: str
    url: str
    kubeconfig: Path


@dataclass
class Timing:
    """What one operation took. A peer leaves out what it has none of."""

    total: float | None = None
    # From the first request that the API server saw.
    own_work: float | None = None
    requests: int | None = None
    writes: int | None = None
    cpu: float | None = None


def _is_write(event):
    reads = event["verb"] in ("get", "list", "watch")
    return not reads and "dryRun=" not in event["requestURI"]


def _arrival(event):
    return datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp()


class Stage(contextlib.ExitStack):
    def start(self):
        processes = self.fresh_processes()
        self.directory = processes.directory
        self.cluster = cluster = SandboxCluster(
            processes, start_delay=POD_START_SECONDS
        )
        port = free_port()
        processes.start(
            "link", python_module("sandbox.relay", port, cluster.port, 0.030)
        )
        processes.wait_until_up("link", lambda: listens(port))
        self.links = {
            name: Link(name, url, cluster.write_kubeconfig(name, url, cluster.token))
            for name, url in (
                (LOOPBACK, cluster.url),
                (FAR, f"https://127.0.0.1:{port}"),
            )
        }
        self._numbers = itertools.count()

    def fresh_processes(self):
        return self.enter_context(Processes())

    def new_namespace(self):
        name, api = f"run-{next(self._numbers)}", self.cluster.api
        api.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        )
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        wait_for(lambda: api.answers(account), "the default account")
        time.sleep(0.3)  # lets the controllers finish with the run before
        return name

    @contextlib.contextmanager
    def stopwatch(self):
        """The API server's audit log tells when a peer's first request came."""
        timing = Timing()
        with (self.directory / "audit.json").open() as audit:
            audit.seek(0, 2)
            began = time.time()
            yield timing
            ended = time.time()
            events = [json.loads(line) for line in audit if line[0] + line[-1] == "{\n"]
        seen = {e["auditID"]: e for e in events if began <= _arrival(e) <= ended}
        timing.total = ended - began
        if seen:
            timing.own_work = ended - min(map(_arrival, seen.values()))
            timing.requests = len(seen)
            timing.writes = sum(map(_is_write, seen.values()))
