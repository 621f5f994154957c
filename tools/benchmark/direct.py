"""The peers that need no Tacker: kubectl, Helm, and the floor."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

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
    def __init__(self, bench):
        self.bench = bench

    def measure(self, package, link, namespace):
        with self.bench.stopwatch() as times:
            self.create(package, link, namespace)
        clear(self.bench.cluster.api, namespace, package)
        return {"own work": times.since_first_request}

    def run(self, *command):
        environment = {"HOME": str(self.bench.directory)}
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)

    def write(self, folder, package):
        folder.mkdir(parents=True)
        for number, data in enumerate(package.files):
            (folder / f"{number:02}.yaml").write_bytes(data)


class Kubectl(_Direct):
    name = "kubectl"

    def create(self, package, link, namespace):
        self.write(folder := self.bench.directory / namespace, package)
        target = f"--kubeconfig={link.kubeconfig}", f"--namespace={namespace}"
        self.run(programs.kubectl(), *target, "apply", "--server-side", "-f", folder)
        until_pods(Api(link.kubeconfig), namespace, len(package.workloads))


class Helm(_Direct):
    name = "Helm"

    def create(self, package, link, namespace):
        chart = self.bench.directory / namespace
        self.write(chart / "templates", package)
        (chart / "Chart.yaml").write_text(
            "{apiVersion: v2, name: bench, version: 1.0.0}"
        )
        target = f"--kubeconfig={link.kubeconfig}", f"--namespace={namespace}"
        self.run(programs.helm(), *target, "install", "bench", chart, "--wait")


class Floor(_Direct):
    """Plain concurrent requests and one watch: the cluster's own time."""

    name = "floor"

    def measure(self, package, link, namespace):
        count, results = len(package.workloads), {}

        def timed(measure, act):
            # New connections, as for any peer, but no discovery.
            api = Api(link.kubeconfig, knowing=self.bench.cluster.api)
            with self.bench.stopwatch() as times:
                act(api)
            results[measure] = (
                times.since_first_request if measure == "own work" else times.total
            )

        def create(api):
            _concurrently(lambda obj: api.create(obj, namespace), package.objects)
            until_pods(api, namespace, count)

        def scale(api):
            api.patch(package.objects[0], {"spec": {"replicas": 2}}, namespace)
            until_pods(api, namespace, 2)

        def heal(api):
            api.delete(old)
            until_pods(api, namespace, 2, besides=old["metadata"]["name"])

        for obj in package.objects:
            self.bench.cluster.api.path_of(obj)
        timed("own work", create)
        if len(package.objects) == 1:
            timed("scale", scale)
            old = self.bench.cluster.api.list("v1", "Pod", namespace)[0]
            timed("heal", heal)
        timed("terminate", lambda api: clear(api, namespace, package))
        return results
