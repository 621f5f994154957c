"""Stands in for a kubelet: reports Pod statuses and runs no container."""

import contextlib
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import urllib3

from sandbox import fates
from sandbox.api import Api, Refused, unless_status

NAME = "simulated"
# The label and the taint of any further node.
SPARE = "sandbox.example.org/spare"
RECHECK_SECONDS = 0.25
_FAULTS = (Refused, urllib3.exceptions.HTTPError)
_addresses = (f"10.244.{n // 250 % 250}.{n % 250 + 1}" for n in itertools.count())


def _mounted(pod):
    for volume in pod["spec"].get("volumes", []):
        for kind, field in (("ConfigMap", "configMap"), ("Secret", "secret")):
            if (source := volume.get(field)) and not source.get("optional"):
                yield kind, source.get("name") or source["secretName"]


def _in_environment(container):
    sources = [entry.get("valueFrom", {}) for entry in container.get("env", [])]
    for source in sources + container.get("envFrom", []):
        for field, target in source.items():
            for kind in ("ConfigMap", "Secret"):
                if field.lower().startswith(kind.lower()) and not target.get(
                    "optional"
                ):
                    yield kind, target["name"]


class SimulatedPod:
    def __init__(self, api, pod, start_delay):
        self.api, self.pod = api, pod
        self.namespace = pod["metadata"]["namespace"]
        self.due = self.started = time.monotonic() + start_delay
        self.stop_asked = self.reported = None
        self.address = next(_addresses)
        self.crashes = {}
        self.mount_failures = 0

    def update(self, pod):
        self.pod = pod
        if "deletionTimestamp" in pod["metadata"]:
            self.stop_asked = self.stop_asked or time.monotonic()
            linger = max(fates.seconds(c, "linger") for c in pod["spec"]["containers"])
            grace = pod["metadata"].get("deletionGracePeriodSeconds", 0)
            self.due = self.stop_asked + min(linger, grace)

    def step(self):
        """Report the present status, and return whether to look again."""
        same_pod = {"uid": self.pod["metadata"]["uid"]}
        if self.stop_asked:
            meta = self.pod["metadata"]
            # A deletion that is refused halfway leaves a grace period of 0 too.
            if meta.get("deletionGracePeriodSeconds") or not meta.get("finalizers"):
                self.api.delete(self.pod, gracePeriodSeconds=0, preconditions=same_pod)
            return False
        status, changing = self._status()
        if status != self.reported:
            stamped = [
                c | {"lastTransitionTime": fates.now()} for c in status["conditions"]
            ]
            change = {"metadata": same_pod, "status": status | {"conditions": stamped}}
            self.api.patch(self.pod, change, subresource="/status")
            self.reported = status
        return changing

    def _absent(self, references):
        for kind, name in references:
            if not self.api.answers(self.api.path("v1", kind, self.namespace, name)):
                return f'{kind.lower()} "{name}" not found'
        return None

    def _app_is_ready(self, app):
        pods = self.api.list("v1", "Pod", self.namespace, labelSelector=f"app={app}")
        statuses = (s for p in pods for s in p["status"].get("containerStatuses", []))
        return any(status["ready"] for status in statuses)

    def _report_failed_mount(self, cause):
        meta = self.pod["metadata"]
        self.mount_failures += 1
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{meta['uid']}.mount"},
            "involvedObject": {"kind": "Pod"}
            | {key: meta[key] for key in ("namespace", "name", "uid")},
            "type": "Warning",
            "reason": "FailedMount",
            "message": f"MountVolume.SetUp failed for volume : {cause}",
            "count": self.mount_failures,
        }
        if self.mount_failures == 1:
            self.api.create(event, self.namespace)
        else:
            self.api.patch(event, event, self.namespace)

    def _container(self, container, *, finishes):
        if cause := self._absent(_in_environment(container)):
            return fates.waiting("CreateContainerConfigError", cause), True
        status, changing = fates.container_status(
            container,
            time.monotonic() - self.started,
            restarts=self.pod["spec"]["restartPolicy"] != "Never",
            finishes=finishes,
            app_is_ready=self._app_is_ready,
            crashes=self.crashes.get(container["name"], 0),
        )
        self.crashes[container["name"]] = status.get("restartCount", 0)
        return status, changing

    def _status(self):
        spec = self.pod["spec"]
        held, changing = None, False
        if cause := self._absent(_mounted(self.pod)):
            self._report_failed_mount(cause)
            held, changing = fates.waiting("ContainerCreating"), True
        statuses = {"initContainers": [], "containers": []}
        for group, found in statuses.items():
            for container in spec.get(group, []):
                sidecar = container.get("restartPolicy") == "Always"
                initial = group == "initContainers" and not sidecar
                finishes = initial or spec["restartPolicy"] != "Always"
                status = held
                if not held:
                    status, more = self._container(container, finishes=finishes)
                    changing |= more
                if initial and not held and _exit_code(status) != 0:
                    held = fates.waiting("PodInitializing")
                identity = {key: container[key] for key in ("name", "image")}
                fixed = {"imageID": "", "ready": False, "restartCount": 0}
                found.append(identity | fixed | status)
        ready = str(all(status["ready"] for status in statuses["containers"]))
        conditions = {"PodScheduled": "True", "ContainersReady": ready, "Ready": ready}
        return {
            "phase": _phase(**statuses),
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "conditions": [{"type": k, "status": v} for k, v in conditions.items()],
            "initContainerStatuses": statuses["initContainers"],
            "containerStatuses": statuses["containers"],
        }, changing


def _exit_code(status):
    return status["state"].get("terminated", {}).get("exitCode")


def _phase(initContainers, containers):
    if any(map(_exit_code, initContainers + containers)):
        return "Failed"
    if all(_exit_code(status) == 0 for status in containers):
        return "Succeeded"
    began = all("waiting" not in s["state"] or "lastState" in s for s in containers)
    return "Running" if began else "Pending"


def _register(api, name):
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    labels["kubernetes.io/arch"] = "amd64"
    taints = []
    if name != NAME:
        labels[SPARE] = "true"
        taints.append({"key": SPARE, "effect": "NoSchedule"})
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints},
    }
    with unless_status(409):  # it is back from the dead
        api.create(node)
    room = {"cpu": "10000", "memory": "10000Gi", "pods": "10000"}
    room["ephemeral-storage"] = "10000Gi"
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": fates.now()}
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    api.patch(node, {"status": status}, subresource="/status")
    api.patch(node, {"spec": {"taints": taints}})


def _lease(name):
    # A node controller that has once seen it with no renewTime notices no renewal.
    renewed = fates.now().replace("Z", ".000000Z")
    spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renewed}
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "namespace": "kube-node-lease"},
        "spec": spec,
    }


def _renew_lease(api, name):
    while True:
        lease = _lease(name)
        with contextlib.suppress(*_FAULTS):
            if api.find(lease):
                api.patch(lease, lease)
            else:
                api.create(lease)
        time.sleep(5)


def _step_due_pods(pods):
    busy = set()

    def step(pod):
        try:
            again = pod.step()
        except _FAULTS as fault:
            again = getattr(fault, "status", None) not in (404, 409)
        if again:
            pod.due = pod.due or time.monotonic() + RECHECK_SECONDS
        busy.discard(pod)

    with ThreadPoolExecutor(8) as workers:
        while True:
            for pod in list(pods.values()):
                if pod.due and pod.due <= time.monotonic() and pod not in busy:
                    pod.due = None
                    busy.add(pod)
                    workers.submit(step, pod)
            time.sleep(0.01)


def main(kubeconfig, start_delay, name=NAME):
    api, pods = Api(kubeconfig), {}
    _register(api, name)
    threading.Thread(target=_renew_lease, args=[api, name], daemon=True).start()
    threading.Thread(target=_step_due_pods, args=[pods], daemon=True).start()
    here = f"spec.nodeName={name}"
    for event, pod in api.watch_forever("/api/v1/pods", fieldSelector=here):
        uid = pod["metadata"]["uid"]
        if event == "DELETED":
            pods.pop(uid, None)
            continue
        if uid not in pods:
            pods[uid] = SimulatedPod(api, pod, float(start_delay))
        pods[uid].update(pod)


if __name__ == "__main__":
    main(*sys.argv[1:])
