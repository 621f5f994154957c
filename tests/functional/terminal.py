"""Runs tacker-k8s as an operator at a laptop does: by the REST API and a kubeconfig."""

import contextlib
import io
import json
import os
import pty
import select
import signal
import subprocess
from dataclasses import dataclass

from sandbox.tacker_host import SCRIPTS
from tacker_k8s_driver.cli.main import main
from tests.functional.lab import as_bytes, assert_says


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def exits(self, code, *phrases):
        assert self.code == code, self.out + self.err
        assert_says(self.out + self.err, *phrases)
        return self

    def ok(self, *phrases):
        return self.exits(0, *phrases)

    def fails_in_one_line(self, *phrases):
        assert (self.out, self.err.count("\n")) == ("", 1), self.out + self.err
        return self.exits(1, *phrases)


class Terminal:
    def __init__(self, lab, folder, monkeypatch):
        self.lab, self.folder, self._monkeypatch = lab, folder, monkeypatch
        self.name = lab.namespace
        for name in list(os.environ):
            if name.startswith("OS_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setattr("sys.stdin", io.StringIO())
        self.export(
            OS_AUTH_TYPE="none",
            OS_ENDPOINT=lab.host.vnfm.url,
            KUBECONFIG=lab.cluster.kubeconfig,
            PATH=f"{lab.host.helm.parent}{os.pathsep}{os.environ['PATH']}",
        )

    def export(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def log_in_as(self, vnfm):
        self.export(OS_AUTH_TYPE="admin_token", OS_TOKEN=vnfm.token or "member")

    def __call__(self, *words):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                code = main(list(map(str, words)))
            except SystemExit as usage:
                code = usage.code
        return Done(code, out.getvalue(), err.getvalue())

    def on_it(self, command, *words):
        return self(*command.split(), self.name, *words)

    def write(self, name, *objs):
        """Return a folder of manifests."""
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / "all.yaml").write_bytes(as_bytes(list(objs)))
        return self.folder / name

    def deploy(self, package, *words):
        words += ("--api", "v2") * (self.lab.lcm_api == "v2")
        return self.on_it("deploy", package, "-n", self.lab.namespace, *words)

    def instance(self):
        query = f"/vnflcm/{self.lab.lcm_api}/vnf_instances"
        query += f"?filter=(eq,vnfInstanceName,{self.name})"
        query += "&all_fields" * (self.lab.lcm_api == "v2")
        return next(iter(self.lab.host.vnfm.call("GET", query)), None)

    @contextlib.contextmanager
    def at_a_screen(self, *words):
        screen, terminal = pty.openpty()
        # A shell's background job ignores Ctrl-C, and the command would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with subprocess.Popen(
            [SCRIPTS / "tacker-k8s", *map(str, words)],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
        ) as process:
            os.close(terminal)
            try:
                yield Screen(process, screen)
            finally:
                process.kill()
                os.close(screen)


class Screen:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self.shown = process, descriptor, ""

    def until(self, phrase):
        while phrase not in self.shown:
            assert select.select([self._descriptor], [], [], 90)[0], self.shown
            try:
                self.shown += os.read(self._descriptor, 4096).decode()
            except OSError:
                raise AssertionError(f"it ended with {self.shown}") from None
        return self

    def type(self, text):
        os.write(self._descriptor, text.encode())
        return self
