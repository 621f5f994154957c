"""A client of Tacker's VIM, VNF package and VNF LCM REST APIs."""

import json
import re
import time
import uuid

import urllib3

from sandbox.processes import wait_for

# Without Keystone, a caller with no token is a member of the first.
PROJECT, ADMINS_PROJECT = "0123456789abcdef0123456789abcdef", "ad" * 16
ADMIN_TOKEN = "admin"
_SETTLED = {"COMPLETED", "FAILED_TEMP", "FAILED", "ROLLED_BACK"}
_SECONDS_TO_UNLOCK = 10


class Vnfm:
    """``api`` is the version of the VNF LCM API on which it makes instances."""

    def __init__(self, url, token=None, api="v1"):
        self.url, self.token, self.api = url, token, api
        self._pool = urllib3.PoolManager(maxsize=32, retries=False, timeout=120)

    def on(self, api):
        return Vnfm(self.url, self.token, api)

    def as_admin(self):
        return Vnfm(self.url, ADMIN_TOKEN, self.api)

    def as_member_of(self, project):
        return Vnfm(self.url, f"member:{project}", self.api)

    def send(self, method, path, body=None):
        media = "application/zip" if isinstance(body, bytes) else "application/json"
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body)
        # A reused connection may have been to a server that was since restarted.
        headers = {"Content-Type": media, "Connection": "close"}
        headers |= {"X-Auth-Token": self.token} if self.token else {}
        # A v2 conductor holds the lock for a moment after an operation has ended.
        is_v2 = path.startswith("/vnflcm/v2/")
        headers |= {"Version": "2.0.0"} if is_v2 else {}
        end = time.monotonic() + _SECONDS_TO_UNLOCK * is_v2
        while True:
            response = self._pool.request(
                method, self.url + path, body, headers=headers
            )
            if response.status != 409 or time.monotonic() > end:
                break
            time.sleep(0.05)
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {response.status} {response.data}")
        return response

    def call(self, method, path, body=None):
        return self.send(method, path, body).json()

    def register_vim(self, url, *, default=False, extra=None, name=None, **credentials):
        vim = {
            "name": name or f"k8s-{uuid.uuid4()}",
            "type": "kubernetes",
            "auth_url": url,
            "is_default": default,
            "vim_project": {"name": "default"},
            "auth_cred": credentials,
            "extra": extra or {},
        }
        return self.call("POST", "/v1.0/vims", {"vim": vim})["vim"]["id"]

    def onboard(self, csar, read_log=str):
        """Upload a zipped package, and return its VNFD's id."""
        packages = "/vnfpkgm/v1/vnf_packages"
        path = f"{packages}/{self.call('POST', packages, {})['id']}"
        self.send("PUT", f"{path}/package_content", csar)

        def settled():
            package = self.call("GET", path)
            return package["onboardingState"] in ("ONBOARDED", "CREATED") and package

        package = wait_for(settled, "onboarding", timeout=180)
        if package["onboardingState"] != "ONBOARDED":
            # The API gives no reason; only the conductor's log does.
            logged = re.findall(r"rpc\.server ([\w.]+: .*(?:\n.*){0,3})", read_log())
            raise RuntimeError(f"Tacker refused the package: {''.join(logged[-1:])}")
        return package["vnfdId"]

    def packages(self, *vnfd_ids):
        query = "/vnfpkgm/v1/vnf_packages?filter=(eq,vnfdId,{})"
        return [self.call("GET", query.format(vnfd_id))[0] for vnfd_id in vnfd_ids]

    def disable_package(self, package):
        path = f"/vnfpkgm/v1/vnf_packages/{package['id']}"
        self.send("PATCH", path, {"operationalState": "DISABLED"})
        return path

    def remove_package(self, package):
        self.send("DELETE", self.disable_package(package))

    def create_instance(self, vnfd_id, **fields):
        body = {"vnfdId": vnfd_id, "vnfInstanceName": f"cnf-{uuid.uuid4()}", **fields}
        made = self.call("POST", f"/vnflcm/{self.api}/vnf_instances", body)
        return (Instance if self.api == "v1" else InstanceV2)(self, made["id"])


class Instance:
    """Each operation is started and returned, not waited for."""

    def __init__(self, vnfm, instance_id):
        self.vnfm, self.id = vnfm, instance_id
        self.path = f"/vnflcm/{vnfm.api}/vnf_instances/{instance_id}"

    def show(self):
        return self.vnfm.call("GET", self.path)

    def vnfcs(self):
        return self.show()["instantiatedVnfInfo"].get("vnfcResourceInfo", [])

    def scale_levels(self):
        status = self.show()["instantiatedVnfInfo"].get("scaleStatus", [])
        return {entry["aspectId"]: entry["scaleLevel"] for entry in status}

    def start(self, action, body, method="POST"):
        path = f"{self.path}/{action}".rstrip("/")
        location = self.vnfm.send(method, path, body).headers["Location"]
        return Operation(self.vnfm, location.rpartition("/")[2])

    def instantiate(self, request, vim=None):
        if vim:
            link = {"id": str(uuid.uuid4()), "vimId": vim, "vimType": "kubernetes"}
            request = {**request, "vimConnectionInfo": [link]}
        return self.start("instantiate", request)

    def terminate(self, **body):
        return self.start("terminate", {"terminationType": "FORCEFUL", **body})

    def scale(self, direction, aspect, steps=1, **body):
        request = {"type": f"SCALE_{direction}", "aspectId": aspect, **body}
        return self.start("scale", {**request, "numberOfSteps": steps})

    def heal(self, *vnfc_ids, **body):
        return self.start(
            "heal", body | ({"vnfcInstanceId": vnfc_ids} if vnfc_ids else {})
        )

    def update(self, *vnfc_ids, **update):
        return self.heal(*vnfc_ids, additionalParams={"update": update})

    def params(self):
        return self.show()["instantiatedVnfInfo"]["additionalParams"]

    def revisions(self):
        return self.params().get("tacker-k8s-driver/revisions", [])


class InstanceV2(Instance):
    def vnfcs(self):
        """Each has the id that a heal takes."""
        info = self.show()["instantiatedVnfInfo"]
        ids = {one["vnfcResourceInfoId"]: one["id"] for one in info.get("vnfcInfo", [])}
        return [v | {"id": ids[v["id"]]} for v in info.get("vnfcResourceInfo", [])]

    def params(self):
        metadata = self.show()["instantiatedVnfInfo"]["metadata"]
        return metadata["tacker-k8s-driver/params"]

    def instantiate(self, request, vim=None):
        if vim:
            link = {"vimId": vim, "vimType": "ETSINFV.KUBERNETES.V_1"}
            request = {**request, "vimConnectionInfo": {"vim": link}}
        return self.start("instantiate", request)

    def change_vnfpkg(self, vnfd_id, params=None, **body):
        needed = {"upgrade_type": "RollingUpdate", "vdu_params": []}
        params = needed | {"lcm-kubernetes-def-files": ["auto"]} | (params or {})
        return self.start(
            "change_vnfpkg", {"vnfdId": vnfd_id, "additionalParams": params, **body}
        )

    def modify(self, **body):
        return self.start("", body, "PATCH")

    def update(self, *vnfc_ids, **update):
        if "vnfdId" in update:
            return self.change_vnfpkg(update["vnfdId"], {"update": update})
        return super().update(*vnfc_ids, **update)


class Operation:
    def __init__(self, vnfm, operation_id):
        self.vnfm, self.id = vnfm, operation_id
        self.path = f"/vnflcm/{vnfm.api}/vnf_lcm_op_occs/{operation_id}"
        self.state = self.error = None

    def refresh(self):
        shown = self.vnfm.call("GET", self.path)
        self.state = shown["operationState"]
        self.error = (shown.get("error") or {}).get("detail")
        return self.state

    def wait(self, timeout=300):
        def is_settled():
            return self.refresh() in _SETTLED

        # To show an operation, Tacker loads its whole instance.
        wait_for(is_settled, "the operation", timeout, first_interval=0.3)
        return self

    def expect(self, state):
        if self.wait().state != state:
            raise AssertionError(f"{self.state}, not {state}: {self.error}")
        return self

    def completes(self):
        return self.expect("COMPLETED")

    def fails(self):
        """Return error.detail."""
        return self.expect("FAILED_TEMP").error

    def _resume(self, action):
        self.vnfm.send("POST", f"{self.path}/{action}")
        # The old FAILED_TEMP shows until a conductor takes the call. If it seems
        # never to leave, the new attempt failed between two looks.
        deadline = time.monotonic() + 8
        while self.refresh() == "FAILED_TEMP" and time.monotonic() < deadline:
            time.sleep(0.01)
        return self

    def retry(self):
        return self._resume("retry")

    def rollback(self):
        return self._resume("rollback")

    def cancel(self):
        self.vnfm.send("POST", f"{self.path}/cancel", {"cancelMode": "FORCEFUL"})
        return self

    def fails_for_good(self):
        """Return error.detail, and free the instance for the next operation."""
        detail = self.fails()
        self.mark_failed()
        return detail

    def mark_failed(self):
        self.vnfm.send("POST", f"{self.path}/fail")
