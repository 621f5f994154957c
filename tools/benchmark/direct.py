"""The peers that need no Tacker: kubectl, Helm, and the floor."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

from benchmark import cases
from benchmark.stage import Timing
from sandbox import programs
from sandbox.api import Api
from tacker_k8s_driver.settings import Settings


def _is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def until_pods(api, namespace, count, besides=None):
    """Watch until there are just that many Pods, all ready, and none so named."""
    pods, listed = {}, False
    for event, pod in api.watch(f"/api/v1/namespaces/{namespace}/pods", mark="LISTED"):
        listed |= event == "LISTED"
        if event == "DELETED":
            del pods[pod["metadata"]["name"]]
        elif pod:
            pods[pod["metadata"]["name"]] = _is_ready(pod)
        if listed and len(pods) == count and all(pods.values()) and besides not in pods:
            return
    raise RuntimeError("the watch ended")


def _concurrently(task, items):
    with ThreadPoolExecutor(Settings.max_concurrency) as pool:
        list(pool.map(task, items))


def clear(api, namespace, package):
    _concurrently(lambda obj: api.delete(obj, namespace), package.objects)
    until_pods(api, namespace, 0)


class _Direct:
    def __init__(self, stage):
        self.stage = stage

    @contextlib.contextmanager
    def timed(self, timings, operation):
        """A program's start-up does not count, and it has no REST operation."""
        with self.stage.stopwatch() as timing:
            yield
        timings[operation] = Timing(own_work=timing.own_work, requests=timing.requests)

    def run(self, program, link, namespace, *arguments):
        target = f"--kubeconfig={link.kubeconfig}", f"--namespace={namespace}"
        subprocess.run(
            [program, *target, *arguments],
            check=True,
            stdout=subprocess.DEVNULL,
            env={"HOME": str(self.stage.directory)},
        )


class Kubectl(_Direct):
    name = cases.KUBECTL

    def _written(self, package, name):
        folder = self.stage.directory / name
        folder.mkdir()
        for number, data in enumerate(package.files):
            (folder / f"{number:02}.yaml").write_bytes(data)
        return folder

    def measure(self, package, link, namespace):
        def kubectl(*arguments):
            self.run(programs.kubectl(), link, namespace, *arguments)

        timings, folder = {}, self._written(package, namespace)
        with self.timed(timings, "instantiate"):
            kubectl("apply", "--server-side", "-f", folder)
            until_pods(Api(link.kubeconfig), namespace, len(package.workloads))
        if package.is_updated:
            folder = self._written(package.next_version, f"{namespace}-next")
            with self.timed(timings, "update"):
                kubectl("apply", "--server-side", "-f", folder)
                kubectl("rollout", "status", f"deployment/{package.updated_workload}")
        clear(self.stage.cluster.api, namespace, package)
        return timings


class Helm(_Direct):
    name = cases.HELM

    def measure(self, package, link, namespace):
        timings, chart = {}, self.stage.directory / f"{namespace}.tgz"
        chart.write_bytes(package.as_chart())
        with self.timed(timings, "instantiate"):
            words = "install", "bench", chart, "--wait"
            self.run(programs.helm(), link, namespace, *words)
        clear(self.stage.cluster.api, namespace, package)
        return timings


class Floor(_Direct):
    """Plain concurrent requests and one watch: the cluster's own time."""

    name = cases.FLOOR

    def measure(self, package, link, namespace):
        timings, direct = {}, self.stage.cluster.api

        @contextlib.contextmanager
        def timed(operation):
            # New connections, as for any peer, but no discovery.
            api = Api(link.kubeconfig, knowing=direct)
            with self.stage.stopwatch() as timing:
                yield api
            # Beside a REST operation, its time to connect counts too.
            seconds = timing.own_work if operation == "instantiate" else timing.total
            timings[operation] = Timing(own_work=seconds)

        for obj in package.objects:
            direct.path_of(obj)
        with timed("instantiate") as api:
            _concurrently(lambda obj: api.create(obj, namespace), package.objects)
            until_pods(api, namespace, len(package.workloads))
        if package.is_scaled:
            with timed("scale") as api:
                api.patch(package.objects[0], {"spec": {"replicas": 2}}, namespace)
                until_pods(api, namespace, 2)
            old = direct.list("v1", "Pod", namespace)[0]
            with timed("heal") as api:
                api.delete(old)
                until_pods(api, namespace, 2, besides=old["metadata"]["name"])
        with timed("terminate") as api:
            clear(api, namespace, package)
        return timings


PEERS = [Kubectl, Helm, Floor]
