"""Times ``tacker-k8s fleet apply`` beside a loop of ``helm upgrade --wait``."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import yaml

from benchmark import cases, direct, fleet, packages
from benchmark.stage import FAR, Timing
from sandbox import programs

SITES, AT_ONCE, OBJECTS = 50, 10, 100
ROLLOUT, NOTHING_TO_DO = "rollout", "apply, nothing to do"


def _charts(stage):
    first = packages.generated("rolled", packages.mixed(OBJECTS))
    for number, package in enumerate((first, first.next_version)):
        (path := stage.directory / f"rolled-{number}.tgz").write_bytes(
            package.as_chart()
        )
        yield path


class _ByHelm:
    def __init__(self, stage):
        self._stage, self._sites = stage, [stage.new_namespace() for _ in range(SITES)]

    def roll(self, chart):
        def upgrade(site):
            words = (
                "upgrade",
                "bench",
                chart,
                "--install",
                "--wait",
                f"--set=site={site}",
            )
            helm.run(programs.helm(), self._stage.links[FAR], site, *words)

        helm = direct.Helm(self._stage)
        with self._stage.stopwatch() as timing, ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(upgrade, self._sites))
        return Timing(total=timing.total, requests=timing.requests)


class _ByFleet:
    """Each site has two small CNFs beside the chart, which makes 150 instances."""

    def __init__(self, stage, driver):
        path = f"{programs.helm().parent}{os.pathsep}{os.environ['PATH']}"
        self._stage = stage
        self._variables = fleet.environment(driver, KUBECONFIG=os.devnull, PATH=path)
        small = {"apiVersion": "v1", "kind": "ConfigMap"}
        self._file = {"fleet": "bench", "cnfs": {}, "rollout": {"parallel": AT_ONCE}}
        for name in ("one", "other"):
            manifest = yaml.safe_dump(small | {"metadata": {"name": name}})
            (stage.directory / f"{name}.yaml").write_text(manifest)
            self._file["cnfs"][name] = {"package": f"{name}.yaml"}
        self._file["sites"] = {
            site: {"vim": driver.vims[FAR], "namespace": site}
            | {"cnfs": {"rolled": {"set": {"site": site}}}}
            for site in (stage.new_namespace() for _ in range(SITES))
        }

    def roll(self, chart, expected="changed"):
        self._file["cnfs"]["rolled"] = {"package": chart.name}
        (path := self._stage.directory / "fleet.yaml").write_text(
            yaml.safe_dump(self._file)
        )
        words = "fleet", "apply", path, "--yes", "-ojson"
        timing, shown = fleet.timed(self._stage, self._variables, *words)
        outcomes = {site["outcome"] for site in json.loads(shown)["sites"]}
        if outcomes != {expected}:
            raise RuntimeError(f"the sites are {outcomes}, and not {expected}")
        return timing


def measure(stage, driver, rounds):
    """Yield each peer's name and timings, round by round."""
    charts = list(_charts(stage))
    peers = {cases.OURS: _ByFleet(stage, driver), cases.HELM: _ByHelm(stage)}
    for peer in peers.values():
        peer.roll(charts[0])
    for number in range(1, rounds + 1):
        chart = charts[number % 2]
        for name in sorted(peers, reverse=bool(number % 2)):
            yield name, {ROLLOUT: peers[name].roll(chart)}
        yield cases.OURS, {NOTHING_TO_DO: peers[cases.OURS].roll(chart, "unchanged")}
