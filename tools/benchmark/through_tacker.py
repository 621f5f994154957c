"""The peers that are infra drivers, each in a Tacker of its own."""

import re
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmark import direct, idle_driver
from sandbox.processes import wait_for
from sandbox.tacker_host import TackerHost
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.request import FILES

_STATE = sa.text("SELECT operation_state FROM vnf_lcm_op_occs WHERE id = :id")


class Driver:
    def __init__(self, bench, name, driver):
        self.bench, self.name, cluster = bench, name, bench.cluster
        self.host = host = TackerHost(
            bench.fresh_processes(),
            driver=driver,
            mysql=True,
            entry_points=idle_driver.PLUGIN,
        ).start()
        login = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
        self._vims = {
            link.name: host.vnfm.register_vim(link.url, default=not index, **login)
            for index, link in enumerate(bench.links)
        }
        self._database = sa.create_engine(
            host.database, isolation_level="AUTOCOMMIT"
        ).connect()
        bench.enter_context(self._database)
        self._onboarded = {}

    def _onboard(self, package):
        if package.name not in self._onboarded:
            artifacts = {
                f"{packer.FOLDER}/{n:02}.yaml": d for n, d in enumerate(package.files)
            }
            vdus = [
                packer.Workload(name, 1)
                for name in package.workloads * package.has_vdus
            ]
            files, _ = packer.package_files(package.name, artifacts, vdus)
            self._onboarded[package.name] = (
                self.host.vnfm.onboard(packer.zipped(files)),
                list(artifacts),
            )
        return self._onboarded[package.name]

    def _timed(self, start):
        """Polling the REST API would take a fifth of a core from what is measured."""

        def has_ended():
            state = self._database.scalar(_STATE, {"id": operation.id})
            return state not in ("STARTING", "PROCESSING")

        with self.bench.stopwatch() as times:
            operation = start()
            wait_for(has_ended, self.name, timeout=900, interval=0.015)
        operation.completes()
        return times

    def measure(self, package, link, namespace):
        vnfd_id, files = self._onboard(package)
        instance = self.host.vnfm.create_instance(vnfd_id)
        params = {FILES: files, "namespace": namespace}
        request = {"flavourId": packer.FLAVOUR, "additionalParams": params}
        times = self._timed(
            lambda: instance.instantiate(request, self._vims[link.name])
        )
        results = {"instantiate": times.total}
        if times.requests:
            results |= {
                "own work": times.since_first_request,
                "requests": times.requests,
            }
        if len(package.objects) == 1:
            aspect = package.workloads[0]
            results["scale"] = self._timed(lambda: instance.scale("OUT", aspect)).total
            vnfc = instance.vnfcs()[0]["id"]
            results["heal"] = self._timed(lambda: instance.heal(vnfc)).total
        results["terminate"] = self._timed(instance.terminate).total
        direct.until_pods(self.bench.cluster.api, namespace, 0)
        return results

    def restart_conductor(self):
        self.host.kill_conductor(self.host.conductor)
        self.host.start_conductor(self.host.conductor)

    def peak_mebibytes(self):
        parent = psutil.Process(self.host.processes.running[self.host.conductor].pid)
        statuses = (
            Path(f"/proc/{p.pid}/status").read_text()
            for p in parent.children() or [parent]
        )
        return (
            max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)
            / 1024
        )
