"""A fleet file whose sites are VIMs behind the fault proxy, each with a namespace."""

import contextlib
import copy
import signal
import subprocess

import yaml

from sandbox.proxy import Fault
from sandbox.tacker_host import SCRIPTS
from tests import objects as o
from tests.functional import charts


class Fleet:
    """Edit ``file`` and call it. Site names get a prefix, as tests share a Tacker."""

    def __init__(self, terminal, *sites, **rollout):
        self.terminal, lab = terminal, terminal.lab
        self.name, self.path = lab.namespace, terminal.folder / "fleet.yaml"
        self.labs = {site: lab.another() for site in sites}
        self.proxies = {site: lab.proxy() for site in sites}
        self.file = {
            "cnfs": {},
            "sites": {
                site: {"vim": self.proxies[site].vim, "api": lab.lcm_api}
                | {"namespace": self.labs[site].namespace, "cnfs": {}}
                for site in sites
            },
            "rollout": rollout,
        }
        self.cnfs = self.file["cnfs"]
        # It needs none.
        terminal.export(KUBECONFIG=terminal.folder / "absent")

    def full(self, name):
        return f"{self.name}-{name}"

    def at(self, site):
        return self.file["sites"][site]["cnfs"]

    def app(self, name, image=o.IMAGE, version="1"):
        """Return a package of files, with the variable TEXT."""
        objects = (
            o.config_map(name, text="${TEXT}", of=self.name),
            o.deployment(name, image),
        )
        return self.terminal.write(f"{name}-{version}", *objects).name

    def chart(self, name, *more, version="1.0.0"):
        """Return a chart with the values text and image."""
        settings = o.config_map(name, text="{{ .Values.text }}", of=self.name)
        data = charts.chart(
            settings, charts.web(name), *more, name=name, version=version
        )
        (path := self.terminal.folder / f"{name}-{version}.tgz").write_bytes(data)
        return path.name

    def save(self):
        saved = copy.deepcopy(self.file)
        saved["sites"] = {
            self.full(site): keys for site, keys in saved["sites"].items()
        }
        waves = saved["rollout"].get("waves", [])
        saved["rollout"]["waves"] = [list(map(self.full, wave)) for wave in waves]
        self.path.write_text(
            yaml.safe_dump({"fleet": self.name} | saved, sort_keys=False)
        )
        return self.path

    def __call__(self, command, *words):
        return self.terminal("fleet", command, self.save(), *words)

    def apply(self, *words, code=0):
        """Return each site's outcome."""
        self.last = self("apply", "--yes", "-ojson", *words).exits(code)
        prefix = self.full("")
        return {
            s["site"].removeprefix(prefix): s["outcome"]
            for s in self.last.json["sites"]
        }

    def runs(self, site):
        """Return the image and the text of each CNF there."""
        lab = self.labs[site]
        return {
            (name := one["metadata"]["name"]): (
                one["spec"]["template"]["spec"]["containers"][0]["image"],
                lab.find(o.config_map(name))["data"]["text"],
            )
            for one in lab.all("Deployment", "apps/v1")
        }

    def history(self, name):
        listed = self.terminal("history", self.full(name), "-ojson").ok().json
        return [f"{one['operation']} {one['outcome']}" for one in listed]

    def silence(self, site):
        self.file["rollout"]["connect_timeout"] = 3
        self.proxies[site].rule = lambda _: Fault.LOST_BEFORE

    def forget_requests(self):
        for proxy in self.proxies.values():
            proxy.requests.clear()

    def reached(self):
        return [site for site, proxy in self.proxies.items() if proxy.requests]

    def written(self, site, method):
        """Return the names of the Deployments that got such a request, in order."""
        return [
            r.path.rpartition("/")[2]
            if method != "POST"
            else yaml.safe_load(r.body)["metadata"]["name"]
            for r in self.proxies[site].requests
            if r.is_write and r.method == method and "/deployments" in r.path
        ]


@contextlib.contextmanager
def applying(fleet, *words):
    """Run it in a process of its own, which may be interrupted."""
    # A shell's background job ignores Ctrl-C, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [SCRIPTS / "tacker-k8s", "fleet", "apply", fleet.path, "--yes", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
