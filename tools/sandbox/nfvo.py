"""As much of an external NFVO as Tacker's v2 API asks for: packages and grants."""

import json
import uuid

from tacker_k8s_driver.package import packer

_PACKAGES = "/vnfpkgm/v2/onboarded_vnf_packages/"


class Nfvo:
    """Give ``respond`` to a server. Each grant of an instantiate names ``vim``."""

    def __init__(self, vim):
        self.vim, self.packages, self.grants = vim, {}, []

    @staticmethod
    def options(url, cache):
        """Return the section [v2_nfvo] of tacker.conf."""
        return {
            "use_external_nfvo": True,
            "use_client_secret_basic": True,
            "endpoint": url,
            "token_endpoint": f"{url}/token",
            "client_id": "tacker",
            "client_password": "unchecked",
            "vnf_package_cache_dir": cache,
        }

    def _grant(self, request):
        self.grants.append(request)
        grant = {key: request[key] for key in ("vnfInstanceId", "vnfLcmOpOccId")}
        if request["operation"] == "INSTANTIATE":
            grant["vimConnectionInfo"] = {"granted": self.vim}
        return grant | {"id": str(uuid.uuid4())}

    def respond(self, handler):
        if handler.path == "/token":
            return json.dumps({"access_token": "any"}).encode()
        if handler.path == "/grant/v1/grants":
            handler.status = 201
            return json.dumps(self._grant(json.loads(handler.body))).encode()
        vnfd_id, _, part = handler.path.removeprefix(_PACKAGES).partition("/")
        if vnfd_id not in self.packages:
            return None
        version, files = self.packages[vnfd_id]
        if part:
            handler.extra = {"Content-Type": "application/zip"}
            if part == "vnfd":
                files = {p: d for p, d in files.items() if not p.startswith("Files/")}
            return packer.zipped(files)
        info = dict.fromkeys(("vnfProvider", "vnfProductName"), "external")
        info |= dict.fromkeys(("vnfSoftwareVersion", "vnfdVersion"), version)
        info |= {"id": vnfd_id, "vnfdId": vnfd_id, "operationalState": "ENABLED"}
        return json.dumps(info).encode()
