"""What the checks cost on a quiet fleet, a tenth of which is on silent clusters."""

import json
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import sqlalchemy as sa

from benchmark import fleet, packages, report
from benchmark.stage import FAR
from benchmark.through_tacker import Driver
from sandbox.proxy import Fault, FaultProxy
from sandbox.tacker_host import OUR_CONDUCTOR, OUR_DRIVER
from tacker_k8s_driver.package import packer

SIZES, _ROUNDS = (50, 500), 10
# Less than the conductor's own limit, so that the interval sets the pace.
_CHECKS_IN_A_SECOND, _LEAST_INTERVAL = 8, 15
_CHECKED = sa.text("SELECT vnf_instance_id, checked FROM tacker_k8s_checks")


class _Fleet:
    """Half of it is on each API, and every fifth instance is a chart."""

    def __init__(self, stage):
        self.stage, cluster = stage, stage.cluster
        self.driver = Driver(
            stage, "checks", OUR_DRIVER, program=OUR_CONDUCTOR, notes_helm=True
        )
        self.host, self.sound, self.size = self.driver.host, set(), 0
        self._proxy = stage.enter_context(FaultProxy(cluster))
        login = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
        self._silent = [
            self.host.vnfm.register_vim(self._proxy.url, **login) for _ in "ab"
        ]
        files = packages.generated("files", packages.mixed(fleet.OBJECTS))
        self._files = self.driver.onboard(files)
        self._chart = self.driver.onboard(replace(files, name="chart", is_chart=True))

    def _instantiate(self, number):
        vnfd_id, params = self._files if number % 5 else self._chart
        params = params | {"namespace": self.stage.new_namespace()}
        instance = self.host.vnfm.on(f"v{1 + number % 2}").create_instance(vnfd_id)
        if number % 20 < len(self._silent):
            vim = self._silent[number % 20]
        else:
            vim = self.driver.vims[FAR]
            self.sound.add(instance.id)
        request = {"flavourId": packer.FLAVOUR, "additionalParams": params}
        instance.instantiate(request, vim).completes()

    def grow_to(self, size):
        self.driver.restart_conductor()
        self._proxy.lift()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._instantiate, range(self.size, size)))
        self.size, self._proxy.rule = size, lambda _: Fault.NEVER_ANSWERED

    def _rounds(self):
        """Yield each instance's times of checks, whenever all have had one more."""
        times, number = defaultdict(list), 0
        while True:
            time.sleep(1)
            for instance_id, checked in self.driver.query(_CHECKED):
                if checked and checked not in times[instance_id]:
                    times[instance_id].append(checked)
            if sum(map(len, times.values())) >= (number + 1) * self.size:
                number += 1
                yield times

    def _status_seconds(self):
        environment = fleet.environment(self.driver, KUBECONFIG="/dev/null")
        arguments = "status", "--all", "-ojson"
        timing, shown = fleet.timed(self.stage, environment, *arguments)
        well = {line["id"] for line in json.loads(shown) if not line["needsAttention"]}
        if well != self.sound:
            raise RuntimeError(f"{len(well)} instances are well, not {len(self.sound)}")
        return timing.total

    def measure(self):
        driver, helm_calls = self.driver, self.host.helm_script.with_suffix(".calls")
        interval = max(self.size // _CHECKS_IN_A_SECOND, _LEAST_INTERVAL)
        # Tacker's synchronization of VNFCs has a timer of its own, and is no check.
        driver.restart_conductor(
            OS_KUBERNETES_CNF__CHECK_INTERVAL=interval,
            OS_KUBERNETES_CNF__SYNC_TIMEOUT=0,
        )
        rounds, cpu, memory = self._rounds(), [], []
        for _ in range(3):  # until every result is stored, and every alarm raised
            done = sum(map(len, next(rounds).values()))
        helm_before = helm_calls.read_text().count("\n")
        with self.stage.stopwatch() as timing:
            for _ in range(_ROUNDS):
                before, done_before = driver.cpu_seconds(), done
                times = next(rounds)
                done = sum(map(len, times.values()))
                cpu.append(
                    1000 * (driver.cpu_seconds() - before) / (done - done_before)
                )
                memory.append(driver.mebibytes())
        gaps = [b - a for one in self.sound for a, b in pairwise(times[one][2:])]
        status = statistics.median(self._status_seconds() for _ in range(3))
        return {
            "check_interval, s": str(interval),
            "CPU for a check, ms": f"{statistics.mean(cpu):.0f}",
            "In the dearest round, ms": f"{max(cpu):.0f}",
            "Requests for a check": str(timing.requests // _ROUNDS // len(self.sound)),
            "Writes to a cluster": str(timing.writes),
            "Runs of helm": str(helm_calls.read_text().count("\n") - helm_before),
            "Memory after round 1, MiB": f"{memory[0]:.0f}",
            f"Memory after round {_ROUNDS}, MiB": f"{memory[-1]:.0f}",
            "Longest gap, in intervals": f"{max(gaps) / interval:.2f}",
            "status --all, s": f"{status:.2f}",
        }


def table(stage, sizes):
    grown, columns = _Fleet(stage), []
    for size in sizes:
        print(f"Making {size} instances", file=sys.stderr)
        grown.grow_to(size)
        columns.append(grown.measure())
        print(columns[-1], file=sys.stderr)
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    return report.table(("Instances", *map(str, sizes)), rows)
