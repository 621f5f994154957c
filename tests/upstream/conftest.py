"""The surroundings that Tacker's own tests expect of a DevStack, from the sandbox."""

import functools
import os
import sys
import types
import unittest

import pytest
import yaml

from sandbox.clusters import SandboxCluster
from sandbox.processes import Processes
from sandbox.tacker_host import OUR_CONDUCTOR, STOCK_CONDUCTOR, TackerHost
from tests import shared

_SAMPLES = "functional/sol_kubernetes_v2/"
_KEYSTONE_KEYS = "username password project_name user_domain_name project_domain_name"
_PLUGIN = dict.fromkeys(("fault_management", "auto_healing", "auto_scaling"), True)

# Of these two libraries the tests use a base class, and a decorator with no effect.
_base = types.SimpleNamespace(BaseTestCase=unittest.TestCase)
sys.modules.setdefault("ddt", types.SimpleNamespace(ddt=lambda cls: cls))
sys.modules.setdefault("tempest", types.ModuleType("tempest"))
sys.modules.setdefault("tempest.lib", types.SimpleNamespace(base=_base))


def _point_at(patch, cluster, host):
    from tacker.sol_refactored.common import http_client
    from tacker.tests import utils
    from tacker.tests.functional import base_v2

    vim = dict.fromkeys(_KEYSTONE_KEYS.split(), "unused") | {
        "auth_url": cluster.url,
        "bearer_token": cluster.token,
        "ssl_ca_cert": cluster.api.ca,
    }
    corpus, url = shared.SHARED / "corpus/tacker-v2", host.vnfm.url
    patch.setattr(utils, "read_file", lambda _name: yaml.safe_dump(vim))
    patch.setattr(
        utils, "test_sample", lambda path: str(corpus / path.removeprefix(_SAMPLES))
    )
    # They would read /etc/tacker/tacker.conf, and log in to Keystone.
    patch.setattr(base_v2, "cfg", types.SimpleNamespace(CONF=lambda **_: None))
    clients = types.SimpleNamespace(
        KeystonePasswordAuthHandle=lambda **_: http_client.NoAuthHandle(url),
        HttpClient=functools.partial(http_client.HttpClient, base_url=url),
    )
    patch.setattr(base_v2, "http_client", clients)


@pytest.fixture(scope="session", autouse=True)
def host(request):
    option = request.config.getoption
    with Processes() as processes, pytest.MonkeyPatch.context() as patch:
        cluster = SandboxCluster(processes, option("--kubernetes"))
        running = TackerHost(
            processes,
            program=STOCK_CONDUCTOR if option("--stock-conductor") else OUR_CONDUCTOR,
            mysql=True,
            options={"prometheus_plugin": _PLUGIN},
        )
        vnfm = running.use_helm(option("--helm")).start().vnfm
        login = {"bearer_token": cluster.token, "ssl_ca_cert": cluster.api.ca}
        vnfm.register_vim(cluster.url, name="vim-kubernetes", default=True, **login)
        vnfm.register_vim(
            cluster.url, name="vim-kubernetes-helm", extra={"use_helm": True}, **login
        )
        for name in os.environ.keys() - processes.environment().keys():
            patch.delenv(name)  # a proxy would carry loopback traffic off the machine
        _point_at(patch, cluster, running)
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and (running := getattr(item, "funcargs", {}).get("host")):
        errors = [line for line in running.log().splitlines() if " ERROR " in line]
        report.sections.append(("Tacker's log", "\n".join(errors[-25:])))
    return report
