"""The peers that are infra drivers, each in a Tacker of its own."""

import os
import re
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmark import cases, direct, idle_driver
from sandbox import programs
from sandbox.processes import wait_for
from sandbox.tacker_host import STOCK_CONDUCTOR, TackerHost
from tacker_k8s_driver.package import packer


class Driver:
    _STATE = sa.text("SELECT operation_state FROM vnf_lcm_op_occs WHERE id = :id")

    def __init__(
        self,
        stage,
        name,
        driver,
        source=None,
        program=STOCK_CONDUCTOR,
        notes_helm=False,
    ):
        """``source`` is a folder with another commit of this driver."""
        self.stage, self.name, cluster = stage, name, stage.cluster
        helm = {} if notes_helm else {"helm_binary": programs.helm()}
        self.host = host = TackerHost(
            stage.fresh_processes(),
            driver=driver,
            program=program,
            mysql=True,
            # A periodic task would count as a part of some peer's operation.
            options={
                "DEFAULT": {"db_synchronization_interval": 24 * 3600},
                "kubernetes_cnf": {"check_interval": 0} | helm,
            },
            entry_points=idle_driver.PLUGIN,
        )
        if source:
            path = host.environment["PYTHONPATH"]
            host.environment["PYTHONPATH"] = f"{source}{os.pathsep}{path}"
        host.use_helm().start()
        host.vnfm = host.vnfm.as_admin()  # 0.2.0 cannot commit a member's update
        login = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
        self.vims = {
            link.name: host.vnfm.register_vim(link.url, default=not index, **login)
            for index, link in enumerate(stage.links.values())
        }
        self._database = sa.create_engine(
            host.database, isolation_level="AUTOCOMMIT"
        ).connect()
        stage.enter_context(self._database)
        self._onboarded = {}

    def onboard(self, package):
        """Return the VNFD id, and the parameters that name the package's contents."""
        if package.name not in self._onboarded:
            csar, params = package.as_csar()
            vnfd_id = self.host.vnfm.onboard(csar, self.host.log)
            self._onboarded[package.name] = vnfd_id, params
        return self._onboarded[package.name]

    def _conductor_processes(self):
        parent = psutil.Process(self.host.processes.running[self.host.conductor].pid)
        return [parent, *parent.children()]

    def cpu_seconds(self):
        """Count user and system time, with that of children that have ended."""
        return sum(sum(p.cpu_times()[:4]) for p in self._conductor_processes())

    def _timed(self, start):
        """Polling the REST API would take a fifth of a core from what is measured."""

        def has_ended():
            state = self._database.scalar(self._STATE, {"id": operation.id})
            return state not in ("STARTING", "PROCESSING")

        cpu = self.cpu_seconds()
        with self.stage.stopwatch() as timing:
            operation = start()
            wait_for(has_ended, self.name, timeout=1800, interval=0.015)
        timing.cpu = self.cpu_seconds() - cpu
        operation.completes()
        return timing

    def measure(self, package, link, namespace):
        vnfd_id, params = self.onboard(package)
        instance = self.host.vnfm.create_instance(vnfd_id)
        params = params | {"namespace": namespace}
        request = {"flavourId": packer.FLAVOUR, "additionalParams": params}
        vim = self.vims[link.name]
        timings = {
            "instantiate": self._timed(lambda: instance.instantiate(request, vim))
        }
        if package.is_scaled:
            aspect = package.workloads[0]
            timings["scale"] = self._timed(lambda: instance.scale("OUT", aspect))
            vnfc = instance.vnfcs()[0]["id"]
            timings["heal"] = self._timed(lambda: instance.heal(vnfc))
        # The built-in driver would take it for a heal.
        if package.is_updated and self.name != cases.BUILT_IN:
            target, vnfc = self.onboard(package.next_version)[0], instance.vnfcs()[0]
            timings["update"] = self._timed(
                lambda: instance.update(vnfc["id"], vnfdId=target)
            )
        timings["terminate"] = self._timed(instance.terminate)
        direct.until_pods(self.stage.cluster.api, namespace, 0)
        return timings

    def query(self, statement):
        return self._database.execute(statement)

    def restart_conductor(self, **environment):
        self.host.kill_conductor(self.host.conductor)
        self.host.start_conductor(self.host.conductor, **environment)

    def mebibytes(self, field="VmRSS"):
        status = Path(f"/proc/{self._conductor_processes()[-1].pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024

    def peak_mebibytes(self):
        return self.mebibytes("VmHWM")


class DriverV2(Driver):
    """Both conductors get the same requests, in the form that Tacker's drivers need."""

    _STATE = sa.text("SELECT operationState FROM VnfLcmOpOccV2 WHERE id = :id")

    def measure(self, package, link, namespace):
        vnfd_id, params = self.onboard(package)
        instance = self.host.vnfm.on("v2").create_instance(vnfd_id)
        cluster = self.stage.cluster
        kind = "HELM.V_3" if package.is_chart else "KUBERNETES.V_1"
        vim = {
            "vimType": f"ETSINFV.{kind}",
            "interfaceInfo": {"endpoint": link.url, "ssl_ca_cert": cluster.api.ca},
            "accessInfo": {"bearer_token": cluster.token},
        }
        request = {
            "flavourId": packer.FLAVOUR,
            "vimConnectionInfo": {"vim": vim},
            "additionalParams": params | {"namespace": namespace},
        }
        timings = {"instantiate": self._timed(lambda: instance.instantiate(request))}
        if package.is_updated:
            target, params = self.onboard(package.next_version)
            params = params | {"vdu_params": [{"vdu_id": package.updated_workload}]}
            timings["change_vnfpkg"] = self._timed(
                lambda: instance.change_vnfpkg(target, params)
            )
        timings["terminate"] = self._timed(instance.terminate)
        direct.until_pods(cluster.api, namespace, 0)
        return timings
